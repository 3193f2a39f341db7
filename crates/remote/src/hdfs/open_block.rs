//! The block of a file that is still being written.
//!
//! The NameNode learns a block's length only when the block is finished. Until then, the bytes that
//! a writer has flushed are known to the DataNodes alone, and Hadoop's readers ask there.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

use bytes::{Buf, Bytes};
use hadoop_native::rpc::RpcConnectionSettings;
use hdfs_native::HdfsError;
use lzofs_format::error::Error;
use prost::Message;
use tokio::time::timeout;

use super::channel::Channel;
use super::cluster::{Cluster, Place, call};
use super::faults::NO_DATA_NODE;
use super::messages::{
    Address, Block, BlockAccess, ChecksumMethod, LengthReply, LengthRequest, Located, PacketHeader,
    ReadHeader, ReadReply, ReadRequest, Token,
};
use crate::backend::{Attempt, Fault};
use crate::retry::Meter;

/// After this much silence, the next DataNode is tried.
const SILENCE: Duration = Duration::from_secs(4);
/// The version of the data transfer protocol, in two bytes, and the code of a read.
const READ_BLOCK: [u8; 3] = [0, 28, 81];

/// How much of the block readers may see. `listed` is the block as a listing gave it.
pub async fn visible_length(place: &Place, listed: &Located) -> Attempt<u64> {
    let blocks = place.last_block().await?;
    if blocks.erasure_coding.is_some() {
        return Err(
            Error::failed("an erasure-coded file cannot be read until it is closed").into(),
        );
    }
    let Some(open) = blocks
        .open()
        .filter(|open| open.block.id == listed.block.id)
    else {
        // The writer has finished it since.
        let entry = place.entry_with_blocks().await?;
        let all = entry.and_then(|entry| entry.blocks).unwrap_or_default().all;
        let finished = all.iter().find(|now| now.block.id == listed.block.id);
        return Ok(finished.ok_or(Error::Changed)?.block.length);
    };
    let mut is_unknown_to_all = !open.nodes.is_empty() || open.block.length == 0;
    for node in &open.nodes {
        match timeout(SILENCE, ask_length(&place.cluster, open, &node.address)).await {
            Ok(Ok(length)) => return Ok(length),
            Ok(Err(HdfsError::RPCError(class, _)))
                if class.ends_with("ReplicaNotFoundException") => {}
            failure => {
                tracing::debug!("DataNode {}: {failure:?}", node.address.ip);
                is_unknown_to_all = false;
            }
        }
        Meter::current().note_progress();
    }
    match is_unknown_to_all {
        // The writer has been given the block, and has sent nothing yet.
        true => Ok(0),
        false => Err(Fault::passing(NO_DATA_NODE)),
    }
}

async fn ask_length(cluster: &Cluster, open: &Located, node: &Address) -> hdfs_native::Result<u64> {
    let settings = RpcConnectionSettings {
        protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
        token_kind: "HDFS_BLOCK_TOKEN",
        token_service: "",
        token_service_aliases: &[],
        token: open.real_token().map(Into::into),
        auth: None,
        effective_user: None,
        server_principal: None,
    };
    let address = address(cluster, node, node.rpc_port);
    let connection = cluster.connect(&address, settings).await?;
    let block = open.block.clone();
    let request = LengthRequest { block }.encode_length_delimited_to_vec();
    let reply: LengthReply = call(&connection, "getReplicaVisibleLength", &request).await?;
    Ok(reply.length)
}

fn address(cluster: &Cluster, node: &Address, port: u32) -> String {
    match cluster.settings.is_on("dfs.client.use.datanode.hostname") {
        true => format!("{}:{port}", node.host),
        false => format!("{}:{port}", node.ip),
    }
}

/// `range` counts from the start of the block.
pub async fn read(cluster: &Cluster, open: &Located, range: Range<u64>) -> Attempt<Bytes> {
    let mut failure = Fault::passing(NO_DATA_NODE);
    for node in &open.nodes {
        let address = address(cluster, &node.address, node.address.data_port);
        // A port that only root can open is trusted as it is.
        let is_protected = cluster
            .settings
            .get("dfs.data.transfer.protection")
            .is_some();
        let login = (open.real_token()).filter(|_| is_protected && node.address.data_port >= 1024);
        match read_from(&address, login, open, range.clone()).await {
            Ok(bytes) => return Ok(bytes.into()),
            Err(error) => failure = Fault::passing(format!("{NO_DATA_NODE}: {error}")),
        }
        Meter::current().note_progress();
    }
    if cluster.settings.is_on("dfs.encrypt.data.transfer") {
        let why = "the file is still being written, and its last block cannot be read where \
            dfs.encrypt.data.transfer is set";
        return Err(Error::new(ErrorKind::Unsupported, why).into());
    }
    Err(failure)
}

async fn read_from(
    address: &str,
    login: Option<&Token>,
    open: &Located,
    range: Range<u64>,
) -> io::Result<Vec<u8>> {
    let block = Block {
        length: range.end,
        ..open.block.clone()
    };
    let (token, client) = (open.token.clone(), "lzofs".into());
    let access = BlockAccess { block, token };
    let request = ReadRequest {
        header: ReadHeader { access, client },
        offset: range.start,
        length: range.end - range.start,
    };
    let mut node = timeout(SILENCE, Channel::open(address, login)).await??;
    let request = [&READ_BLOCK[..], &request.encode_length_delimited_to_vec()].concat();
    node.write(&request).await?;
    let reply: ReadReply = timeout(SILENCE, node.read_message()).await??;
    if reply.status != 0 {
        return Err(io::Error::other(format!(
            "one refuses with status {}",
            reply.status
        )));
    }
    let (mut bytes, mut position) = (Vec::new(), range.start);
    while position < range.end {
        let (offset, data) =
            timeout(SILENCE, read_packet(&mut node, &reply.checksums.method)).await??;
        // Packets start and end where checksums do, which may be outside the range.
        let wanted = position
            .checked_sub(offset)
            .and_then(|skip| data.get(skip as usize..));
        let wanted = wanted
            .filter(|wanted| !wanted.is_empty())
            .ok_or(ErrorKind::InvalidData)?;
        let length = (range.end - position).min(wanted.len() as u64);
        bytes.extend_from_slice(&wanted[..length as usize]);
        position += length;
        Meter::current().note_progress();
    }
    Ok(bytes)
}

/// Returns its offset in the block, and its checked bytes.
async fn read_packet(node: &mut Channel, method: &ChecksumMethod) -> io::Result<(u64, Bytes)> {
    let mut lengths = node.read(6).await?;
    // The first counts itself, the checksums and the data.
    let (length, header_length) = (lengths.get_u32().saturating_sub(4), lengths.get_u16());
    let header = PacketHeader::decode(node.read(header_length.into()).await?)?;
    let mut sums = node.read(length as usize).await?;
    let sums_length = sums.len().checked_sub(header.length as usize);
    let data = sums.split_off(sums_length.ok_or(ErrorKind::InvalidData)?);
    let sum: fn(&[u8]) -> u32 = match method.kind {
        1 => crc32fast::hash,
        2 => crc32c::crc32c,
        _ => return Ok((header.offset as u64, data)),
    };
    let chunks = data.chunks(method.bytes_each.max(1) as usize);
    match chunks.flat_map(|chunk| sum(chunk).to_be_bytes()).eq(sums) {
        true => Ok((header.offset as u64, data)),
        false => Err(io::Error::other("one sends bytes that fail their checksum")),
    }
}

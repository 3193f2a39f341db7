//! The block of a file that is still being written.
//!
//! The NameNode learns a block's length only when the block is finished. Until then, the bytes that
//! a writer has flushed are known to the DataNodes alone, and Hadoop's readers ask there.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use hadoop_native::rpc::RpcConnectionSettings;
use hdfs_native::{HdfsError, Token};
use lzofs_format::error::Error;
use prost::Message;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::cluster::{Cluster, Place, call};
use super::faults::NO_DATA_NODE;
use super::messages::{
    Address, Block, BlockAccess, ChecksumMethod, LengthReply, LengthRequest, Located, PacketHeader,
    ReadHeader, ReadReply, ReadRequest,
};
use crate::backend::{Attempt, Fault};
use crate::retry::Meter;

/// After this much silence, the next DataNode is tried.
const SILENCE: Duration = Duration::from_secs(4);
/// The version of the data transfer protocol, in two bytes, and the code of a read.
const READ_BLOCK: [u8; 3] = [0, 28, 81];
/// Hadoop's own limit.
const MAX_PACKET: usize = 16 << 20;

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
    let token = Some(open.token.clone()).filter(|token| !token.identifier.is_empty());
    let settings = RpcConnectionSettings {
        protocol: "org.apache.hadoop.hdfs.protocol.ClientDatanodeProtocol",
        token_kind: "HDFS_BLOCK_TOKEN",
        token_service: "",
        token_service_aliases: &[],
        token: token.map(|t| Token::new(t.identifier, t.password, t.kind, t.service)),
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
        match read_from(&address, open, range.clone()).await {
            Ok(bytes) => return Ok(bytes.into()),
            Err(error) => failure = Fault::passing(format!("{NO_DATA_NODE}: {error}")),
        }
        Meter::current().note_progress();
    }
    let settings = &cluster.settings;
    if settings.get("dfs.data.transfer.protection").is_some()
        || settings.is_on("dfs.encrypt.data.transfer")
    {
        let why = "the file is still being written, and its last block cannot be read where \
            dfs.data.transfer.protection or dfs.encrypt.data.transfer is set";
        return Err(Error::new(ErrorKind::Unsupported, why).into());
    }
    Err(failure)
}

async fn read_from(address: &str, open: &Located, range: Range<u64>) -> io::Result<Vec<u8>> {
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
    let mut node = BufReader::new(timeout(SILENCE, TcpStream::connect(address)).await??);
    let request = [&READ_BLOCK[..], &request.encode_length_delimited_to_vec()].concat();
    node.write_all(&request).await?;
    let reply = timeout(SILENCE, read_reply(&mut node)).await??;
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

async fn read_reply(node: &mut (impl AsyncRead + Unpin)) -> io::Result<ReadReply> {
    let mut length = vec![node.read_u8().await?];
    while length.last() >= Some(&0x80) && length.len() < 4 {
        length.push(node.read_u8().await?);
    }
    let reply = read_bytes(node, prost::decode_length_delimiter(&length[..])?).await?;
    Ok(ReadReply::decode(reply)?)
}

/// Returns its offset in the block, and its checked bytes.
async fn read_packet(
    node: &mut (impl AsyncRead + Unpin),
    method: &ChecksumMethod,
) -> io::Result<(u64, Bytes)> {
    // This length counts itself, the checksums and the data.
    let length = node.read_u32().await?.saturating_sub(4);
    let header_length = node.read_u16().await?;
    let header = PacketHeader::decode(read_bytes(node, header_length.into()).await?)?;
    let mut sums = read_bytes(node, length as usize).await?;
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

async fn read_bytes(node: &mut (impl AsyncRead + Unpin), length: usize) -> io::Result<Bytes> {
    if length > MAX_PACKET {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut bytes = vec![0; length];
    node.read_exact(&mut bytes).await?;
    Ok(bytes.into())
}

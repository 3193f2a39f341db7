//! A connection to a DataNode's data port, with the SASL that `dfs.data.transfer.protection` asks
//! for. At the levels `integrity` and `privacy`, every message is wrapped, after its length.

use std::io::{self, ErrorKind};

use bytes::{Bytes, BytesMut};
use hadoop_native::security::DigestSaslSession;
use hadoop_native::security::sasl::SaslSession;
use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::messages::{SaslMessage, Token};

const SASL_MAGIC: u32 = 0xdead_beef;
/// Hadoop's own limit on a packet.
const MAX_MESSAGE: usize = 16 << 20;

pub struct Channel {
    stream: TcpStream,
    wrapping: Option<DigestSaslSession>,
    /// Received, and unwrapped.
    unread: BytesMut,
}

impl Channel {
    /// Logs in with `token`, if one is given.
    pub async fn open(address: &str, token: Option<&Token>) -> io::Result<Self> {
        let mut channel = Self {
            stream: TcpStream::connect(address).await?,
            wrapping: None,
            unread: BytesMut::new(),
        };
        let Some(token) = token else {
            return Ok(channel);
        };
        let mut session = DigestSaslSession::from_token("hdfs".into(), "0".into(), &token.into());
        channel.write(&SASL_MAGIC.to_be_bytes()).await?;
        let (mut payload, mut is_done) = (Vec::new(), false);
        while !is_done {
            let message = SaslMessage { status: 0, payload };
            channel
                .write(&message.encode_length_delimited_to_vec())
                .await?;
            let reply: SaslMessage = channel.read_message().await?;
            if reply.status != 0 {
                return Err(io::Error::other("one refuses the block's token"));
            }
            (payload, is_done) = session
                .step(Some(&reply.payload))
                .map_err(io::Error::other)?;
        }
        channel.wrapping = session.has_security_layer().then_some(session);
        Ok(channel)
    }

    pub async fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        let Some(session) = &mut self.wrapping else {
            return self.stream.write_all(bytes).await;
        };
        let wrapped = session.encode(bytes).map_err(io::Error::other)?;
        let length = (wrapped.len() as u32).to_be_bytes();
        self.stream
            .write_all(&[&length[..], &wrapped].concat())
            .await
    }

    pub async fn read(&mut self, length: usize) -> io::Result<Bytes> {
        let length = plausible(length)?;
        while self.unread.len() < length {
            if let Some(session) = &mut self.wrapping {
                let mut wrapped = vec![0; plausible(self.stream.read_u32().await? as usize)?];
                self.stream.read_exact(&mut wrapped).await?;
                self.unread
                    .extend(session.decode(&wrapped).map_err(io::Error::other)?);
            } else {
                self.unread.reserve(length - self.unread.len());
                if self.stream.read_buf(&mut self.unread).await? == 0 {
                    return Err(ErrorKind::UnexpectedEof.into());
                }
            }
        }
        Ok(self.unread.split_to(length).freeze())
    }

    /// One that comes after its length, as a varint.
    pub async fn read_message<M: Message + Default>(&mut self) -> io::Result<M> {
        let mut length = self.read(1).await?.to_vec();
        while length.last() >= Some(&0x80) && length.len() < 4 {
            length.extend(self.read(1).await?);
        }
        let length = prost::decode_length_delimiter(&length[..])?;
        Ok(M::decode(self.read(length).await?)?)
    }
}

fn plausible(length: usize) -> io::Result<usize> {
    (length <= MAX_MESSAGE)
        .then_some(length)
        .ok_or(ErrorKind::InvalidData.into())
}

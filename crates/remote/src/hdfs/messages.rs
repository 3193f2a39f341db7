//! The fields of HDFS's protocol buffers that lzofs uses. Each comment gives Hadoop's name.

use std::borrow::Cow;

use prost::Message;

const IS_FOLDER: i32 = 1;
const HAS_ACL: u32 = 1;

/// `GetFileInfoRequestProto`
#[derive(Clone, Message)]
pub struct EntryRequest {
    #[prost(string, required, tag = "1")]
    pub path: String,
}

/// `GetFileInfoResponseProto`
#[derive(Clone, Message)]
pub struct EntryReply {
    #[prost(message, optional, tag = "1")]
    pub entry: Option<Entry>,
}

/// `GetListingRequestProto`
#[derive(Clone, Message)]
pub struct ListingRequest {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(string, required, tag = "2")]
    pub after: String,
    #[prost(bool, required, tag = "3")]
    pub needs_blocks: bool,
}

/// `GetListingResponseProto`
#[derive(Clone, Message)]
pub struct ListingReply {
    #[prost(message, optional, tag = "1")]
    pub listing: Option<Listing>,
}

/// `DirectoryListingProto`
#[derive(Clone, Message)]
pub struct Listing {
    #[prost(message, repeated, tag = "1")]
    pub entries: Vec<Entry>,
    #[prost(uint32, required, tag = "2")]
    pub remaining: u32,
}

/// `HdfsFileStatusProto`
#[derive(Clone, Message)]
pub struct Entry {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(bytes = "vec", required, tag = "2")]
    pub raw_name: Vec<u8>,
    /// Lags behind while the file is being written.
    #[prost(uint64, required, tag = "3")]
    pub length: u64,
    #[prost(message, required, tag = "4")]
    pub permission: Permission,
    #[prost(string, required, tag = "5")]
    pub owner: String,
    #[prost(string, required, tag = "6")]
    pub group: String,
    #[prost(uint64, required, tag = "7")]
    pub modified_millis: u64,
    #[prost(uint64, required, tag = "11")]
    pub block_size: u64,
    #[prost(message, optional, tag = "12")]
    pub blocks: Option<Blocks>,
    #[prost(uint64, required, tag = "13")]
    pub file_id: u64,
    #[prost(uint32, required, tag = "18")]
    pub flags: u32,
}

impl Entry {
    /// Empty unless a folder was listed.
    pub fn name(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(&self.raw_name)
    }

    pub fn is_folder(&self) -> bool {
        self.kind == IS_FOLDER
    }

    pub fn has_acl(&self) -> bool {
        self.flags & HAS_ACL != 0
    }
}

/// `FsPermissionProto`
#[derive(Clone, Message)]
pub struct Permission {
    #[prost(uint32, required, tag = "1")]
    pub mode: u32,
}

/// `GetBlockLocationsRequestProto`
#[derive(Clone, Message)]
pub struct BlocksRequest {
    #[prost(string, required, tag = "1")]
    pub path: String,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub length: u64,
}

/// `GetBlockLocationsResponseProto`
#[derive(Clone, Message)]
pub struct BlocksReply {
    #[prost(message, optional, tag = "1")]
    pub blocks: Option<Blocks>,
}

/// `LocatedBlocksProto`
#[derive(Clone, Message)]
pub struct Blocks {
    #[prost(message, repeated, tag = "2")]
    pub all: Vec<Located>,
    #[prost(message, optional, tag = "4")]
    pub last: Option<Located>,
    #[prost(bool, required, tag = "5")]
    pub is_last_finished: bool,
    #[prost(message, optional, tag = "7")]
    pub erasure_coding: Option<()>,
}

impl Blocks {
    /// The block that is still being written.
    pub fn open(&self) -> Option<&Located> {
        self.last.as_ref().filter(|_| !self.is_last_finished)
    }
}

/// `LocatedBlockProto`
#[derive(Clone, Message)]
pub struct Located {
    #[prost(message, required, tag = "1")]
    pub block: Block,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(message, repeated, tag = "3")]
    pub nodes: Vec<DataNode>,
    #[prost(message, required, tag = "5")]
    pub token: Token,
}

impl Located {
    /// A cluster that checks no tokens gives empty ones.
    pub fn real_token(&self) -> Option<&Token> {
        Some(&self.token).filter(|token| !token.identifier.is_empty())
    }
}

/// `ExtendedBlockProto`
#[derive(Clone, Message)]
pub struct Block {
    #[prost(string, required, tag = "1")]
    pub pool: String,
    #[prost(uint64, required, tag = "2")]
    pub id: u64,
    /// Grows when the block is truncated, appended to or recovered.
    #[prost(uint64, required, tag = "3")]
    pub generation: u64,
    #[prost(uint64, required, tag = "4")]
    pub length: u64,
}

/// `DatanodeInfoProto`
#[derive(Clone, Message)]
pub struct DataNode {
    #[prost(message, required, tag = "1")]
    pub address: Address,
}

/// `DatanodeIDProto`
#[derive(Clone, Message)]
pub struct Address {
    #[prost(string, required, tag = "1")]
    pub ip: String,
    #[prost(string, required, tag = "2")]
    pub host: String,
    #[prost(uint32, required, tag = "4")]
    pub data_port: u32,
    #[prost(uint32, required, tag = "6")]
    pub rpc_port: u32,
}

/// `TokenProto`
#[derive(Clone, Message)]
pub struct Token {
    #[prost(bytes = "vec", required, tag = "1")]
    pub identifier: Vec<u8>,
    #[prost(bytes = "vec", required, tag = "2")]
    pub password: Vec<u8>,
    #[prost(string, required, tag = "3")]
    pub kind: String,
    #[prost(string, required, tag = "4")]
    pub service: String,
}

impl From<&Token> for hdfs_native::Token {
    fn from(token: &Token) -> Self {
        let token = token.clone();
        Self::new(token.identifier, token.password, token.kind, token.service)
    }
}

/// `DataTransferEncryptorMessageProto`
#[derive(Clone, Message)]
pub struct SaslMessage {
    #[prost(int32, required, tag = "1")]
    pub status: i32,
    #[prost(bytes = "vec", required, tag = "2")]
    pub payload: Vec<u8>,
}

/// `GetReplicaVisibleLengthRequestProto`
#[derive(Clone, Message)]
pub struct LengthRequest {
    #[prost(message, required, tag = "1")]
    pub block: Block,
}

/// `GetReplicaVisibleLengthResponseProto`
#[derive(Clone, Message)]
pub struct LengthReply {
    #[prost(uint64, required, tag = "1")]
    pub length: u64,
}

/// `OpReadBlockProto`
#[derive(Clone, Message)]
pub struct ReadRequest {
    #[prost(message, required, tag = "1")]
    pub header: ReadHeader,
    #[prost(uint64, required, tag = "2")]
    pub offset: u64,
    #[prost(uint64, required, tag = "3")]
    pub length: u64,
}

/// `ClientOperationHeaderProto`
#[derive(Clone, Message)]
pub struct ReadHeader {
    #[prost(message, required, tag = "1")]
    pub access: BlockAccess,
    #[prost(string, required, tag = "2")]
    pub client: String,
}

/// `BaseHeaderProto`
#[derive(Clone, Message)]
pub struct BlockAccess {
    #[prost(message, required, tag = "1")]
    pub block: Block,
    #[prost(message, required, tag = "2")]
    pub token: Token,
}

/// `BlockOpResponseProto`
#[derive(Clone, Message)]
pub struct ReadReply {
    #[prost(int32, required, tag = "1")]
    pub status: i32,
    #[prost(message, required, tag = "4")]
    pub checksums: Checksums,
}

/// `ReadOpChecksumInfoProto`
#[derive(Clone, Message)]
pub struct Checksums {
    #[prost(message, required, tag = "1")]
    pub method: ChecksumMethod,
}

/// `ChecksumProto`
#[derive(Clone, Message)]
pub struct ChecksumMethod {
    #[prost(int32, required, tag = "1")]
    pub kind: i32,
    #[prost(uint32, required, tag = "2")]
    pub bytes_each: u32,
}

/// `PacketHeaderProto`
#[derive(Clone, Message)]
pub struct PacketHeader {
    #[prost(sfixed64, required, tag = "1")]
    pub offset: i64,
    #[prost(sfixed32, required, tag = "4")]
    pub length: i32,
}

//! Giving a Parquet file's LZO pages another codec, with all else kept.
//!
//! parquet-java passes each page through Hadoop's `LzoCodec`. A page that is compressed anew has
//! another length, and so everything after it moves. [`Pieces`] reads the file in order, and [`Moves`]
//! notes where each piece lands, and corrects the offsets in the indexes and in the footer.
//!
//! The numbers of the fields are those of Parquet's Thrift definition.

mod moves;
mod page;
mod pieces;

pub use moves::Moves;
pub use pieces::{Piece, Pieces};

use crate::error::{Damage, Error, Outcome};

pub const MAGIC: &[u8] = b"PAR1";
pub const LZO: i64 = 3;
const ZSTD: i64 = 6;

pub mod file {
    pub const ROWS: i16 = 3;
    pub const ROW_GROUPS: i16 = 4;
    pub const ENCRYPTION: i16 = 8;
}

pub mod row_group {
    pub const CHUNKS: i16 = 1;
    pub const DECODED_LEN: i16 = 2;
    pub const OFFSET: i16 = 5;
    pub const STORED_LEN: i16 = 6;
}

pub mod chunk {
    pub const OTHER_FILE: i16 = 1;
    pub const OFFSET: i16 = 2;
    pub const COLUMN: i16 = 3;
    pub const OFFSET_INDEX: i16 = 4;
    pub const OFFSET_INDEX_LEN: i16 = 5;
    pub const COLUMN_INDEX: i16 = 6;
    pub const COLUMN_INDEX_LEN: i16 = 7;
}

pub mod column {
    pub const CODEC: i16 = 4;
    pub const DECODED_LEN: i16 = 6;
    pub const STORED_LEN: i16 = 7;
    pub const DATA_PAGE: i16 = 9;
    pub const INDEX_PAGE: i16 = 10;
    pub const DICTIONARY_PAGE: i16 = 11;
    pub const BLOOM_FILTER: i16 = 14;
}

fn corrupt(offset: u64, cause: &str) -> Error {
    Damage::new(Outcome::Corrupt, offset, cause).into()
}

fn malformed_footer() -> Error {
    corrupt(0, "its Parquet footer is malformed")
}

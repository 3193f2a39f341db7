use std::io;
use std::path::Path;

use crate::index::hadoop;
use crate::read::{ReadError, Source};

/// The block offsets that hadoop-lzo keeps in a `.lzo.index` file.
///
/// ```
/// # use std::io::Write;
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("zeros.lzo");
/// # let mut writer = lzofs::Writer::new(std::fs::File::create(&path)?)?;
/// # writer.write_all(&[0; 600_000])?;
/// # writer.finish()?;
/// let index = lzofs::Index::scan(&path)?;
/// assert_eq!(index.block_offsets().len(), 3);
/// std::fs::write(path.with_extension("lzo.index"), index.to_bytes())?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Index {
    offsets: Vec<u64>,
}

impl Index {
    /// Reads a file's block headers, and nothing else.
    ///
    /// Fails if the framing is damaged, or if the file has several members, of which Hadoop would
    /// read only the first.
    pub fn scan(path: impl AsRef<Path>) -> io::Result<Self> {
        let source = Source::open(path.as_ref(), false)?;
        let table = &source.content.table;
        if let Some(damage) = table.ending.damage() {
            return Err(ReadError::from(damage.clone()).into());
        }
        if table.member_count() > 1 {
            let cause = "the file has several members, and an index can cover only the first";
            return Err(io::Error::new(io::ErrorKind::InvalidData, cause));
        }
        let offsets = table.blocks().map(|block| block.offset).collect();
        Ok(Self { offsets })
    }

    /// Where each block starts in the compressed file.
    pub fn block_offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// The content of the `.lzo.index` file, as `LzoIndexer` writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        hadoop::encode_offsets(self.offsets.iter().copied()).collect()
    }
}

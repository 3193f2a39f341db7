use std::io;
use std::path::Path;

use lzofs_core::client::Client;
use lzofs_core::hadoop_index::{self, Obstacle};
use lzofs_format::error::Error;
use lzofs_storage::Location;

use super::ArchiveOptions;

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
    /// Reads the block headers of a file at a path or URL, and nothing else. For a set of
    /// volumes, the offsets are those in the joined file.
    ///
    /// Fails if the framing is damaged or not lzop's, or if the file has several members, of which
    /// Hadoop would read only the first.
    pub fn scan(path: impl AsRef<Path>) -> io::Result<Self> {
        let remotes = Client::shared(&ArchiveOptions::default().settings()?).remotes();
        let (folder, name) = Location::parse(path.as_ref().as_os_str())?.to_read(&remotes)?;
        let map = hadoop_index::scan_once(&*folder, &name)?;
        hadoop_index::check_indexable(&map, false).map_err(|obstacle| match obstacle {
            Obstacle::Damaged(damage) => Error::from(damage).into(),
            other => io::Error::new(io::ErrorKind::InvalidData, other.to_string()),
        })?;
        let offsets = map.blocks().map(|block| block.offset).collect();
        Ok(Self { offsets })
    }

    /// Where each block starts in the compressed file.
    pub fn block_offsets(&self) -> &[u64] {
        &self.offsets
    }

    /// The content of the `.lzo.index` file, as `LzoIndexer` writes it.
    pub fn to_bytes(&self) -> Vec<u8> {
        hadoop_index::encode_offsets(self.offsets.iter().copied()).collect()
    }
}

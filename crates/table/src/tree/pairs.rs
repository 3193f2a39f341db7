//! A real file `a` beside a source `a.lzo`.
//!
//! lzop keeps its input, an unpacking may have been cut short, and a log goes on growing after it
//! was compressed. In all those cases one file is the start of the other, and their rows must count
//! once. But a rotated log has the same two names and different rows, so only the bytes can tell.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Folder, Version};

use lzofs_core::client::Client;
use lzofs_core::part::{Part, Portion};
use lzofs_core::recent::Recent;

/// Compared at each end of the shorter file.
const EDGE: u64 = 256 << 10;
const REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pair {
    /// The real file holds all of the source's content, and perhaps more.
    RealHoldsAll,
    SourceIsLonger,
    /// Or not known to be otherwise.
    Different,
}

/// Of the real file and of the source.
type Versions = [Option<Version>; 2];

/// By the source's path.
#[derive(Default)]
pub struct Pairs(Recent<PathBuf, (Versions, Pair), REMEMBERED>);

impl Pairs {
    /// Files that cannot be read count as different for now, so that both are shown and a reader
    /// meets the failure.
    pub fn compare(
        &self,
        client: &Arc<Client>,
        folder: &dyn Folder,
        real: &[u8],
        source: &[u8],
    ) -> Result<Pair> {
        let [real, source] = [real, source].map(OsStr::from_bytes);
        let version = |name| -> Result<_> { Ok(folder.stat(name)?.map(|status| status.version)) };
        let versions = [version(real)?, version(source)?];
        let path = folder.address().join(source);
        if let Some((_, pair)) = self.0.get(&path).filter(|known| known.0 == versions) {
            return Ok(pair);
        }
        let pair = match compare_ends(client, folder, real, source) {
            Ok(pair) => pair,
            Err(Error::Damaged(_)) => Pair::Different,
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(_) => return Ok(Pair::Different),
        };
        self.0.put(path, (versions, pair));
        Ok(pair)
    }
}

fn compare_ends(
    client: &Arc<Client>,
    folder: &dyn Folder,
    real: &OsStr,
    source: &OsStr,
) -> Result<Pair> {
    let real = folder.open(real)?;
    let source = client.open(&folder.folder("".as_ref())?, source)?;
    let (content, _) = Part::new(client, &source, Portion::Whole).scanned()?;
    let (layout, real_len) = (&content.file.layout, real.status().size());
    let common = real_len.min(layout.map.content_len);
    // A source with no good byte may have held anything.
    if layout.map.content_len == 0 && layout.size() > 0 && real_len > 0 {
        return Ok(Pair::Different);
    }
    let len = common.min(EDGE);
    let mut theirs = vec![0; len as usize];
    for start in [0, common - len] {
        let ours = real.bytes_at(start, len)?;
        content.read_exact_at(start, &mut theirs)?;
        if ours != theirs {
            return Ok(Pair::Different);
        }
    }
    Ok(match real_len < layout.size() {
        true => Pair::SourceIsLonger,
        false => Pair::RealHoldsAll,
    })
}

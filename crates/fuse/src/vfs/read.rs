//! Reading from open files.

use std::io::ErrorKind;
use std::os::unix::fs::FileExt;

use lzofs_core::hadoop_index;
use lzofs_core::read::Slices;
use lzofs_format::AlignedBytes;
use lzofs_storage::Object;
use rustix::io::Errno;

use super::handles::Handle;
use super::{Result, Vfs, error};

impl Vfs {
    /// With `may_be_short`, the good bytes before a fault are a success, and the next read fails.
    /// Without it they would pass for the end of the file.
    pub fn read(&self, handle: u64, offset: u64, len: u32, may_be_short: bool) -> Result<Slices> {
        match &*self.handles.get(handle)? {
            Handle::Folder(..) => Err(Errno::ISDIR),
            Handle::Real(node, object) => read_real(&**object, offset, len)
                .map(Slices::from)
                .map_err(|error| {
                    let path = self
                        .root
                        .address()
                        .join(&node.folder.path)
                        .join(&*node.name);
                    let errno = self.reports.failure(&path, &error);
                    object.as_file().map_or(error::of_read(&error), |_| errno)
                }),
            Handle::Index(layout) => {
                let range = offset..offset.saturating_add(len.into());
                Ok(hadoop_index::encode_range(&layout.map, range).into())
            }
            Handle::Decoded {
                file,
                part,
                pattern,
                ..
            } => {
                let mut slices = Slices::default();
                let mut ranges = part.locate(offset, len.into()).into_iter();
                let engine = &self.client.engine;
                match ranges.try_for_each(|range| engine.read(file, pattern, range, &mut slices)) {
                    Err(_) if may_be_short && !slices.is_empty() => Ok(slices),
                    read => read
                        .map(|()| slices)
                        .map_err(self.read_failed(&file.layout)),
                }
            }
        }
    }
}

/// Never short before the end, which the kernel would take it for.
fn read_real(
    object: &dyn Object,
    offset: u64,
    len: u32,
) -> lzofs_format::error::Result<AlignedBytes> {
    let mut bytes = AlignedBytes::zeroed(len as usize);
    let Some(file) = object.as_file() else {
        bytes.truncate(
            object
                .status()
                .size()
                .saturating_sub(offset)
                .min(len.into()) as usize,
        );
        if !bytes.is_empty() {
            object.read_densely(offset, &mut bytes)?;
        }
        return Ok(bytes);
    };
    // A local file is shown as it is now, whatever its size was.
    let mut filled = 0;
    while filled < bytes.len() {
        match file.read_at(&mut bytes[filled..], offset + filled as u64) {
            Ok(0) => break,
            Ok(read) => filled += read,
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            Err(error) => return Err(error.into()),
        }
    }
    bytes.truncate(filled);
    Ok(bytes)
}

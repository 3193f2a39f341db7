//! Writing a new file with holes in place of its zeros.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// The unit in which most filesystems give out space.
const PAGE: usize = 4096;

/// Writes `bytes` at `offset`, which is past all that was written, but no page of zeros. The
/// caller sets the file's length at the end.
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    let write =
        |start: usize, end: usize| file.write_all_at(&bytes[start..end], offset + start as u64);
    let (mut unwritten, mut start) = (0, 0);
    while start < bytes.len() {
        let in_page = ((offset + start as u64) % PAGE as u64) as usize;
        let end = bytes.len().min(start + PAGE - in_page);
        if bytes[start..end] == [0; PAGE][..end - start] {
            write(unwritten, start)?;
            unwritten = end;
        }
        start = end;
    }
    write(unwritten, bytes.len())
}

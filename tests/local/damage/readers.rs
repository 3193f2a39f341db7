//! The ways in which programs read a file.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;

use rustix::pipe::{SpliceFlags, splice};

use support::assert_same;
use support::sources::assert_errno;

/// The largest page that Linux uses.
const PAGE: usize = 64 << 10;

/// Puts what it gets into the vector, up to the end or the first error.
type Reader = fn(&Path, &mut Vec<u8>) -> io::Result<()>;

/// With whether the reader may go through the page cache even where the file asks it not to.
const READERS: [(&str, Reader, bool); 6] = [
    (
        "large reads",
        |p, out| until_end(File::open(p)?, 1 << 20, out),
        false,
    ),
    (
        "small reads",
        |p, out| until_end(File::open(p)?, 3001, out),
        false,
    ),
    ("O_DIRECT", uncached, false),
    ("up to the size", trusting_the_size, false),
    ("sendfile", by_sendfile, true),
    ("splice", by_splice, true),
];

fn until_end(mut file: impl Read, buffer_len: usize, out: &mut Vec<u8>) -> io::Result<()> {
    let mut buffer = vec![0; buffer_len];
    while let len @ 1.. = file.read(&mut buffer)? {
        out.extend(&buffer[..len]);
    }
    Ok(())
}

fn uncached(path: &Path, out: &mut Vec<u8>) -> io::Result<()> {
    let mut options = File::options();
    options.read(true).custom_flags(libc::O_DIRECT);
    until_end(options.open(path)?, 3 << 20, out)
}

/// Never asks for a byte past the size, as tar and Spark do not.
fn trusting_the_size(path: &Path, out: &mut Vec<u8>) -> io::Result<()> {
    let size = path.metadata()?.len();
    until_end(File::open(path)?.take(size), 64 << 10, out)
}

fn by_sendfile(path: &Path, out: &mut Vec<u8>) -> io::Result<()> {
    let (file, mut copy) = (File::open(path)?, tempfile::tempfile()?);
    let mut sends = std::iter::repeat_with(|| rustix::fs::sendfile(&copy, &file, None, 1 << 20));
    let last = sends.find(|sent| !matches!(sent, Ok(1..))).unwrap();
    copy.rewind()?;
    copy.read_to_end(out)?;
    Ok(last.map(drop)?)
}

fn by_splice(path: &Path, out: &mut Vec<u8>) -> io::Result<()> {
    let (file, (from_pipe, pipe)) = (File::open(path)?, io::pipe()?);
    while let len @ 1.. = splice(&file, None, &pipe, None, 1 << 20, SpliceFlags::empty())? {
        (&from_pipe).take(len as u64).read_to_end(out)?;
    }
    Ok(())
}

#[track_caller]
pub fn all_get(path: &Path, content: &[u8]) {
    for (name, read, _) in READERS {
        let mut bytes = Vec::new();
        read(path, &mut bytes).unwrap();
        assert_same(&bytes, content, &format!("{path:?} by {name}"));
    }
}

/// When the daemon learns of the damage.
#[derive(Clone, Copy, PartialEq)]
pub enum Found {
    ByTheScan,
    /// This may cost the rest of a page.
    InDecoding,
}

#[track_caller]
pub fn all_get_eio_after(path: &Path, good: &[u8], found: Found) {
    for (name, read, is_paged) in READERS {
        let (mut bytes, what) = (Vec::new(), format!("{path:?} by {name}"));
        assert_errno(read(path, &mut bytes), libc::EIO, &what);
        let least = match found {
            Found::ByTheScan if !is_paged => good.len(),
            _ => good.len() / PAGE * PAGE,
        };
        assert_same(&bytes, &good[..bytes.len().clamp(least, good.len())], &what);
    }
}

/// The byte at `position` of a mapping of the file, or the signal that touching it brings.
pub fn mapped_byte(path: &Path, position: usize) -> Result<u8, i32> {
    let file = File::open(path).unwrap();
    // SAFETY: a view's bytes never change, and only a child process touches them.
    let map = unsafe { memmap2::MmapOptions::new().map_copy_read_only(&file) }.unwrap();
    assert!(position < map.len());
    let address = map.as_ptr() as usize + position;
    let mut child = Command::new("true");
    // SAFETY: the closure allocates nothing, and the child inherits the mapping that it reads.
    unsafe {
        child.pre_exec(move || {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::_exit(std::ptr::read_volatile(address as *const u8).into())
        });
    }
    let status = child.status().unwrap();
    status
        .signal()
        .map_or_else(|| Ok(status.code().unwrap() as u8), Err)
}

//! A source folder that a test fills and changes, and what its readers may expect.

use std::fmt::Debug;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::data::{Assembled, text};
use crate::eventually;
use crate::mount::{Mount, folder};

pub struct Sources(TempDir);

impl Sources {
    pub fn new() -> Self {
        Self(folder())
    }

    pub fn root(&self) -> &Path {
        self.0.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root().join(name)
    }

    pub fn mount(&self, options: &[&str]) -> Mount {
        Mount::new(self.root(), options)
    }

    /// Keeps the inode of a file that exists.
    pub fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn append(&self, name: &str, bytes: &[u8]) {
        let file = File::options().append(true).open(self.path(name));
        file.unwrap().write_all(bytes).unwrap();
    }

    pub fn rename_over(&self, name: &str, bytes: &[u8]) {
        self.write("incoming", bytes);
        fs::rename(self.path("incoming"), self.path(name)).unwrap();
    }

    /// Overwrites a file with as many other bytes, so that only its ctime tells.
    pub fn rewrite_keeping_mtime(&self, name: &str, bytes: &[u8]) {
        let file = File::options().write(true).open(self.path(name)).unwrap();
        let before = file.metadata().unwrap();
        assert_eq!(before.len(), bytes.len() as u64);
        file.write_all_at(bytes, 0).unwrap();
        eventually("the clock ticks", || {
            file.set_modified(before.modified().unwrap()).unwrap();
            let now = file.metadata().unwrap();
            (now.ctime(), now.ctime_nsec()) != (before.ctime(), before.ctime_nsec())
        });
    }
}

/// Content in blocks of one length, and the file that holds it.
pub struct Sample {
    pub content: Vec<u8>,
    pub file: Assembled,
    block_len: usize,
}

impl Sample {
    pub fn of(content: Vec<u8>, block_len: usize, with_checksums: bool) -> Self {
        Self {
            file: Assembled::new(content.chunks(block_len), with_checksums),
            content,
            block_len,
        }
    }

    /// Lines of text, with checksums.
    pub fn text(seed: u64, blocks: usize, block_len: usize) -> Self {
        Self::of(text(seed, blocks * block_len), block_len, true)
    }

    /// Where a block lies in the content.
    pub fn span(&self, block: usize) -> Range<usize> {
        block * self.block_len..((block + 1) * self.block_len).min(self.content.len())
    }

    /// The content before a block.
    pub fn before(&self, block: usize) -> &[u8] {
        &self.content[..self.span(block).start]
    }

    /// The file with `bytes` written over it at `offset`.
    pub fn patched(&self, offset: usize, bytes: &[u8]) -> Vec<u8> {
        let mut file = self.file.bytes.clone();
        file[offset..][..bytes.len()].copy_from_slice(bytes);
        file
    }
}

pub fn read_range(file: &File, range: Range<usize>) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; range.len()];
    file.read_exact_at(&mut bytes, range.start as u64)?;
    Ok(bytes)
}

#[track_caller]
pub fn assert_errno<T>(result: io::Result<T>, errno: i32, what: impl Debug) {
    let actual = result.map(drop).map_err(|error| error.raw_os_error());
    assert_eq!(actual, Err(Some(errno)), "{what:?}");
}

#[track_caller]
pub fn size_of(path: &Path) -> usize {
    fs::metadata(path).unwrap().len() as usize
}

/// The lines of the log that name a source.
pub fn lines_about(mount: &Mount, name: &str) -> Vec<String> {
    let (log, mention) = (mount.log(), format!("/{name}"));
    let lines = log.lines().filter(|line| line.contains(&mention));
    lines.map(str::to_owned).collect()
}

/// The log has one line about a source, with all of `words` in it.
#[track_caller]
pub fn assert_one_line(mount: &Mount, name: &str, words: &[&str]) {
    let lines = lines_about(mount, name);
    assert_eq!(lines.len(), 1, "{name}: {lines:?}");
    for word in words {
        assert!(lines[0].contains(word), "no {word:?} in {lines:?}");
    }
}

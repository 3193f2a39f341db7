//! Where bytes come from. Everything above reaches a source through [`Folder`] and [`Object`], and
//! adapts to it by its [`Profile`].

mod find;
pub mod local;
mod location;

mod profile;
mod remotes;
mod status;
mod version;
mod volumes;

pub use location::{Location, Scheme, Url};
pub use profile::Profile;
pub use remotes::{Connect, OUTLASTED_RETRIES, RemoteOptions, Remotes, Sites, Traffic};
pub use status::{FileType, Status};
pub use version::{Change, Identity, Mark, Time, Version};
pub use volumes::{is_volume_name, without_later_volumes};

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Result};
use rustix::fs::Access;

pub const MAX_NAME: usize = 255;

/// Whether a name can be part of a path in a mount.
pub fn is_valid_name(name: &[u8]) -> bool {
    !matches!(name, b"" | b"." | b"..") && name.len() <= MAX_NAME
}

/// For a file until it is whole. Hadoop's readers skip names that start with a dot.
pub fn temporary_name() -> String {
    // A forked child draws the same numbers as its parent.
    let number = fastrand::u64(..) ^ u64::from(std::process::id());
    format!(".lzofs-{number:016x}.tmp")
}

/// Whether [`temporary_name`] could have given it.
pub fn is_temporary_name(name: &OsStr) -> bool {
    let name = name.as_encoded_bytes();
    name.starts_with(b".lzofs-") && name.ends_with(b".tmp")
}

/// One entry of a folder, under a valid name.
#[derive(Clone, Debug)]
pub struct Entry {
    pub name: Box<OsStr>,
    /// As [`Folder::stat`] would give it.
    pub file_type: FileType,
}

/// What a bucket holds in a folder beside its entries.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Unlisted {
    /// The name of a folder that is there only as a marker, `NAME_$folder$`, and so holds nothing.
    EmptyFolder(String),
    /// An object with bytes in it whose key, from this folder on, cannot be a path.
    Unreachable(String),
}

/// What `df` shows.
#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    pub block_size: u32,
    pub fragment_size: u32,
    pub blocks: u64,
    pub free_blocks: u64,
    pub available_blocks: u64,
    pub files: u64,
    pub free_files: u64,
}

pub trait Folder: Send + Sync {
    /// An absolute path, or a URL with no secret. For messages and keys; never opened.
    fn address(&self) -> &Path;

    fn profile(&self) -> Profile;

    /// Of the folder itself.
    fn status(&self) -> Result<Status>;

    /// `None` means absent, never "could not ask". Callers probe for many names that start alike,
    /// and ask about each entry after a [`list`](Self::list): both must be cheap.
    fn stat(&self, name: &OsStr) -> Result<Option<Status>>;

    /// Every entry, in any order, or an error.
    fn list(&self) -> Result<Vec<Entry>>;

    /// What [`list`](Self::list) has no entry for. Cheap right after it.
    fn unlisted(&self) -> Result<Vec<Unlisted>> {
        Ok(Vec::new())
    }

    /// Says that these subfolders, in order of name, are about to be listed with all below them.
    /// It may wait while that is fetched.
    fn expect_walk(&self, _folders: &[&OsStr]) -> Result<()> {
        Ok(())
    }

    /// Makes the next listing ask the storage, where listings are kept.
    fn forget_names(&self) -> Result<()> {
        Ok(())
    }

    /// The names with a `prefix` that ends in a dot, if asking for them all costs less than a `stat`
    /// of each that may be there.
    fn names_starting(&self, _prefix: &OsStr) -> Result<Option<Vec<OsString>>> {
        Ok(None)
    }

    /// Whether a file is a volume that holds no rows of its own: the folder has its bytes under its
    /// set's name, or it is left over from another set.
    fn is_volume(&self, _name: &OsStr) -> Result<bool> {
        Ok(false)
    }

    /// The folder's version, if any later change of its names is sure to give it another.
    fn version_of_names(&self) -> Option<Version> {
        None
    }

    /// The folder at a relative path. Need not check that it is there.
    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>>;

    /// Opens the current version of a regular file.
    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>>;

    /// What a listing has said of a file, as one line, where that is all it takes to read the file.
    fn receipt(&self, _name: &OsStr) -> Result<Option<String>> {
        Ok(None)
    }

    /// Takes a [`receipt`](Self::receipt), which may come from another process, in place of asking
    /// about a name. `None` says that there is no such name. A read of a version that is gone still
    /// fails.
    fn assume(&self, _name: &OsStr, _receipt: Option<&str>) -> Result<()> {
        Ok(())
    }

    /// Starts a file, which gets the owner and permissions of `like` where the storage has those.
    fn put(&self, name: &OsStr, like: Option<&Status>) -> Result<Box<dyn Upload>>;

    /// Succeeds if the file is absent.
    fn remove(&self, name: &OsStr) -> Result<()>;

    /// The target of a symlink, unless another entry has taken its name.
    fn read_link(&self, _name: &OsStr, _identity: Identity) -> Result<Vec<u8>> {
        Err(Error::Changed)
    }

    /// The POSIX access ACL in the kernel's encoding, with the status of the entry that has it.
    fn acl(&self, _name: &OsStr) -> Result<Option<(Vec<u8>, Status)>> {
        Ok(None)
    }

    /// Whether this process may do that to an entry; `.` is the folder itself.
    fn check_access(&self, name: &OsStr, wanted: Access) -> Result<()> {
        let is_executed = wanted.contains(Access::EXEC_OK) && name != ".";
        match is_executed && self.stat(name)?.is_some_and(|status| status.is_file()) {
            true => Err(rustix::io::Errno::ACCESS.into()),
            false => Ok(()),
        }
    }

    fn space(&self) -> Result<Space> {
        Ok(Space {
            block_size: 4096,
            fragment_size: 4096,
            ..Space::default()
        })
    }
}

/// An open file. Threads share it.
pub trait Object: Send + Sync {
    /// As it was when the file was opened.
    fn status(&self) -> &Status;

    fn profile(&self) -> Profile;

    /// Fills all of `into`, from a range within the size. A storage that can tie a read to the
    /// opened version fails with `Changed` when that is gone; any other implements `change`.
    fn read_at(&self, offset: u64, into: &mut [u8]) -> Result<()>;

    /// Like `read_at` into each piece in turn. Where requests cost money, it makes only one.
    fn read_pieces(&self, mut offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        for piece in pieces {
            self.read_at(offset, piece)?;
            offset += piece.len() as u64;
        }
        Ok(())
    }

    /// Like `read_at`, for a reader that may go on to the bytes that follow.
    fn read_densely(&self, offset: u64, into: &mut [u8]) -> Result<()> {
        self.read_at(offset, into)
    }

    /// Says that all of the file is likely to be read soon, and may wait while it is fetched.
    fn expect_whole_read(&self) {}

    /// What has happened under the reads so far.
    fn change(&self) -> Result<Change> {
        Ok(Change::None)
    }

    /// All the bytes in order, from a storage that cannot seek. A cut reply is an error.
    fn read_through(&self) -> Result<Box<dyn Read + Send>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// Says whether the next reads are small and far apart.
    fn expect_scattered_reads(&self, _are_scattered: bool) {}

    /// Whether [`ask_ahead`](Self::ask_ahead) starts a read without waiting for it.
    fn can_be_asked_ahead(&self) -> bool {
        false
    }

    fn ask_ahead(&self, _range: std::ops::Range<u64>) {}

    /// A handle for one more thread of scattered reads, where that is better than sharing this one.
    fn another_handle(&self) -> Option<Box<dyn Object>> {
        None
    }

    /// Whether reading the first bytes would not wait.
    fn is_at_hand(&self) -> bool {
        false
    }

    /// Why some ranges cannot be read, as where a set of volumes lacks one.
    fn holes(&self) -> Vec<Damage> {
        Vec::new()
    }

    /// What its reader should know of how it is stored, such as which volumes were left out.
    fn warnings(&self) -> Vec<String> {
        Vec::new()
    }

    /// The same file with zeros in its holes, if it has any.
    fn with_holes_as_zeros(&self) -> Option<Arc<dyn Object>> {
        None
    }

    /// For the kernel to read by itself.
    fn as_file(&self) -> Option<&File> {
        None
    }
}

impl dyn Object + '_ {
    /// The `len` bytes at `offset`; fewer only where the file ends.
    pub fn bytes_at(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; len.min(self.status().size().saturating_sub(offset)) as usize];
        self.read_at(offset, &mut bytes)?;
        Ok(bytes)
    }
}

/// A file that appears whole or not at all. Dropping it leaves nothing.
pub trait Upload: Write + Send {
    /// Without `may_replace`, fails with `AlreadyExists` if the name is taken.
    fn finish(self: Box<Self>, may_replace: bool) -> Result<()>;
}

/// What a [`Location`] leads to.
pub enum Found {
    Folder(Arc<dyn Folder>),
    /// With the folder that holds it.
    File(Arc<dyn Folder>, OsString),
}

/// A name as messages show it: quoted and escaped where a shell or a terminal needs that.
pub fn shown(name: &(impl AsRef<OsStr> + ?Sized)) -> os_display::Quoted<'_> {
    os_display::Quotable::maybe_quote(name.as_ref())
}

//! A new LZO file, and what it does to the files that Hadoop keeps beside the old one.
//!
//! Hadoop would refuse the new file over the old `.crc`, and would split it by the old index. So both
//! go before the new file takes the name, and a file that had an index gets a new one.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::{FileType, Folder, Location, Remotes, Upload};

use crate::names;
use crate::{crc, hadoop_index};

/// Appears whole, when it is finished, or not at all.
pub struct Output {
    pub folder: Arc<dyn Folder>,
    pub name: OsString,
    /// Of that name in that folder.
    pub upload: Box<dyn Upload>,
    pub may_replace: bool,
}

impl Output {
    /// One that replaces a file gets that file's owner and mode.
    pub fn create(location: &Location, remotes: &Remotes, may_replace: bool) -> Result<Self> {
        let (folder, name) = location.parent(remotes)?;
        // A key that may write need not be allowed to look.
        let existing = match may_replace && folder.profile().is_metered {
            true => None,
            false => folder.stat(&name)?,
        };
        let refusal = match existing.map(|status| status.file_type()) {
            Some(_) if !may_replace => ErrorKind::AlreadyExists,
            Some(FileType::Directory) => ErrorKind::IsADirectory,
            _ => {
                let upload = folder.put(&name, existing.as_ref())?;
                return Ok(Self {
                    folder,
                    name,
                    upload,
                    may_replace,
                });
            }
        };
        Err(io::Error::from(refusal).into())
    }

    /// Also writes `index` beside the file, if one is given.
    pub fn finish(self, mut index: Option<Vec<u8>>) -> Result<()> {
        let (folder, name) = (&*self.folder, &*self.name);
        let is_indexed = index.is_some() || names::may_have_index(name.as_bytes());
        let remove_companions = || -> Result<bool> {
            let had_index = is_indexed && remove(folder, &hadoop_index::index_name(name))?;
            remove(folder, &crc::name_for(name)).map(|_| had_index)
        };
        // Where the name may be taken after all, the companions may belong to the file that has it.
        let had_index = match self.may_replace {
            true => remove_companions().and_then(|had| self.upload.finish(true).map(|()| had))?,
            false => self
                .upload
                .finish(false)
                .and_then(|()| remove_companions())?,
        };
        if had_index && index.is_none() {
            let map = hadoop_index::scan_once(folder, name)?;
            index = hadoop_index::check_indexable(&map, false)
                .ok()
                .map(|()| hadoop_index::encode(&map));
        }
        let Some(index) = index else {
            return Ok(());
        };
        let written = folder
            .stat(name)?
            .ok_or(io::Error::from(ErrorKind::NotFound))?;
        hadoop_index::write(folder, name, &written, &index)
            .map_err(|error| error.about("cannot write its index"))
    }
}

/// Returns whether the file was there.
fn remove(folder: &dyn Folder, name: &OsStr) -> Result<bool> {
    let is_there = crc::find_companion(folder, name)?.is_some();
    if is_there {
        let about = format!("cannot remove {}", lzofs_storage::shown(name));
        folder.remove(name).map_err(|error| error.about(about))?;
    }
    Ok(is_there)
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.upload.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.upload.flush()
    }
}

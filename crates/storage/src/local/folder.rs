//! An open folder. Those below it are reached through no symlink, so nothing that is swapped into
//! a tree can lead out of it.

use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_format::error::{Error, Result};
use rustix::fs::{self, Access, AtFlags, CWD, Mode, OFlags};
use rustix::io::Errno;

use super::anchor::{Anchor, NAME_ONLY, descend, descriptor_path};
use super::file::LocalFile;
use super::links::{Links, leads_nowhere};
use super::{Attributes, Lasting, NewFile};
use crate::{
    Entry, FileType, Folder, Identity, Object, Profile, Space, Status, Upload, Version,
    is_valid_name,
};

/// ext4, XFS, Btrfs, ZFS and tmpfs. On a network, a folder's times lag or never change.
const DISK_FILESYSTEMS: [u32; 5] = [0xef53, 0x5846_5342, 0x9123_683e, 0x2fc1_2fc1, 0x0102_1994];
const MAX_XATTR: usize = 64 << 10;

pub struct LocalFolder {
    fd: Arc<Anchor>,
    path: PathBuf,
    links: Links,
    /// Its files are for this user alone, and can be made again after a power cut.
    is_private: bool,
}

impl LocalFolder {
    /// One that `is_root` is kept for long, and so must outlive a remount.
    pub fn at(path: &Path, links: Links, is_root: bool) -> Result<Arc<Self>> {
        let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let fd = fs::open(path, flags, Mode::empty())?;
        // A process may be in a folder whose ancestors it cannot search.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        Ok(Arc::new(Self {
            fd: Arc::new(match is_root {
                true => Anchor::root(fd, &path),
                false => Anchor::new(fd),
            }),
            path,
            links,
            is_private: false,
        }))
    }

    pub fn private(fd: OwnedFd, path: &Path) -> Arc<Self> {
        Arc::new(Self {
            fd: Anchor::new(fd).into(),
            path: path.to_owned(),
            links: Links::Never,
            is_private: true,
        })
    }

    fn link_target(&self, fd: &OwnedFd, name: &OsStr) -> io::Result<Option<Status>> {
        let target = match &self.links {
            links if !links.may_follow(name) => return Ok(None),
            Links::Outside { mountpoint, .. } => {
                let Some(path) = Links::resolve(&self.path, name, mountpoint)? else {
                    return Ok(None);
                };
                Status::at(CWD, &path)
            }
            _ => fs::statat(fd, name, AtFlags::empty())
                .map(Status::from)
                .map_err(io::Error::from),
        };
        match target {
            Err(error) if leads_nowhere(&error) => Ok(None),
            target => Ok(Some(target?).filter(Status::is_file)),
        }
    }

    fn open_entry(&self, name: &OsStr, flags: OFlags) -> Result<OwnedFd> {
        self.fd
            .with(|fd| Ok(fs::openat(fd, name, flags, Mode::empty())?))
    }
}

impl Folder for LocalFolder {
    fn address(&self) -> &Path {
        &self.path
    }

    fn profile(&self) -> Profile {
        Profile::DISK
    }

    fn status(&self) -> Result<Status> {
        self.fd.with(|fd| Ok(Status::of(fd)?))
    }

    fn stat(&self, name: &OsStr) -> Result<Option<Status>> {
        self.fd.with(|fd| match Status::at(fd, name.as_ref()) {
            Ok(link) if link.file_type() == FileType::Symlink => {
                Ok(self.link_target(fd, name)?.or(Some(link)))
            }
            Ok(status) => Ok(Some(status)),
            Err(error) => match Errno::from_io_error(&error) {
                Some(Errno::NOENT | Errno::NAMETOOLONG) => Ok(None),
                _ => Err(error.into()),
            },
        })
    }

    fn list(&self) -> Result<Vec<Entry>> {
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
        let mut entries = Vec::new();
        for entry in fs::Dir::new(self.open_entry(".".as_ref(), flags)?)? {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            let file_type = match entry.file_type() {
                _ if !is_valid_name(name.as_bytes()) => None,
                FileType::Symlink if !self.links.may_follow(name) => Some(FileType::Symlink),
                listed @ (FileType::Symlink | FileType::Unknown) => match self.stat(name) {
                    // A folder may be readable and not searchable.
                    Err(Error::Refused(_)) => Some(listed),
                    status => status?.map(|status| status.file_type()),
                },
                listed => Some(listed),
            };
            entries.extend(file_type.map(|file_type| Entry {
                name: name.into(),
                file_type,
            }));
        }
        Ok(entries)
    }

    fn version_of_names(&self) -> Option<Version> {
        let filesystem = self.fd.with(|fd| Ok(fs::fstatfs(fd)?)).ok()?;
        let version = self.status().ok()?.version;
        (DISK_FILESYSTEMS.contains(&(filesystem.f_type as u32)) && version.is_old())
            .then_some(version)
    }

    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>> {
        let fd = match path.as_os_str().is_empty() {
            true => Arc::clone(&self.fd),
            false => Anchor::new(self.fd.with(|fd| Ok(descend(fd, path)?))?).into(),
        };
        Ok(Arc::new(Self {
            fd,
            path: self.path.join(path),
            links: self.links.clone(),
            is_private: self.is_private,
        }))
    }

    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>> {
        let follows = matches!(self.links, Links::ToFiles);
        let opened = self
            .fd
            .with(|fd| LocalFile::open(fd, name.as_ref(), follows));
        if let (Err(error), Links::Outside { mountpoint, .. }) = (&opened, &self.links)
            && error.cause().and_then(Errno::from_io_error) == Some(Errno::LOOP)
            && self.links.may_follow(name)
            && let Some(target) = Links::resolve(&self.path, name, mountpoint)?
        {
            return Ok(Arc::new(LocalFile::open(CWD, &target, false)?));
        }
        Ok(Arc::new(opened?))
    }

    fn put(&self, name: &OsStr, like: Option<&Status>) -> Result<Box<dyn Upload>> {
        let attributes = Attributes {
            mode: like
                .map(|like| like.mode & 0o666)
                .or(self.is_private.then_some(0o600)),
            user_and_group: like.map(|like| (like.uid, like.gid)),
            atime_and_mtime: None,
        };
        let mut file = self
            .fd
            .with(|fd| Ok(NewFile::within(Arc::clone(fd), name, attributes)?))?;
        if !self.is_private {
            file.lasting = Lasting::Bytes;
        }
        Ok(Box::new(file))
    }

    fn remove(&self, name: &OsStr) -> Result<()> {
        self.fd
            .with(|fd| match fs::unlinkat(fd, name, AtFlags::empty()) {
                Ok(()) | Err(Errno::NOENT | Errno::NAMETOOLONG) => Ok(()),
                Err(errno) => Err(errno.into()),
            })
    }

    fn read_link(&self, name: &OsStr, identity: Identity) -> Result<Vec<u8>> {
        let place = self.open_entry(name, NAME_ONLY)?;
        let status = Status::of(&place)?;
        if status.version.identity != identity || status.file_type() != FileType::Symlink {
            return Err(Error::Changed);
        }
        Ok(fs::readlinkat(place, "", Vec::new())?.into_bytes())
    }

    fn acl(&self, name: &OsStr) -> Result<Option<(Vec<u8>, Status)>> {
        let place = self.open_entry(name, NAME_ONLY)?;
        let mut acl = vec![0; MAX_XATTR];
        let path = descriptor_path(&place);
        match fs::getxattr(path, "system.posix_acl_access", &mut acl[..]) {
            Ok(len) => acl.truncate(len),
            Err(Errno::NODATA | Errno::OPNOTSUPP | Errno::NOSYS) => acl.clear(),
            Err(Errno::NOENT) => return Err(Error::failed("reading an ACL needs /proc")),
            Err(errno) => return Err(errno.into()),
        }
        Ok(Some((acl, Status::of(&place)?)))
    }

    fn check_access(&self, name: &OsStr, wanted: Access) -> Result<()> {
        self.fd
            .with(|fd| Ok(fs::accessat(fd, name, wanted, AtFlags::empty())?))
    }

    fn space(&self) -> Result<Space> {
        let space = self.fd.with(|fd| Ok(fs::fstatvfs(fd)?))?;
        Ok(Space {
            block_size: space.f_bsize as u32,
            fragment_size: space.f_frsize as u32,
            blocks: space.f_blocks,
            free_blocks: space.f_bfree,
            available_blocks: space.f_bavail,
            files: space.f_files,
            free_files: space.f_ffree,
        })
    }
}

//! Translates between fuser and the filesystem, and does nothing else.

use std::ffi::OsStr;
use std::io;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fuser::{
    AccessFlags, BackingId, FileAttr, FileHandle, Filesystem, FopenFlags, Generation, INodeNo,
    InitFlags, KernelConfig, LockOwner, Notifier, OpenAccMode, OpenFlags, ReplyAttr, ReplyData,
    ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyXattr, Request, RequestId,
};
use rustix::io::Errno;

use super::convert::{file_attr, file_type};
use super::dispatch::{Dispatcher, Interrupts};
use super::passthrough::Backings;
use super::{STATS_XATTR, Stats};
use crate::vfs::{Attr, Caller, OpenMode, ROOT, Vfs};

/// With the kernel's rounding, a change still shows within one second.
const TTL: Duration = Duration::from_millis(900);
const MAX_BACKGROUND: u16 = 64;

struct Shared {
    vfs: Arc<Vfs>,
    interrupts: Interrupts,
    backings: Backings<BackingId>,
    notifier: Arc<OnceLock<Notifier>>,
}

impl Shared {
    /// Attributes that the kernel is about to hear.
    fn publish(&self, attr: Attr) -> FileAttr {
        if self
            .backings
            .has_stale_pages(attr.inode, attr.status.version)
            && let Some(notifier) = self.notifier.get()
        {
            // The kernel may have forgotten the inode.
            let _ = notifier.inval_inode(INodeNo(attr.inode), 0, 0);
        }
        file_attr(attr)
    }
}

pub struct Adapter {
    shared: Arc<Shared>,
    dispatcher: Dispatcher,
    has_passthrough: bool,
}

impl Adapter {
    pub fn new(vfs: Arc<Vfs>, reader_threads: usize, notifier: Arc<OnceLock<Notifier>>) -> Self {
        let shared = Shared {
            vfs,
            interrupts: Interrupts::new(),
            backings: Backings::new(),
            notifier,
        };
        Self {
            shared: Arc::new(shared),
            dispatcher: Dispatcher::new(reader_threads),
            has_passthrough: false,
        }
    }

    fn run(&self, request: &Request, handler: impl FnOnce(&Shared, Caller<'_>) + Send + 'static) {
        let shared = Arc::clone(&self.shared);
        let (id, thread) = (request.request_id().0, request.pid());
        self.dispatcher.run(move || {
            let gave_up = &|| shared.interrupts.caller_gave_up(id, thread);
            handler(&shared, Caller { thread, gave_up });
        });
    }
}

/// Sends the error of `$result`, or else evaluates `$send` with its value.
macro_rules! answer {
    ($reply:ident, $result:expr, |$value:pat_param| $send:expr) => {
        match $result {
            Ok($value) => $send,
            Err(errno) => $reply.error(fuser::Errno::from_i32(Errno::raw_os_error(errno))),
        }
    };
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        // An older kernel only does without these.
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        let _ = config.add_capabilities(InitFlags::FUSE_AUTO_INVAL_DATA);
        let _ = config.set_max_background(MAX_BACKGROUND);
        let _ = config.set_congestion_threshold(MAX_BACKGROUND);
        self.has_passthrough = rustix::process::geteuid().is_root()
            && config.add_capabilities(InitFlags::FUSE_PASSTHROUGH).is_ok()
            && config.set_max_stack_depth(1).is_ok();
        if self.shared.vfs.config().allow_other {
            let acls = config.add_capabilities(InitFlags::FUSE_POSIX_ACL);
            acls.map_err(|_| io::Error::other("--allow-other needs a kernel that checks ACLs"))?;
        }
        Ok(())
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), fuser::Errno> {
        self.shared.interrupts.note(request.0);
        Ok(())
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let (name, asked_at) = (name.to_owned(), Instant::now());
        self.run(request, move |fs, caller| {
            #[cfg(test)]
            assert_ne!(name, super::tests::NAME_THAT_PANICS);
            answer!(reply, fs.vfs.lookup(parent.0, &name, caller), |attr| {
                // The answer describes the file as it was before its scan.
                let ttl = TTL.saturating_sub(asked_at.elapsed());
                reply.entry(&ttl, &fs.publish(attr), Generation(0))
            })
        });
    }

    fn forget(&self, _: &Request, inode: INodeNo, lookups: u64) {
        self.shared.vfs.forget(inode.0, lookups);
    }

    fn getattr(&self, request: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.run(request, move |fs, _| {
            let attr = fs.vfs.attr(inode.0).map(|attr| fs.publish(attr));
            answer!(reply, attr, |attr| reply.attr(&TTL, &attr))
        });
    }

    fn readlink(&self, request: &Request, inode: INodeNo, reply: ReplyData) {
        self.run(request, move |fs, _| {
            let target = fs.vfs.read_link(inode.0);
            answer!(reply, target, |target| reply.data(&target))
        });
    }

    fn access(&self, request: &Request, inode: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let wanted = rustix::fs::Access::from_bits_truncate(mask.bits() as _);
        self.run(request, move |fs, _| {
            answer!(reply, fs.vfs.check_access(inode.0, wanted), |()| reply.ok())
        });
    }

    fn open(&self, request: &Request, inode: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let has_passthrough = self.has_passthrough;
        self.run(request, move |fs, caller| {
            let opened = match flags.acc_mode() {
                OpenAccMode::O_RDONLY => fs.vfs.open(inode.0, caller),
                _ => Err(Errno::ROFS),
            };
            answer!(reply, opened, |(handle, mode)| {
                let (handle, flags) = (FileHandle(handle), FopenFlags::FOPEN_NOFLUSH);
                match mode {
                    OpenMode::Immutable => {
                        reply.opened(handle, flags | FopenFlags::FOPEN_KEEP_CACHE)
                    }
                    OpenMode::Direct => reply.opened(handle, flags | FopenFlags::FOPEN_DIRECT_IO),
                    OpenMode::Mirror(file, version) => {
                        let register =
                            || has_passthrough.then(|| reply.open_backing(&file).ok())?;
                        match fs.backings.acquire(inode.0, version, register) {
                            Some(backing) => reply.opened_passthrough(handle, flags, &backing),
                            None => reply.opened(handle, flags),
                        }
                    }
                }
            })
        });
    }

    fn read(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        len: u32,
        _: OpenFlags,
        lock_owner: Option<LockOwner>,
        reply: ReplyData,
    ) {
        // Only a direct read names an owner. Even a direct file is read through the page cache
        // by mmap and splice, where a short reply would be padded with zeros.
        let may_be_short = lock_owner.is_some();
        self.run(request, move |fs, _| {
            let read = fs.vfs.read(handle.0, offset, len, may_be_short);
            answer!(reply, read, |pieces| reply.data_vectored(&pieces.slices()))
        });
    }

    fn flush(&self, _: &Request, _: INodeNo, _: FileHandle, _: LockOwner, reply: ReplyEmpty) {
        reply.ok();
    }

    fn release(
        &self,
        request: &Request,
        inode: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.run(request, move |fs, _| {
            fs.backings.release(inode.0);
            fs.vfs.close(handle.0);
            reply.ok();
        });
    }

    fn opendir(&self, request: &Request, inode: INodeNo, _: OpenFlags, reply: ReplyOpen) {
        self.run(request, move |fs, _| {
            answer!(reply, fs.vfs.open_folder(inode.0), |handle| {
                reply.opened(FileHandle(handle), FopenFlags::empty())
            })
        });
    }

    fn readdir(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        position: u64,
        mut reply: ReplyDirectory,
    ) {
        self.run(request, move |fs, caller| {
            let add = |inode, next, kind, name: &OsStr| {
                reply.add(INodeNo(inode), next, file_type(kind), name)
            };
            let listed = fs.vfs.read_folder(handle.0, position, caller, add);
            answer!(reply, listed, |()| reply.ok())
        });
    }

    fn releasedir(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        reply: ReplyEmpty,
    ) {
        self.shared.vfs.close(handle.0);
        reply.ok();
    }

    fn statfs(&self, request: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.run(request, move |fs, _| {
            answer!(reply, fs.vfs.space(), |space| reply.statfs(
                space.f_blocks,
                space.f_bfree,
                space.f_bavail,
                space.f_files,
                space.f_ffree,
                space.f_bsize as u32,
                255,
                space.f_frsize as u32,
            ))
        });
    }

    fn getxattr(
        &self,
        request: &Request,
        inode: INodeNo,
        name: &OsStr,
        room: u32,
        reply: ReplyXattr,
    ) {
        let name = name.to_owned();
        self.run(request, move |fs, _| {
            let has_acls = fs.vfs.config().allow_other;
            let value = match name.to_str() {
                Some(STATS_XATTR) if inode.0 == ROOT => Ok(stats_json(&fs.vfs)),
                Some("system.posix_acl_access") if has_acls => fs.vfs.acl(inode.0),
                Some("system.posix_acl_default") if has_acls => Err(Errno::NODATA),
                // This answer makes `ls -l` stop asking for each file.
                _ => Err(Errno::OPNOTSUPP),
            };
            answer!(reply, value, |value| match room as usize {
                0 => reply.size(value.len() as u32),
                room if room < value.len() => reply.error(fuser::Errno::ERANGE),
                _ => reply.data(&value),
            })
        });
    }
}

fn stats_json(vfs: &Vfs) -> Vec<u8> {
    let pid = ("pid", std::process::id().into());
    let fields = std::iter::once(pid).chain(vfs.stats());
    let stats: Stats = fields
        .map(|(name, n)| (name.to_owned(), n.into()))
        .collect();
    serde_json::Value::from(stats).to_string().into_bytes()
}

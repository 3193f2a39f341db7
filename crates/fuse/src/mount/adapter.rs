//! Translates between fuser and the filesystem, and does nothing else.

use std::cell::LazyCell;
use std::ffi::OsStr;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use fuser::{
    AccessFlags, BackingId, FileAttr, FileHandle, Filesystem, FopenFlags, Generation, INodeNo,
    InitFlags, KernelConfig, LockOwner, Notifier, OpenAccMode, OpenFlags, ReplyAttr, ReplyData,
    ReplyDirectory, ReplyDirectoryPlus, ReplyEmpty, ReplyEntry, ReplyOpen, ReplyStatfs, ReplyXattr,
    Request, RequestId,
};
use rustix::io::Errno;

use super::convert::{file_attr, file_type, preferred_read};
use super::dispatch::Dispatcher;
use super::passthrough::Backings;
use super::pending::{Pending, Reply};
use super::readdirplus::Entries;
use super::stat_callers::StatCallers;
use super::{limits, xattr};
use crate::vfs::{Attr, Caller, OpenMode, Vfs};

/// With the kernel's rounding, a change still shows within one second.
const TTL: Duration = Duration::from_millis(900);
/// Cached reads of all files wait once this many are unanswered, so those of a file that hangs
/// must not reach it. The kernel lowers it for an ordinary user.
const MAX_BACKGROUND: u16 = u16::MAX;
/// On a slow source, the rest of an answer goes without attributes.
const LONGEST_DESCRIBING: Duration = Duration::from_millis(50);
/// Its scratch memory would lie idle in one thread's heap, while the others' fill with inodes.
const LONG_LISTING: Duration = Duration::from_millis(100);

/// What exists only once the kernel has taken the mount.
pub struct Connection {
    pub notifier: Notifier,
    pub device: OwnedFd,
}

/// The filesystem as it is mounted: what each handler works with.
struct Mounted {
    vfs: Arc<Vfs>,
    backings: Backings<BackingId>,
    stat_callers: StatCallers,
    connection: Arc<OnceLock<Connection>>,
    direct_io: bool,
}

impl Mounted {
    /// For attributes that the kernel is about to hear.
    fn drop_stale_pages(&self, attr: &Attr) {
        if self
            .backings
            .has_stale_pages(attr.inode, attr.status.version)
            && let Some(connection) = self.connection.get()
        {
            // The kernel may have forgotten the inode.
            let _ = connection.notifier.inval_inode(INodeNo(attr.inode), 0, 0);
        }
    }

    fn publish(&self, attr: Attr) -> FileAttr {
        self.drop_stale_pages(&attr);
        file_attr(attr, self.direct_io)
    }

    /// Fills `entries`, and returns how long their attributes hold.
    fn list(
        &self,
        handle: u64,
        position: u64,
        thread: u32,
        entries: &mut Entries,
    ) -> Result<Duration, Errno> {
        let wants_attributes = self.stat_callers.wants_attributes(thread);
        // Not before the folder is listed, which may take long.
        let describing = LazyCell::new(|| (Instant::now(), self.vfs.describer(handle)));
        let describe = |name: &OsStr| match &*describing {
            (started, Ok(describe)) if started.elapsed() < LONGEST_DESCRIBING => describe(name),
            _ => None,
        };
        self.vfs
            .read_folder(handle, position, |inode, next, kind, name| {
                if !entries.has_room_for(name) {
                    return true;
                }
                match wants_attributes.then(|| describe(name)).flatten() {
                    Some(attr) => {
                        self.drop_stale_pages(&attr);
                        let known = Some((attr, preferred_read(&attr, self.direct_io)));
                        entries.add(attr.inode, next, attr.status.file_type(), name, known);
                    }
                    None => entries.add(inode, next, kind, name, None),
                }
                false
            })?;
        Ok(match entries.described().next() {
            Some(_) => TTL.saturating_sub(describing.0.elapsed()),
            None => TTL,
        })
    }
}

pub struct Adapter {
    mounted: Arc<Mounted>,
    dispatcher: Arc<Dispatcher>,
    has_passthrough: bool,
}

impl Adapter {
    pub fn new(
        vfs: Arc<Vfs>,
        dispatcher: Arc<Dispatcher>,
        connection: Arc<OnceLock<Connection>>,
        direct_io: bool,
    ) -> Self {
        let mounted = Mounted {
            vfs,
            backings: Backings::new(),
            stat_callers: StatCallers::new(),
            connection,
            direct_io,
        };
        Self {
            mounted: Arc::new(mounted),
            dispatcher,
            has_passthrough: false,
        }
    }

    fn run<R: Reply>(
        &self,
        request: &Request,
        reply: R,
        handler: impl FnOnce(&Mounted, &Pending<R>) -> Result<(), Errno> + Send + 'static,
    ) {
        let fs = Arc::clone(&self.mounted);
        let handler = move |pending: &Pending<R>| handler(&fs, pending);
        self.dispatcher.run(request, reply, handler);
    }
}

fn ttl_of(attr: &Attr) -> Duration {
    if attr.is_stand_in {
        Duration::ZERO
    } else {
        TTL
    }
}

fn caller<R>(pending: &Pending<R>) -> Caller {
    Caller {
        thread: pending.thread,
    }
}

impl Filesystem for Adapter {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        // An older kernel only does without these.
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        let _ = config.add_capabilities(InitFlags::FUSE_AUTO_INVAL_DATA);
        let _ = config.add_capabilities(InitFlags::FUSE_DIRECT_IO_ALLOW_MMAP);
        let _ = config.add_capabilities(InitFlags::FUSE_DO_READDIRPLUS);
        let _ = config.set_max_background(MAX_BACKGROUND);
        let _ = config.set_congestion_threshold(MAX_BACKGROUND);
        self.has_passthrough = rustix::process::geteuid().is_root()
            && config.add_capabilities(InitFlags::FUSE_PASSTHROUGH).is_ok()
            && config.set_max_stack_depth(1).is_ok();
        if self.mounted.vfs.config().allow_other {
            let acls = config.add_capabilities(InitFlags::FUSE_POSIX_ACL);
            acls.map_err(|_| io::Error::other("--allow-other needs a kernel that checks ACLs"))?;
        }
        Ok(())
    }

    fn interrupt(&self, _: &Request, request: RequestId) -> Result<(), fuser::Errno> {
        let is_known = self.dispatcher.interrupt(request.0);
        is_known.then_some(()).ok_or(fuser::Errno::EAGAIN)
    }

    fn lookup(&self, request: &Request, parent: INodeNo, name: &OsStr, reply: ReplyEntry) {
        let name = name.to_owned();
        self.run(request, reply, move |fs, pending| {
            let attr = fs.vfs.lookup(parent.0, &name, caller(pending))?;
            fs.stat_callers.note_lookup(pending.thread);
            let (generation, ttl, attr) =
                (Generation(attr.generation), ttl_of(&attr), fs.publish(attr));
            let reply = pending.reply();
            let reply = reply.inspect_err(|_| fs.vfs.forget(attr.ino.0, 1))?;
            // The answer describes the file as it was before its scan.
            let ttl = ttl.saturating_sub(pending.since.elapsed());
            reply.entry(&ttl, &attr, generation);
            Ok(())
        });
    }

    fn forget(&self, _: &Request, inode: INodeNo, lookups: u64) {
        self.mounted.vfs.forget(inode.0, lookups);
    }

    fn getattr(&self, request: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.run(request, reply, move |fs, pending| {
            let attr = fs.vfs.attr(inode.0)?;
            let (ttl, attr) = (ttl_of(&attr), fs.publish(attr));
            pending.reply().map(|reply| reply.attr(&ttl, &attr))
        });
    }

    fn readlink(&self, request: &Request, inode: INodeNo, reply: ReplyData) {
        self.run(request, reply, move |fs, pending| {
            let target = fs.vfs.read_link(inode.0)?;
            pending.reply().map(|reply| reply.data(&target))
        });
    }

    fn access(&self, request: &Request, inode: INodeNo, mask: AccessFlags, reply: ReplyEmpty) {
        let wanted = rustix::fs::Access::from_bits_truncate(mask.bits() as _);
        self.run(request, reply, move |fs, pending| {
            fs.vfs.check_access(inode.0, wanted)?;
            pending.reply().map(ReplyEmpty::ok)
        });
    }

    fn open(&self, request: &Request, inode: INodeNo, flags: OpenFlags, _: bool, reply: ReplyOpen) {
        let has_passthrough = self.has_passthrough;
        self.run(request, reply, move |fs, pending| {
            if flags.acc_mode() != OpenAccMode::O_RDONLY {
                return Err(Errno::ROFS);
            }
            let (handle, mode) = fs.vfs.open(inode.0, caller(pending))?;
            let reply = pending.reply().inspect_err(|_| fs.vfs.close(handle))?;
            let (handle, mut flags) = (FileHandle(handle), FopenFlags::FOPEN_NOFLUSH);
            match mode {
                OpenMode::Immutable => flags |= FopenFlags::FOPEN_KEEP_CACHE,
                OpenMode::Direct => flags |= FopenFlags::FOPEN_DIRECT_IO,
                OpenMode::Mirror(file, version) => {
                    let register =
                        || has_passthrough.then(|| reply.open_backing(file.as_file()?).ok())?;
                    if let Some(backing) = fs.backings.acquire(inode.0, version, register) {
                        reply.opened_passthrough(handle, flags, &backing);
                        return Ok(());
                    }
                }
            }
            if fs.direct_io {
                flags |= FopenFlags::FOPEN_DIRECT_IO;
            }
            reply.opened(handle, flags);
            Ok(())
        });
    }

    fn read(
        &self,
        request: &Request,
        inode: INodeNo,
        handle: FileHandle,
        offset: u64,
        len: u32,
        _: OpenFlags,
        lock_owner: Option<LockOwner>,
        reply: ReplyData,
    ) {
        // Pages are never stored unasked (`FUSE_NOTIFY_STORE`), though that would save a third of
        // the kernel's work in a first read. A store waits for any page that a read has locked. If
        // the daemon is killed meanwhile, neither can end until someone aborts the connection.
        //
        // Only a direct read names an owner. Even a direct file is read through the page cache
        // by mmap and splice, where a short reply would be padded with zeros.
        let may_be_short = lock_owner.is_some();
        let fs = Arc::clone(&self.mounted);
        let handler = move |pending: &Pending<ReplyData>| {
            let slices = fs.vfs.read(handle.0, offset, len, may_be_short)?;
            pending.reply()?.data_vectored(&slices.slices());
            Ok(())
        };
        self.dispatcher.run_read(request, inode.0, reply, handler);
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
        self.run(request, reply, move |fs, pending| {
            fs.backings.release(inode.0);
            fs.vfs.close(handle.0);
            pending.reply().map(ReplyEmpty::ok)
        });
    }

    fn opendir(&self, request: &Request, inode: INodeNo, flags: OpenFlags, reply: ReplyOpen) {
        self.run(request, reply, move |fs, pending| {
            fs.stat_callers.note_opened_folder(pending.thread, flags.0);
            let handle = fs.vfs.open_folder(inode.0)?;
            let reply = pending.reply().inspect_err(|_| fs.vfs.close(handle))?;
            reply.opened(FileHandle(handle), FopenFlags::empty());
            Ok(())
        });
    }

    fn readdir(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        position: u64,
        reply: ReplyDirectory,
    ) {
        self.run(request, reply, move |fs, pending| {
            // Taken only once the source has been listed, which may hang.
            let mut reply = None;
            let add = |inode, next, kind, name: &OsStr| {
                let reply = reply.get_or_insert_with(|| pending.reply()).as_mut();
                reply.map_or(true, |r| r.add(INodeNo(inode), next, file_type(kind), name))
            };
            fs.vfs.read_folder(handle.0, position, add)?;
            let reply = reply.unwrap_or_else(|| pending.reply());
            reply.map(ReplyDirectory::ok)
        });
    }

    fn readdirplus(
        &self,
        request: &Request,
        _: INodeNo,
        handle: FileHandle,
        position: u64,
        reply: ReplyDirectoryPlus,
    ) {
        let mut entries = Entries::new(reply.remaining_capacity());
        self.run(request, reply, move |fs, pending| {
            let device = &fs.connection.get().ok_or(Errno::IO)?.device;
            let ttl = fs.list(handle.0, position, pending.thread, &mut entries)?;
            if position == 0 && pending.since.elapsed() > LONG_LISTING {
                limits::return_free_memory();
            }
            let sent = pending.reply().and_then(|reply| {
                let sent = entries.send(device, pending.id, ttl);
                // fuser insists on answering too. The kernel refuses a second answer.
                reply.fail(Errno::IO);
                sent
            });
            sent.inspect_err(|_| {
                entries
                    .described()
                    .for_each(|inode| fs.vfs.forget(inode, 1))
            })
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
        self.mounted.vfs.close(handle.0);
        reply.ok();
    }

    fn statfs(&self, request: &Request, _: INodeNo, reply: ReplyStatfs) {
        self.run(request, reply, move |fs, pending| {
            let space = fs.vfs.space()?;
            pending.reply()?.statfs(
                space.blocks,
                space.free_blocks,
                space.available_blocks,
                space.files,
                space.free_files,
                space.block_size,
                255,
                space.fragment_size,
            );
            Ok(())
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
        self.run(request, reply, move |fs, pending| {
            xattr::send(pending, &xattr::value(&fs.vfs, inode.0, &name)?, room)
        });
    }

    fn listxattr(&self, request: &Request, inode: INodeNo, room: u32, reply: ReplyXattr) {
        self.run(request, reply, move |fs, pending| {
            xattr::send(pending, &xattr::names(&fs.vfs, inode.0)?, room)
        });
    }
}

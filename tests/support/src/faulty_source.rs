//! A source that misbehaves on demand: a read-only FUSE mirror of one flat folder, served by this
//! process. Nothing is cached, so each read of it is one that the faults and the counts see.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use fuser::{
    BackgroundSession, Errno, FileAttr, FileHandle, FileType, Filesystem, FopenFlags, Generation,
    INodeNo, InitFlags, KernelConfig, LockOwner, MountOption, OpenFlags, ReplyAttr, ReplyData,
    ReplyDirectory, ReplyEmpty, ReplyEntry, ReplyOpen, Request,
};
use parking_lot::{Condvar, Mutex};

pub const EVERYWHERE: Range<u64> = 0..u64::MAX;

/// So that a test that forgets a read cannot hang.
const LONGEST_HOLD: Duration = Duration::from_secs(90);

#[derive(Clone, Default)]
struct Faults {
    delay: Duration,
    held: Range<u64>,
    failing: Range<u64>,
    longest_read: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub reads: u64,
    pub bytes: u64,
    /// Reads that wait for `release` now.
    pub held: u64,
}

#[derive(Default)]
struct State {
    faults: HashMap<OsString, Faults>,
    counts: HashMap<OsString, Counts>,
    /// Lookups, listings and opens.
    visits: u64,
    has_whole_seconds: bool,
    /// By the inode number in the backing folder.
    names: HashMap<u64, OsString>,
    handles: HashMap<u64, (OsString, Arc<File>)>,
}

impl State {
    fn faults(&mut self, name: &OsStr) -> &mut Faults {
        self.faults.entry(name.to_owned()).or_default()
    }

    fn counts(&mut self, name: &OsStr) -> &mut Counts {
        self.counts.entry(name.to_owned()).or_default()
    }
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    faults_changed: Condvar,
}

/// Unmounts when dropped. Change files through the backing folder.
pub struct FaultySource {
    shared: Arc<Shared>,
    _session: BackgroundSession,
}

impl FaultySource {
    /// Creates the mount point if it is missing.
    pub fn mount(backing: &Path, mountpoint: &Path) -> io::Result<Self> {
        fs::create_dir_all(mountpoint)?;
        let shared = Arc::<Shared>::default();
        let mirror = Mirror {
            backing: backing.to_owned(),
            shared: Arc::clone(&shared),
        };
        let mut config = fuser::Config::default();
        config.n_threads = Some(2);
        config.mount_options = vec![MountOption::RO, MountOption::FSName("faulty".into())];
        let _session = fuser::spawn_mount(mirror, mountpoint, &config)?;
        Ok(Self { shared, _session })
    }

    /// Each read takes this long. Any number of them may wait at once.
    pub fn set_delay(&self, name: impl AsRef<OsStr>, delay: Duration) {
        self.change(name, |faults| faults.delay = delay);
    }

    /// Reads that touch `range` wait for `release`.
    pub fn hold(&self, name: impl AsRef<OsStr>, range: Range<u64>) {
        self.change(name, |faults| faults.held = range);
    }

    pub fn release(&self, name: impl AsRef<OsStr>) {
        self.hold(name, 0..0);
    }

    /// Reads that touch `range` give `EIO`.
    pub fn fail(&self, name: impl AsRef<OsStr>, range: Range<u64>) {
        self.change(name, |faults| faults.failing = range);
    }

    /// No read gives more than `len` bytes. With zero, the file seems to end everywhere.
    pub fn shorten_reads(&self, name: impl AsRef<OsStr>, len: usize) {
        self.change(name, |faults| faults.longest_read = Some(len));
    }

    /// From now on, times have no fraction of a second.
    pub fn keep_whole_seconds(&self) {
        self.shared.state.lock().has_whole_seconds = true;
    }

    /// Ends all of a file's faults.
    pub fn heal(&self, name: impl AsRef<OsStr>) {
        self.change(name, |faults| *faults = Faults::default());
    }

    pub fn heal_all(&self) {
        self.shared.state.lock().faults.clear();
        self.shared.faults_changed.notify_all();
    }

    pub fn counts(&self, name: impl AsRef<OsStr>) -> Counts {
        *self.shared.state.lock().counts(name.as_ref())
    }

    /// How many lookups, listings and opens there have been.
    pub fn visits(&self) -> u64 {
        self.shared.state.lock().visits
    }

    fn change(&self, name: impl AsRef<OsStr>, change: impl FnOnce(&mut Faults)) {
        change(self.shared.state.lock().faults(name.as_ref()));
        self.shared.faults_changed.notify_all();
    }
}

impl Drop for FaultySource {
    fn drop(&mut self) {
        self.heal_all();
    }
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

impl Shared {
    fn read(&self, name: &OsStr, file: &File, range: Range<u64>) -> io::Result<Vec<u8>> {
        let deadline = Instant::now() + LONGEST_HOLD;
        let mut state = self.state.lock();
        state.counts(name).held += 1;
        let is_held = |state: &mut State| overlap(&state.faults(name).held, &range);
        self.faults_changed
            .wait_while_until(&mut state, is_held, deadline);
        state.counts(name).held -= 1;
        let faults = state.faults(name).clone();
        drop(state);

        std::thread::sleep(faults.delay);
        if overlap(&faults.failing, &range) {
            return Err(io::Error::from_raw_os_error(libc::EIO));
        }
        let asked = (range.end - range.start) as usize;
        let mut bytes = vec![0; asked.min(faults.longest_read.unwrap_or(asked))];
        let len = file.read_at(&mut bytes, range.start)?;
        bytes.truncate(len);
        self.state.lock().counts(name).bytes += len as u64;
        Ok(bytes)
    }
}

struct Mirror {
    backing: PathBuf,
    shared: Arc<Shared>,
}

impl Mirror {
    fn name(&self, inode: INodeNo) -> OsString {
        let state = self.shared.state.lock();
        state.names.get(&inode.0).cloned().unwrap_or_default()
    }

    fn visit(&self) -> u64 {
        let mut state = self.shared.state.lock();
        state.visits += 1;
        state.visits
    }
}

fn attr(shared: &Shared, inode: INodeNo, metadata: &Metadata) -> FileAttr {
    let fraction = u32::from(!shared.state.lock().has_whole_seconds);
    let time = |seconds: i64, nanos: i64| {
        UNIX_EPOCH + Duration::new(seconds as u64, nanos as u32 * fraction)
    };
    FileAttr {
        ino: inode,
        size: metadata.len(),
        blocks: metadata.blocks(),
        atime: UNIX_EPOCH,
        mtime: time(metadata.mtime(), metadata.mtime_nsec()),
        ctime: time(metadata.ctime(), metadata.ctime_nsec()),
        crtime: UNIX_EPOCH,
        kind: match metadata.is_dir() {
            true => FileType::Directory,
            false => FileType::RegularFile,
        },
        perm: metadata.mode() as u16 & 0o777,
        nlink: metadata.nlink() as u32,
        uid: metadata.uid(),
        gid: metadata.gid(),
        rdev: 0,
        blksize: 4096,
        flags: 0,
    }
}

impl Filesystem for Mirror {
    fn init(&mut self, _: &Request, config: &mut KernelConfig) -> io::Result<()> {
        let _ = config.add_capabilities(InitFlags::FUSE_PARALLEL_DIROPS);
        Ok(())
    }

    fn lookup(&self, _: &Request, _: INodeNo, name: &OsStr, reply: ReplyEntry) {
        self.visit();
        match fs::metadata(self.backing.join(name)) {
            Ok(metadata) => {
                let inode = metadata.ino();
                self.shared.state.lock().names.insert(inode, name.into());
                let attr = attr(&self.shared, INodeNo(inode), &metadata);
                reply.entry(&Duration::ZERO, &attr, Generation(0));
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn getattr(&self, _: &Request, inode: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        match fs::metadata(self.backing.join(self.name(inode))) {
            Ok(metadata) => reply.attr(&Duration::ZERO, &attr(&self.shared, inode, &metadata)),
            Err(error) => reply.error(error.into()),
        }
    }

    fn open(&self, _: &Request, inode: INodeNo, _: OpenFlags, _: bool, reply: ReplyOpen) {
        let (handle, name) = (self.visit(), self.name(inode));
        match File::open(self.backing.join(&name)) {
            Ok(file) => {
                let opened = (name, Arc::new(file));
                self.shared.state.lock().handles.insert(handle, opened);
                let flags = FopenFlags::FOPEN_DIRECT_IO | FopenFlags::FOPEN_NOFLUSH;
                reply.opened(FileHandle(handle), flags);
            }
            Err(error) => reply.error(error.into()),
        }
    }

    fn read(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        offset: u64,
        len: u32,
        _: OpenFlags,
        _: Option<LockOwner>,
        reply: ReplyData,
    ) {
        let mut state = self.shared.state.lock();
        let Some((name, file)) = state.handles.get(&handle.0).cloned() else {
            return reply.error(Errno::EBADF);
        };
        state.counts(&name).reads += 1;
        drop(state);
        let shared = Arc::clone(&self.shared);
        let range = offset..offset + u64::from(len);
        std::thread::spawn(move || match shared.read(&name, &file, range) {
            Ok(bytes) => reply.data(&bytes),
            Err(error) => reply.error(error.into()),
        });
    }

    fn release(
        &self,
        _: &Request,
        _: INodeNo,
        handle: FileHandle,
        _: OpenFlags,
        _: Option<LockOwner>,
        _: bool,
        reply: ReplyEmpty,
    ) {
        self.shared.state.lock().handles.remove(&handle.0);
        reply.ok();
    }

    fn readdir(&self, _: &Request, _: INodeNo, _: FileHandle, at: u64, mut reply: ReplyDirectory) {
        use std::os::unix::fs::DirEntryExt;
        self.visit();
        let entries = fs::read_dir(&self.backing).into_iter().flatten().flatten();
        for (next, entry) in (1..).zip(entries).skip(at as usize) {
            let inode = INodeNo(entry.ino());
            if reply.add(inode, next, FileType::RegularFile, entry.file_name()) {
                break;
            }
        }
        reply.ok();
    }
}

//! Files that a listing has queued for indexing.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::Library;
use crate::storage::Folder;
use crate::sys::Pool;
use crate::sys::sync::{Mutex, MutexGuard};

const MAX_FILES: usize = 1 << 18;
const MAX_FOLDERS: usize = 1024;
/// For scans that wait on storage. Those that need not get one, and leave the cores to callers.
const WORKERS: usize = 4;

type Names = Vec<Box<[u8]>>;

#[derive(Default)]
struct State {
    /// Each folder's names are in reverse, so that the first comes off the end.
    folders: VecDeque<(Arc<Path>, Names)>,
    queued: usize,
    running: usize,
    workers: usize,
    /// Workers whose scan waits on storage.
    waiting: usize,
}

impl State {
    fn position(&self, folder: &Path) -> Option<usize> {
        let is_it = |queued: &Arc<Path>| queued.as_os_str() == folder.as_os_str();
        self.folders.iter().position(|(queued, _)| is_it(queued))
    }
}

pub struct Backlog {
    library: Arc<Library>,
    /// Folders are named by their paths below it.
    root: Arc<dyn Folder>,
    state: Mutex<State>,
    pool: Pool,
}

impl Backlog {
    pub fn new(library: Arc<Library>, root: Arc<dyn Folder>) -> Arc<Self> {
        Arc::new(Self {
            library,
            root,
            state: Mutex::default(),
            pool: Pool::new("index", WORKERS),
        })
    }

    /// Files that wait or are being indexed.
    pub fn len(&self) -> usize {
        let state = self.state.lock();
        state.queued + state.running
    }

    /// What does not fit is indexed when it is first needed.
    pub fn enqueue(self: &Arc<Self>, folder: &Arc<Path>, mut names: Names) {
        let mut state = self.state.lock();
        let listed_before = state.position(folder);
        if let Some((_, old)) = listed_before.and_then(|at| state.folders.remove(at)) {
            state.queued -= old.len();
        }
        names.truncate(MAX_FILES - state.queued);
        if names.is_empty() || state.folders.len() == MAX_FOLDERS {
            return;
        }
        names.reverse();
        state.queued += names.len();
        state.folders.push_back((Arc::clone(folder), names));
        self.add_workers(state);
    }

    fn add_workers(self: &Arc<Self>, mut state: MutexGuard<'_, State>) {
        let new_workers = state.queued.min(WORKERS - state.workers);
        state.workers += new_workers;
        drop(state);
        for _ in 0..new_workers {
            let backlog = Arc::clone(self);
            self.pool.spawn(move || backlog.work());
        }
    }

    /// Someone waits for a file of this folder, and is likely to want the next one too.
    pub fn promote(&self, folder: &Path) {
        let mut state = self.state.lock();
        if let Some(queued) = state
            .position(folder)
            .and_then(|at| state.folders.remove(at))
        {
            state.folders.push_front(queued);
        }
    }

    fn work(self: &Arc<Self>) {
        let mut state = self.state.lock();
        while let Some((folder, names)) = state.folders.front_mut() {
            let (folder, name) = (Arc::clone(folder), names.pop().unwrap_or_default());
            state.folders.pop_front_if(|(_, names)| names.is_empty());
            state.queued -= 1;
            state.running += 1;
            let name = OsStr::from_bytes(&name);
            let was_quick = MutexGuard::unlocked(&mut state, || self.index(&folder, name));
            state.running -= 1;
            if was_quick && state.workers - state.waiting > 1 {
                break;
            }
        }
        state.workers -= 1;
    }

    /// Returns whether that took no waiting.
    fn index(self: &Arc<Self>, folder: &Path, name: &OsStr) -> bool {
        let (library, folder) = (&self.library, self.root.folder(folder));
        // Whoever needs a file that cannot be opened gets the error.
        let Ok(opened) = folder.and_then(|folder| library.open(&folder, name)) else {
            return false;
        };
        if library.content_at_hand(&opened).is_some() {
            return true;
        }
        let mut state = self.state.lock();
        state.waiting += 1;
        self.add_workers(state);
        library.index_in_background(&opened);
        self.state.lock().waiting -= 1;
        false
    }
}

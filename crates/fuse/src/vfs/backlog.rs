//! Files that a listing has queued for indexing.

use std::collections::VecDeque;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_format::error::Result;
use lzofs_storage::Folder;
use lzofs_threads::Pool;
use lzofs_threads::sync::{Mutex, MutexGuard};

use lzofs_core::client::{Client, Source};

const MAX_FILES: usize = 1 << 18;
const MAX_FOLDERS: usize = 1024;
/// Scans wait on storage, not on cores.
const WORKERS: usize = 4;
/// A scan this quick was served from the page cache. Then only one worker goes on, which leaves
/// the cores to whoever listed the files.
const QUICK_SCAN: Duration = Duration::from_micros(200);
/// The others look again after the time of this many quick scans, and resume if fewer were made.
const SCANS_OF_A_PAUSE: u32 = 50;

type Names = Vec<Box<[u8]>>;

#[derive(Default)]
struct State {
    /// Each folder's names are in reverse, so that the first comes off the end.
    folders: VecDeque<(Arc<Path>, Names)>,
    queued: usize,
    /// Each listing queues a name again, and an open that hangs must not take every worker.
    opening: Vec<(Box<[u8]>, Arc<Path>)>,
    running: usize,
    workers: usize,
    finished: u64,
}

impl State {
    fn take(&mut self, folder: &Path) -> Option<(Arc<Path>, Names)> {
        let is_it = |(queued, _): &(Arc<Path>, _)| queued.as_os_str() == folder.as_os_str();
        self.folders.remove(self.folders.iter().position(is_it)?)
    }
}

pub struct Backlog {
    client: Arc<Client>,
    /// Folders are named by their paths below it.
    root: Arc<dyn Folder>,
    state: Mutex<State>,
    pool: Pool,
}

impl Backlog {
    pub fn new(client: Arc<Client>, root: Arc<dyn Folder>) -> Arc<Self> {
        Arc::new(Self {
            client,
            root,
            state: Mutex::default(),
            pool: Pool::new("index", WORKERS),
        })
    }

    /// Files that wait or are being indexed.
    pub fn unfinished(&self) -> usize {
        let state = self.state.lock();
        state.queued + state.running
    }

    /// What does not fit is indexed when it is first needed.
    pub fn enqueue(self: &Arc<Self>, folder: &Arc<Path>, mut names: Names) {
        let mut state = self.state.lock();
        if let Some((_, old)) = state.take(folder) {
            state.queued -= old.len();
        }
        names.truncate(MAX_FILES - state.queued);
        if names.is_empty() || state.folders.len() == MAX_FOLDERS {
            return;
        }
        names.reverse();
        state.queued += names.len();
        let new_workers = names.len().min(WORKERS - state.workers);
        state.workers += new_workers;
        state.folders.push_back((Arc::clone(folder), names));
        drop(state);
        for _ in 0..new_workers {
            let backlog = Arc::clone(self);
            self.pool.spawn(move || backlog.work());
        }
    }

    /// Someone waits for a file of this folder, and is likely to want the next one too.
    pub fn promote(&self, folder: &Path) {
        let mut state = self.state.lock();
        if let Some(queued) = state.take(folder) {
            state.folders.push_front(queued);
        }
    }

    fn open(&self, folder: &Path, name: &[u8]) -> Result<Source> {
        let folder = self.root.folder(folder)?;
        self.client.open(&folder, OsStr::from_bytes(name))
    }

    fn work(&self) {
        let mut state = self.state.lock();
        while let Some((folder, names)) = state.folders.front_mut() {
            let file = (names.pop().unwrap_or_default(), Arc::clone(folder));
            state.folders.pop_front_if(|(_, names)| names.is_empty());
            state.queued -= 1;
            if state.opening.contains(&file) {
                continue;
            }
            state.running += 1;
            let (started, finished_before) = (Instant::now(), state.finished);
            state.opening.push(file.clone());
            let opened = MutexGuard::unlocked(&mut state, || self.open(&file.1, &file.0));
            state.opening.retain(|other| *other != file);
            // Whoever needs a file that cannot be opened gets the error.
            if let Ok(opened) = opened {
                MutexGuard::unlocked(&mut state, move || self.client.index_in_background(&opened));
            }
            let others_go_on = state.running > 1 && state.finished > finished_before;
            state.running -= 1;
            state.finished += 1;
            if others_go_on && started.elapsed() < QUICK_SCAN {
                step_aside(&mut state);
            }
        }
        state.workers -= 1;
    }
}

fn step_aside(state: &mut MutexGuard<'_, State>) {
    loop {
        let before = state.finished;
        MutexGuard::unlocked(state, || std::thread::sleep(QUICK_SCAN * SCANS_OF_A_PAUSE));
        if state.finished - before < SCANS_OF_A_PAUSE.into() {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::mpsc;

    use lzofs_core::client::Settings;
    use lzofs_samples::memory::MemoryStorage;
    use lzofs_storage::Profile;

    use super::*;

    const PATIENCE: Duration = Duration::from_secs(30);

    #[test]
    fn a_file_whose_open_hangs_takes_one_worker_however_often_it_is_listed() {
        let storage = MemoryStorage::new(Profile::DISK);
        storage.write("a", &lzofs_samples::member([&b"text"[..]]));
        let (gate, (arrival, arrivals)) = (Arc::new(Mutex::new(())), mpsc::channel());
        let (_closed, hung) = (gate.lock(), Arc::clone(&gate));
        storage.on_request(move |_| {
            _ = arrival.send(());
            drop(hung.lock());
            Ok(())
        });
        let backlog = Backlog::new(Client::new(Settings::for_threads(2)), storage.root());
        let list = || backlog.enqueue(&Path::new("").into(), vec![b"a"[..].into()]);
        list();
        arrivals.recv_timeout(PATIENCE).unwrap();
        list();
        let started = Instant::now();
        while backlog.unfinished() > 1 && started.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_millis(1));
        }
        assert_eq!(
            (backlog.unfinished(), storage.requests.load(Relaxed)),
            (1, 1)
        );
    }
}

//! Learning the sizes of remote files before a caller asks for them.
//!
//! `du`, `ls -l` and the engines' globs ask for one size after another, and each costs a scan that
//! waits on the network. Once a few have come in the order of their paths, the files that follow in
//! that order are scanned at once, in later folders too. Each size that the caller then asks for lets
//! the scans run a little further ahead, so a caller that stops has wasted no more than it used.

use std::collections::{BTreeSet, VecDeque};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_format::error::Result;
use lzofs_storage::FileType;
use lzofs_threads::Pool;
use lzofs_threads::sync::Mutex;

use lzofs_core::client::Client;
use lzofs_table::{Target, Tree, View};

/// This many sizes in order make a walk.
const MIN_RUN: usize = 4;
const MAX_FILES_AHEAD: usize = 64;
const FOLDERS_AHEAD: usize = 8;
/// After so long a silence, the next size starts another run. A scan may take that long too, and
/// then keeps the connections busy by itself.
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// Entries with their paths below the root, in order.
type Entries = VecDeque<(PathBuf, Target)>;

#[derive(Default)]
struct Walk {
    latest: Option<(PathBuf, Instant)>,
    run: usize,
    /// The files after `latest` whose scans have been started.
    ahead: BTreeSet<PathBuf>,
    is_planning: bool,
    /// Goes up when the caller starts elsewhere, which voids the cursor.
    number: u64,
}

/// Where the search for the next files has come to.
struct Cursor {
    /// Of the walk that it serves.
    number: u64,
    /// All of it is behind the cursor, but for `rest`.
    covered: PathBuf,
    rest: Entries,
}

pub struct SizesAhead {
    client: Arc<Client>,
    tree: Arc<Tree>,
    walk: Mutex<Walk>,
    cursor: Mutex<Option<Cursor>>,
    pool: Pool,
}

fn costs_a_request(target: &Target) -> bool {
    matches!(
        target,
        Target::Unopened | Target::View(View::Plain | View::Index, _)
    )
}

impl SizesAhead {
    pub fn new(client: &Arc<Client>, tree: &Arc<Tree>) -> Arc<Self> {
        Arc::new(Self {
            client: Arc::clone(client),
            tree: Arc::clone(tree),
            walk: Mutex::default(),
            cursor: Mutex::default(),
            pool: Pool::new("sizes", MAX_FILES_AHEAD),
        })
    }

    /// Hears that a caller wants the size of `name`, in a folder below the root. Never waits.
    pub fn note(self: &Arc<Self>, folder: &Path, name: &OsStr, target: &Target) {
        if !self.tree.root.profile().is_metered || !costs_a_request(target) {
            return;
        }
        let (path, mut walk) = (folder.join(name), self.walk.lock());
        match &walk.latest {
            Some((latest, _)) if *latest == path => return,
            Some((latest, at)) if *latest < path && at.elapsed() < MAX_PAUSE => {
                // A caller that skips files, as a glob does, is not worth running further ahead of.
                let has_skipped = walk.ahead.first().is_some_and(|next| *next < path);
                walk.run = if has_skipped {
                    MIN_RUN.max(walk.run / 2)
                } else {
                    walk.run + 1
                };
                walk.ahead.retain(|ahead| *ahead > path);
            }
            _ => (walk.run, walk.number, walk.ahead) = (1, walk.number + 1, BTreeSet::new()),
        }
        walk.latest = Some((path, Instant::now()));
        if walk.run >= MIN_RUN && !std::mem::replace(&mut walk.is_planning, true) {
            drop(walk);
            let this = Arc::clone(self);
            self.pool.spawn(move || this.plan());
        }
    }

    /// Starts scans until the walk has as many ahead of it as it has earned.
    fn plan(self: &Arc<Self>) {
        let mut cursor = self.cursor.lock();
        loop {
            let mut walk = self.walk.lock();
            let has_room = walk.run >= MIN_RUN && walk.ahead.len() < walk.run.min(MAX_FILES_AHEAD);
            let Some((latest, _)) = walk.latest.clone().filter(|_| has_room) else {
                return walk.is_planning = false;
            };
            let number = walk.number;
            drop(walk);
            cursor.take_if(|cursor| cursor.number != number);
            let cursor = cursor.get_or_insert_with(|| Cursor {
                number,
                covered: latest.clone(),
                rest: Entries::new(),
            });
            // The caller meets any failure itself.
            let next = self.next_file(cursor, &latest).ok().flatten();
            let mut walk = self.walk.lock();
            let Some((path, target)) = next.filter(|_| walk.number == number) else {
                return walk.is_planning = false;
            };
            walk.ahead.insert(path.clone());
            drop(walk);
            let this = Arc::clone(self);
            self.pool
                .spawn(move || drop(this.learn_size(&path, &target)));
        }
    }

    /// The next file in the order of paths that comes after `latest`.
    fn next_file(
        self: &Arc<Self>,
        cursor: &mut Cursor,
        latest: &Path,
    ) -> Result<Option<(PathBuf, Target)>> {
        loop {
            let entries = match cursor.rest.pop_front() {
                Some((path, _)) if path < latest && !latest.starts_with(&path) => continue,
                Some((path, Target::Real(FileType::Directory))) => {
                    self.list_ahead(&cursor.rest);
                    self.entries(&path)?
                }
                Some((path, target)) if costs_a_request(&target) && path != latest => {
                    return Ok(Some((path, target)));
                }
                Some(_) => continue,
                None => {
                    let Some(parent) = cursor.covered.parent() else {
                        return Ok(None);
                    };
                    let mut later = self.entries(parent)?;
                    later.retain(|(path, _)| *path > cursor.covered);
                    cursor.covered.pop();
                    later
                }
            };
            entries
                .into_iter()
                .rev()
                .for_each(|entry| cursor.rest.push_front(entry));
        }
    }

    fn entries(&self, path: &Path) -> Result<Entries> {
        let shown = self.tree.list(&*self.tree.root.folder(path)?, &|_, _| {})?;
        let names = shown.names.into_iter();
        Ok(names
            .map(|(name, target)| (path.join(OsStr::from_bytes(&name)), target))
            .collect())
    }

    /// The storage keeps a listing, and makes one request for all who ask at once.
    fn list_ahead(&self, rest: &Entries) {
        for (path, target) in rest.iter().take(FOLDERS_AHEAD) {
            if *target == Target::Real(FileType::Directory)
                && !self.client.settings.remote.metadata_ttl.is_zero()
                && let Ok(folder) = self.tree.root.folder(path)
            {
                self.pool.spawn(move || drop(folder.list()));
            }
        }
    }

    fn learn_size(&self, path: &Path, target: &Target) -> Result<()> {
        let folder = self.tree.root.folder(path.parent().unwrap_or(path))?;
        let name = path.file_name().unwrap_or_default().as_bytes();
        let source = match target {
            Target::View(_, source) => source,
            _ if self.tree.is_lzop(&*folder, name)? => name,
            _ => return Ok(()),
        };
        let source = self.client.open(&folder, OsStr::from_bytes(source))?;
        self.client.index_in_background(&source);
        Ok(())
    }
}

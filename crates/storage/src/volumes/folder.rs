//! A folder that shows each of its sets as a file.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_format::error::{Error, Result, if_present};
use lzofs_threads::sync::Mutex;
use rustix::fs::Access;
use rustix::io::Errno;

use super::names::{may_be_split, whole_of, whole_of_first};
use super::object::OpenSet;
use super::set::{Set, look_alike};
use crate::{
    Entry, FileType, Folder, Identity, Location, Object, Profile, Remotes, Space, Status, Upload,
    Version,
};

/// A listing asks about each volume in turn, and must not look for all the others each time.
const MEMBERSHIP_LASTS: Duration = Duration::from_millis(500);

/// The path of the whole file that was last asked about, and the set that it stands for.
type Latest = Option<(PathBuf, Instant, Option<Arc<Set>>)>;

pub struct Joined {
    inner: Arc<dyn Folder>,
    /// A first volume that stands for its set, since a real file has the set's name.
    alias: Option<OsString>,
    latest: Arc<Mutex<Latest>>,
}

impl Joined {
    /// The place of a file, which need not exist, with sets joined. A first volume leads to its set.
    pub fn file(folder: Arc<dyn Folder>, name: OsString) -> Result<(Arc<dyn Folder>, OsString)> {
        let Some(whole) = whole_of_first(&name) else {
            return Ok((Self::over(folder, None), name));
        };
        let set = Set::find(&*folder, whole)?;
        Ok(match set.is_some_and(|set| set.volumes[0].name == name) {
            true if folder.stat(whole)?.is_none() => (Self::over(folder, None), whole.into()),
            is_first => (Self::over(folder, is_first.then(|| name.clone())), name),
        })
    }

    pub fn over(inner: Arc<dyn Folder>, alias: Option<OsString>) -> Arc<dyn Folder> {
        let latest = Arc::default();
        Arc::new(Self {
            inner,
            alias,
            latest,
        })
    }

    /// Asks about a real entry, or else about the set that has its name.
    fn real_or_set<T>(
        &self,
        name: &OsStr,
        of_real: impl FnOnce() -> Result<T>,
        of_set: impl FnOnce(Set) -> Result<T>,
    ) -> Result<T> {
        let alias = self.alias.as_deref().filter(|alias| *alias == name);
        if let Some(whole) = alias.and_then(whole_of) {
            return of_set(Set::find(&*self.inner, whole)?.ok_or(Errno::NOENT)?);
        }
        match of_real() {
            Err(absent @ Error::Absent(_)) if may_be_split(name) => {
                of_set(Set::find(&*self.inner, name)?.ok_or(absent)?)
            }
            answer => answer,
        }
    }

    /// The set named after `whole`, unless a real file of that name has other bytes.
    fn set_behind(&self, whole: &OsStr) -> Result<Option<Arc<Set>>> {
        let Some(set) = Set::find(&*self.inner, whole)?.map(Arc::new) else {
            return Ok(None);
        };
        let is_behind = match self.inner.stat(whole)? {
            None => true,
            // `split` keeps its input.
            Some(real) if real.is_file() => {
                let joined = OpenSet::new(Arc::clone(&self.inner), Arc::clone(&set));
                joined.holes().is_empty() && look_alike(&joined, &*self.inner.open(whole)?)?
            }
            Some(_) => false,
        };
        Ok(is_behind.then_some(set))
    }
}

fn present(set: &Set) -> impl Iterator<Item = &OsStr> {
    let volumes = set.volumes.iter().filter(|volume| volume.status.is_some());
    volumes.map(|volume| &*volume.name)
}

#[deny(
    clippy::missing_trait_methods,
    reason = "a default would hide the inner folder's answer"
)]
impl Folder for Joined {
    fn address(&self) -> &Path {
        self.inner.address()
    }

    fn profile(&self) -> Profile {
        self.inner.profile()
    }

    fn status(&self) -> Result<Status> {
        self.inner.status()
    }

    fn stat(&self, name: &OsStr) -> Result<Option<Status>> {
        if !may_be_split(name) && self.alias.is_none() {
            return self.inner.stat(name);
        }
        let real = || self.inner.stat(name)?.ok_or_else(|| Errno::NOENT.into());
        if_present(self.real_or_set(name, real, |set| Ok(set.status)))
    }

    fn list(&self) -> Result<Vec<Entry>> {
        let mut entries = self.inner.list()?;
        let firsts = entries
            .iter()
            .filter_map(|entry| whole_of_first(&entry.name));
        let mut wholes: BTreeSet<Box<OsStr>> = firsts.map(Box::from).collect();
        for entry in &entries {
            wholes.remove(&entry.name);
        }
        for name in wholes {
            if if_present(Set::find(&*self.inner, &name))?
                .flatten()
                .is_some()
            {
                let file_type = FileType::RegularFile;
                entries.push(Entry { name, file_type });
            }
        }
        Ok(entries)
    }

    fn unlisted(&self) -> Result<Vec<crate::Unlisted>> {
        self.inner.unlisted()
    }

    fn expect_walk(&self, folders: &[&OsStr]) -> Result<()> {
        self.inner.expect_walk(folders)
    }

    fn forget_names(&self) -> Result<()> {
        self.inner.forget_names()
    }

    fn is_volume(&self, name: &OsStr) -> Result<bool> {
        let Some(whole) = whole_of(name) else {
            return Ok(false);
        };
        let path = self.address().join(whole);
        let latest = self.latest.lock().clone();
        let set = match latest {
            Some((of, at, set)) if of == path && at.elapsed() < MEMBERSHIP_LASTS => set,
            _ => {
                let set = self.set_behind(whole)?;
                *self.latest.lock() = Some((path, Instant::now(), set.clone()));
                set
            }
        };
        Ok(set.is_some_and(|set| set.holds(name)))
    }

    fn version_of_names(&self) -> Option<Version> {
        self.inner.version_of_names()
    }

    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>> {
        let is_same = path.as_os_str().is_empty() || path == ".";
        Ok(Arc::new(Self {
            inner: self.inner.folder(path)?,
            alias: self.alias.clone().filter(|_| is_same),
            latest: Arc::clone(&self.latest),
        }))
    }

    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>> {
        self.real_or_set(
            name,
            || self.inner.open(name),
            |set| Ok(Arc::new(OpenSet::new(Arc::clone(&self.inner), set.into()))),
        )
    }

    /// A set has none, since its reader has to look for each volume.
    fn receipt(&self, name: &OsStr) -> Result<Option<String>> {
        let real = || match may_be_split(name) && self.inner.stat(name)?.is_none() {
            true => Err(Errno::NOENT.into()),
            false => self.inner.receipt(name),
        };
        Ok(if_present(self.real_or_set(name, real, |_| Ok(None)))?.flatten())
    }

    fn assume(&self, name: &OsStr, receipt: Option<&str>) -> Result<()> {
        self.inner.assume(name, receipt)
    }

    fn put(&self, name: &OsStr, like: Option<&Status>) -> Result<Box<dyn Upload>> {
        self.inner.put(name, like)
    }

    fn remove(&self, name: &OsStr) -> Result<()> {
        self.inner.remove(name)
    }

    fn read_link(&self, name: &OsStr, identity: Identity) -> Result<Vec<u8>> {
        self.inner.read_link(name, identity)
    }

    /// A set has the ACL that all its volumes have, and is refused if they differ.
    fn acl(&self, name: &OsStr) -> Result<Option<(Vec<u8>, Status)>> {
        let of_set = |set: Set| {
            let acl = |name| Ok(self.inner.acl(name)?.map(|acl| acl.0));
            let mut acls = present(&set).map(acl).collect::<Result<BTreeSet<_>>>()?;
            match (acls.pop_first(), acls.is_empty()) {
                (acl, true) => Ok(acl.flatten().map(|acl| (acl, set.status))),
                _ => Err(Errno::ACCESS.into()),
            }
        };
        let real = || match may_be_split(name) && self.inner.stat(name)?.is_none() {
            true => Err(Errno::NOENT.into()),
            false => self.inner.acl(name),
        };
        self.real_or_set(name, real, of_set)
    }

    fn check_access(&self, name: &OsStr, wanted: Access) -> Result<()> {
        let check = |name: &OsStr| self.inner.check_access(name, wanted);
        self.real_or_set(
            name,
            || check(name),
            |set| present(&set).try_for_each(check),
        )
    }

    fn space(&self) -> Result<Space> {
        self.inner.space()
    }
}

/// Drops each later volume of a set whose first is given too, as by the shell's `a.lzo.a?`.
pub fn without_later_volumes<'a>(files: &'a [Location], remotes: &Remotes) -> Vec<&'a Location> {
    let later_volumes = |file: &Location| {
        let path = file.name();
        let whole = whole_of_first(path.file_name()?)?;
        // A failure is reported when the file is opened.
        let set = Set::find(&*file.parent(remotes).ok()?.0, whole).ok()??;
        let later = set.volumes[1..]
            .iter()
            .map(|volume| path.with_file_name(&volume.name));
        (set.volumes[0].name == path.file_name()?).then(|| later.collect::<Vec<_>>())
    };
    let later: BTreeSet<_> = files.iter().filter_map(later_volumes).flatten().collect();
    files
        .iter()
        .filter(|file| !later.contains(&file.name()))
        .collect()
}

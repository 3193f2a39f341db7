//! A folder that shows each of its sets as a file.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use lzofs_format::error::{Error, Result, if_present};
use lzofs_threads::sync::Mutex;
use rustix::fs::Access;
use rustix::io::Errno;

use super::looks::{Answers, Looks, look_alike};
use super::names::{Series, VolumeName, stem};
use super::object::OpenSet;
use super::set::Set;
use super::survey::Survey;
use crate::{
    Entry, FileType, Folder, Identity, Location, Object, Profile, Remotes, Space, Status, Upload,
    Version,
};

/// A listing asks about each volume in turn, and must not look for all the others each time.
const MEMBERSHIP_LASTS: Duration = Duration::from_millis(500);
const MAX_HEADLESS: usize = 4096;

/// What a table does with the volumes that are named after one file.
#[derive(Default)]
struct Membership {
    /// Their bytes are there under another name, or are of no use without the first's.
    hidden: HashSet<OsString>,
    /// Of each set, its first volume that is there.
    leaders: Vec<OsString>,
    /// A set has lost its start, and a real file has the name under which that would show.
    unseen_loss: Option<Error>,
}

/// The path of the whole file that was last asked about, through a volume of which series, and when.
type Latest = (PathBuf, Series, Instant, Arc<Membership>);

/// What a folder and all below it have learned.
#[derive(Default)]
struct Memory {
    answers: Answers,
    /// By the path of the whole, volumes of sets whose first is missing. Probing cannot find those.
    headless: Mutex<HashMap<PathBuf, Vec<OsString>>>,
    latest: Mutex<Option<Latest>>,
}

pub struct Joined {
    inner: Arc<dyn Folder>,
    /// A first volume that stands for its set, since the set has no name to itself.
    alias: Option<OsString>,
    memory: Arc<Memory>,
}

impl Joined {
    /// The place of a file, which need not exist, with sets joined. A first volume leads to its set.
    pub fn file(folder: Arc<dyn Folder>, name: OsString) -> Result<(Arc<dyn Folder>, OsString)> {
        let mut joined = Self::new(folder);
        if may_be_split(&name) && !joined.profile().is_metered {
            // Whoever opens the file hears of any failure.
            let _ = joined.find_headless(&name);
        }
        let Some(own) = Survey::around(joined.looks(), &name)?.set_from(&name)? else {
            return Ok((Arc::new(joined), name));
        };
        if let Some(VolumeName { whole, .. }) = VolumeName::parse(&name)
            && joined.inner.stat(&whole)?.is_none()
            && (joined.set_named(&whole)?).is_some_and(|set| set.status == own.status)
        {
            return Ok((Arc::new(joined), whole));
        }
        let is_more_than_its_first = own.volumes.len() + own.leftovers.len() > 1;
        joined.alias = is_more_than_its_first.then(|| name.clone());
        Ok((Arc::new(joined), name))
    }

    pub fn new(inner: Arc<dyn Folder>) -> Self {
        Self {
            inner,
            alias: None,
            memory: Arc::default(),
        }
    }

    fn looks(&self) -> Looks<'_> {
        Looks {
            folder: &*self.inner,
            answers: &self.memory.answers,
        }
    }

    /// Asks about a real entry, or else about the set that has its name.
    fn real_or_set<T>(
        &self,
        name: &OsStr,
        of_real: impl FnOnce() -> Result<T>,
        of_set: impl FnOnce(Set) -> Result<T>,
    ) -> Result<T> {
        if self.alias.as_deref() == Some(name) {
            let set = Survey::around(self.looks(), name)?.set_from(name)?;
            return of_set(set.ok_or(Errno::NOENT)?);
        }
        match of_real() {
            Err(absent @ Error::Absent(_)) if may_be_split(name) => {
                of_set(self.set_named(name)?.ok_or(absent)?)
            }
            answer => answer,
        }
    }

    /// The sets that claim the name `whole`. `hint` may be one of their volumes.
    fn claims(&self, whole: &OsStr, hint: Option<&OsStr>) -> Result<Vec<Set>> {
        let path = self.address().join(whole);
        let mut hints = (self.memory.headless.lock().get(&path).cloned()).unwrap_or_default();
        hints.extend(hint.map(OsString::from));
        Survey::of(self.looks(), whole)?.sets(whole, hints)
    }

    fn set_named(&self, whole: &OsStr) -> Result<Option<Set>> {
        self.shown(whole, self.claims(whole, None)?)
    }

    /// What is shown under a name that no real entry has. The volumes of `disk.img`, which `split`
    /// has kept, do not make a second file `disk.img.lzo`.
    fn shown(&self, whole: &OsStr, claims: Vec<Set>) -> Result<Option<Set>> {
        let mut sets = Vec::new();
        for set in claims {
            if !self.is_copy_of_stem(&set, whole)? {
                sets.push(set);
            }
        }
        Ok(Set::sole(sets))
    }

    fn is_copy_of_stem(&self, set: &Set, whole: &OsStr) -> Result<bool> {
        let is_named_lzo =
            (set.volumes[0].name.as_encoded_bytes()).starts_with(whole.as_encoded_bytes());
        match stem(whole).filter(|_| !is_named_lzo) {
            Some(stem) => self.is_copy_of(set, stem),
            None => Ok(false),
        }
    }

    fn is_copy_of(&self, set: &Set, real: &OsStr) -> Result<bool> {
        let joined = OpenSet::new(Arc::clone(&self.inner), set.clone().into());
        let is_as_long = |real: Status| real.is_file() && real.size() == set.status.size();
        Ok(self.inner.stat(real)?.is_some_and(is_as_long)
            && joined.holes().is_empty()
            && look_alike(&joined, &*self.inner.open(real)?)?)
    }

    /// The names of the sets among `entries` that `is_wanted`, and that no entry has.
    fn sets_among(
        &self,
        entries: &[Entry],
        is_wanted: impl Fn(&OsStr) -> bool,
    ) -> Result<Vec<OsString>> {
        let mut suggested = BTreeMap::<_, Vec<OsString>>::new();
        for entry in entries {
            let parsed = VolumeName::parse(&entry.name).filter(VolumeName::may_start_a_set);
            if let Some(parsed) = parsed.filter(|it| is_wanted(&it.whole)) {
                let volumes = suggested.entry(parsed.whole).or_default();
                volumes.push(entry.name.clone().into());
            }
        }
        for entry in entries {
            suggested.remove(&*entry.name);
        }
        if suggested.is_empty() {
            return Ok(Vec::new());
        }
        let names = entries.iter().map(|entry| entry.name.clone().into());
        let (survey, mut wholes) = (Survey::among(self.looks(), names.collect()), Vec::new());
        for (whole, volumes) in suggested {
            let sets = if_present(survey.sets_of(&whole, volumes))?.unwrap_or_default();
            self.note_headless(&whole, &sets);
            if crate::is_valid_name(whole.as_encoded_bytes()) && self.shown(&whole, sets)?.is_some()
            {
                wholes.push(whole);
            }
        }
        Ok(wholes)
    }

    fn find_headless(&self, whole: &OsStr) -> Result<()> {
        if self.inner.stat(whole)?.is_none() {
            self.sets_among(&self.inner.list()?, |name| name == whole)?;
        }
        Ok(())
    }

    fn note_headless(&self, whole: &OsStr, sets: &[Set]) {
        let headless = sets.iter().filter(|set| set.volumes[0].status.is_none());
        let hints = Vec::from_iter(headless.filter_map(|set| Some(set.present().next()?.into())));
        if !hints.is_empty() {
            let mut known = self.memory.headless.lock();
            if known.len() == MAX_HEADLESS {
                known.clear();
            }
            known.insert(self.address().join(whole), hints);
        }
    }

    fn membership(&self, name: &OsStr, parsed: &VolumeName) -> Result<Arc<Membership>> {
        let (whole, path) = (&*parsed.whole, self.address().join(&parsed.whole));
        if let Some((of, series, at, known)) = &*self.memory.latest.lock()
            && (of, series) == (&path, &parsed.series)
            && at.elapsed() < MEMBERSHIP_LASTS
        {
            return Ok(Arc::clone(known));
        }
        let (sets, mut found) = (self.claims(whole, Some(name))?, Membership::default());
        self.note_headless(whole, &sets);
        for set in &sets {
            // `split` keeps its input.
            let is_shown = self.inner.stat(whole)?.is_none() || self.is_copy_of(set, whole)?;
            let hidden = set.present().skip(usize::from(!is_shown));
            found.hidden.extend(hidden.map(OsString::from));
            found
                .leaders
                .extend(set.present().next().map(OsString::from));
            if let Some(hole) = set.hole(0).filter(|_| !is_shown) {
                found.unseen_loss = Some(Error::failed(format_args!(
                    "{}, so the rest of its set cannot be read; remove or exclude that",
                    hole.cause
                )));
            }
        }
        let found = Arc::new(found);
        let latest = (
            path,
            parsed.series.clone(),
            Instant::now(),
            Arc::clone(&found),
        );
        *self.memory.latest.lock() = Some(latest);
        Ok(found)
    }
}

fn may_be_split(name: &OsStr) -> bool {
    stem(name).is_some()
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
        let sets = self.sets_among(&entries, |_| true)?;
        entries.extend(sets.into_iter().map(|name| Entry {
            name: name.into(),
            file_type: FileType::RegularFile,
        }));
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

    fn names_starting(&self, prefix: &OsStr) -> Result<Option<Vec<OsString>>> {
        self.inner.names_starting(prefix)
    }

    fn is_volume(&self, name: &OsStr) -> Result<bool> {
        let Some(parsed) = VolumeName::parse(name) else {
            return Ok(false);
        };
        let (survey, series) = (Survey::by_probing(self.looks()), &parsed.series);
        if !(series.is_named_lzo || survey.has(series, 0)? || survey.has(series, 1)?) {
            return Ok(false);
        }
        let known = self.membership(name, &parsed)?;
        if known.leaders.iter().any(|leader| leader == name) {
            return (known.unseen_loss.clone()).map_or(Ok(known.hidden.contains(name)), Err);
        }
        // What goes on counting after a set has ended is left over from another.
        let is_alike =
            |leader: &OsString| VolumeName::parse(leader).is_some_and(|it| it.series == *series);
        Ok(known.hidden.contains(name)
            || known.leaders.iter().any(is_alike)
                && survey.is_counter(&parsed)?
                && !survey.stands_alone(name)?)
    }

    fn version_of_names(&self) -> Option<Version> {
        self.inner.version_of_names()
    }

    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>> {
        let is_same = path.as_os_str().is_empty() || path == ".";
        Ok(Arc::new(Self {
            inner: self.inner.folder(path)?,
            alias: self.alias.clone().filter(|_| is_same),
            memory: Arc::clone(&self.memory),
        }))
    }

    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>> {
        self.real_or_set(
            name,
            || self.inner.open(name),
            |set| {
                set.check_uncontested()?;
                Ok(Arc::new(OpenSet::new(Arc::clone(&self.inner), set.into())))
            },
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
            let mut acls = set.present().map(acl).collect::<Result<BTreeSet<_>>>()?;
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
            |set| set.present().try_for_each(check),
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
        let name = path
            .file_name()
            .filter(|name| Series::of_first(name).is_some())?;
        // A failure is reported when the file is opened.
        let folder = Joined::new(file.parent(remotes).ok()?.0);
        let survey = Survey::around(folder.looks(), name).ok()?;
        let set = survey.set_from(name).ok()??;
        let leftovers = set.leftovers.iter();
        let leftovers = leftovers.filter(|it| matches!(survey.stands_alone(&it.name), Ok(false)));
        let later = set.volumes[1..].iter().chain(leftovers);
        Some(Vec::from_iter(
            later.map(|it| path.with_file_name(&it.name)),
        ))
    };
    if let [only] = files {
        return vec![only];
    }
    let later: BTreeSet<_> = files.iter().filter_map(later_volumes).flatten().collect();
    files
        .iter()
        .filter(|file| !later.contains(&file.name()))
        .collect()
}

//! What the source, the record and the destination hold before anything is done.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_core::warn_about;
use lzofs_format::error::{self, if_present};
use lzofs_storage::local::Links;
use lzofs_storage::{Location, shown};
use lzofs_table::{DataFile, Outages, Reason, SourceFiles, Wanted, find_files, managed};
use lzofs_threads::map_in_parallel;

use crate::places::{Places, canonical};
use crate::record::{self, Entry, Finished, Record, Settings};
use crate::{Error, Job, Result, about, refusal};

/// A data file, with its path below the source's root.
pub struct SourceFile {
    pub name: PathBuf,
    pub file: DataFile,
}

impl SourceFile {
    pub fn version(&self) -> String {
        self.file.status.version.portable_tag(self.file.profile)
    }
}

pub struct OutputFolder {
    pub record: Record,
    pub sources: Vec<SourceFile>,
    /// The names that it holds, with their sizes.
    pub present: HashMap<OsString, u64>,
}

impl OutputFolder {
    fn new(record: Record) -> Self {
        Self {
            record,
            sources: Vec::new(),
            present: HashMap::new(),
        }
    }

    pub fn path(&self) -> &Path {
        &self.record.folder.0
    }

    pub fn entries_by_source(&self) -> HashMap<&Path, &Entry> {
        let entries = self.record.outputs.iter();
        entries.map(|entry| (&*entry.source.0, entry)).collect()
    }

    pub fn size_of(&self, entry: &Entry) -> Option<u64> {
        self.present.get(entry.name.0.as_os_str()).copied()
    }

    /// The output of this very version of a source, if the record vouches for it and it is there.
    pub fn current<'a>(&self, entry: &'a Entry, source: &SourceFile) -> Option<&'a Finished> {
        let finished = entry.finished.as_ref().filter(|_| !entry.is_claimed)?;
        (finished.source_version == source.version() && self.size_of(entry) == Some(finished.size))
            .then_some(finished)
    }
}

pub struct Survey {
    pub places: Places,
    pub folders: Vec<OutputFolder>,
    /// Of earlier runs, with the columns of them all.
    pub recorded: Option<Settings>,
    pub failures: Vec<Error>,
    pub outages: Outages,
    /// Whether other runs may be at work on other folders of the destination.
    pub is_partial: bool,
    /// Not so for some of its folders, a glob or one file.
    pub is_whole_table: bool,
}

impl Survey {
    pub fn take(client: &Arc<Client>, job: &Job) -> Result<Self> {
        let (sources, outages) = ([source_of(job)?], Outages::default());
        let mut all = find_files(
            client,
            &sources,
            Wanted::Table,
            &job.selection,
            Some(&outages),
        );
        let mut found = all.remove(0);
        let (mut files, mut failures) = (Vec::new(), Vec::new());
        let mut failed_places = HashSet::new();
        for file in std::mem::take(&mut found.files) {
            match file {
                Ok(file) => files.push(file),
                Err((path, cause)) => {
                    failures.push(about(&path)(cause));
                    failed_places.insert(path);
                }
            }
        }
        if let Some(kind) = managed::kind_of(client, &found, &files) {
            let cause = format!(
                "it is a table of {kind}, whose files alone do not say which rows it has; rewrite it with its own engine"
            );
            return Err(refusal(&sources[0].name(), cause));
        } else if files.is_empty() {
            let none = || refusal(&sources[0].name(), "found no data files");
            return Err(failures.into_iter().next().unwrap_or_else(none));
        }
        let places = Places::new(client, job, &found)?;
        let mut folders = BTreeMap::new();
        for file in files {
            let mut path = places.destination.partition.clone();
            path.extend(&found.folder_without_writes(&file));
            let new = OutputFolder::new(Record::new(&path));
            let name = places.source.partition.join(&file.below_source);
            (folders.entry(path).or_insert(new).sources).push(SourceFile { name, file });
        }
        let is_partial =
            !job.selection.includes.is_empty() || places.destination.partition != Path::new("");
        // Types that are inferred must agree with those in every other folder.
        let reads_all = !is_partial || job.rows.infers_types();
        let recorded = read_records(&places, &mut folders, reads_all, !is_partial)?;
        let mut survey = Self {
            folders: folders.into_values().collect(),
            places,
            recorded,
            failures,
            outages,
            is_partial,
            is_whole_table: !is_partial && found.is_whole_folder(),
        };
        survey.check_source()?;
        survey.list_outputs()?;
        survey.check_one_output_each()?;
        survey.judge_outputs_without_source(&found, &failed_places, job);
        Ok(survey)
    }

    /// Two tables may have files of the same names, and one must not replace the other's outputs.
    fn check_source(&self) -> Result<()> {
        match &self.recorded {
            Some(Settings { source, .. })
                if source.0 != canonical(&self.places.source.location) =>
            {
                let cause = format!("it is the record of another source, {}", shown(&source.0));
                Err(refusal(&self.places.record.name(), cause))
            }
            _ => Ok(()),
        }
    }

    /// A run on one partition alone may have put its outputs where this run would not.
    fn check_one_output_each(&self) -> Result<()> {
        let mut homes = HashMap::new();
        for folder in &self.folders {
            homes.extend(folder.sources.iter().map(|one| (&one.name, folder.path())));
        }
        for folder in &self.folders {
            let is_misplaced = |entry: &&Entry| {
                let home = homes.get(&entry.source.0);
                home.is_some_and(|home| *home != folder.path()) && folder.size_of(entry).is_some()
            };
            if let Some(entry) = folder.record.outputs.iter().find(is_misplaced) {
                let cause = "this run puts the same source in another folder, so its rows would \
                             count twice; delete this output, or use another destination";
                let output = folder.path().join(&entry.name.0);
                return Err(refusal(&self.places.output_path(&output), cause));
            }
        }
        Ok(())
    }

    fn list_outputs(&mut self) -> Result<()> {
        let places = &self.places;
        let tops = self
            .folders
            .iter()
            .filter_map(|folder| folder.path().iter().next());
        let mut tops = Vec::from_iter(tops);
        tops.dedup();
        // The listings themselves meet any failure again.
        if let Ok(Some(root)) = places.folder(&places.destination.location) {
            let _ = root.expect_walk(&tops);
        }
        let list = |path: &Path| -> error::Result<_> {
            let mut present = HashMap::new();
            if let Some(folder) = places.folder(&places.destination.location.join(path))? {
                for entry in if_present(folder.list())?.unwrap_or_default() {
                    let size = folder.stat(&entry.name)?.map(|status| status.size());
                    present.extend(size.map(|size| (entry.name.into(), size)));
                }
            }
            Ok(present)
        };
        let listings = map_in_parallel(&self.folders, places.threads, |folder| {
            let listed = self.outages.at(&places.output_path(folder.path()));
            (listed.attempt(|| list(folder.path())))
                .map_err(about(&places.output_path(folder.path())))
        });
        for (folder, present) in self.folders.iter_mut().zip(listings) {
            folder.present = present?;
        }
        Ok(())
    }

    /// An output is never deleted, so one whose rows the table no longer has must be pointed out.
    fn judge_outputs_without_source(
        &mut self,
        found: &SourceFiles<'_>,
        failed_places: &HashSet<PathBuf>,
        job: &Job,
    ) {
        let left_out: HashMap<&Path, Reason> = (found.left_out.iter())
            .map(|(path, reason)| (&**path, *reason))
            .collect();
        let (places, mut gone) = (&self.places, Vec::new());
        for folder in &self.folders {
            let live: HashSet<&Path> = folder.sources.iter().map(|one| &*one.name).collect();
            let writes = managed::LiveWrites::among(live.iter().copied());
            let is_stale = |entry: &&Entry| {
                !live.contains(&*entry.source.0) && folder.size_of(entry).is_some()
            };
            for Entry { name, source, .. } in folder.record.outputs.iter().filter(is_stale) {
                let Ok(below) = source.0.strip_prefix(&places.source.partition) else {
                    continue;
                };
                let (path, output) = (found.folder.join(below).name(), folder.path().join(&name.0));
                let reason = match path.ancestors().find_map(|place| left_out.get(place)) {
                    _ if path.ancestors().any(|place| failed_places.contains(place)) => continue,
                    Some(Reason::Excluded) if !job.selection.includes.is_empty() => continue,
                    Some(reason) => *reason,
                    None if writes.replace(&source.0) => Reason::Replaced,
                    // A glob or a single file leaves other files alone, though they are there.
                    None if !found.is_whole_folder() && is_there(places, &source.0) => continue,
                    None => {
                        gone.push(places.output_path(&output));
                        continue;
                    }
                };
                let cause = format!(
                    "its source {} is no longer part of the table ({}), so its rows would count twice or \
                     wrongly; delete this output",
                    shown(&path),
                    reason.text()
                );
                self.failures
                    .push(refusal(&places.output_path(&output), cause));
            }
        }
        if let Some(example) = gone.first() {
            let (count, example) = (gone.len(), shown(example));
            let warning = format!("outputs whose sources are gone: {count}, such as {example}");
            warn_about(&job.destination.name(), &[warning]);
        }
    }
}

fn source_of(job: &Job) -> Result<Location> {
    let in_ddl = job.rows.ddl.as_ref().and_then(|ddl| ddl.location.as_ref());
    match (&job.source, in_ddl) {
        (Some(source), _) => Ok(source.clone()),
        (None, Some(text)) => Location::parse(text.as_ref()).map_err(about(text.as_ref())),
        (None, None) => Err(Error::Options(
            "give a source, or a DDL with a LOCATION".into(),
        )),
    }
}

fn is_there(places: &Places, source: &Path) -> bool {
    let found = places
        .source
        .location
        .join(source)
        .find(&places.remotes, Links::ToFiles);
    !matches!(found, Err(error::Error::Absent(_)))
}

/// Gives `folders` their records. With `adds_folders`, those that only the record has join them.
fn read_records(
    places: &Places,
    folders: &mut BTreeMap<PathBuf, OutputFolder>,
    reads_all: bool,
    adds_folders: bool,
) -> Result<Option<Settings>> {
    let path = places.record.name();
    let Some(records) = places.folder(&places.record).map_err(about(&path))? else {
        return Ok(None);
    };
    let entries = if_present(records.list()).map_err(about(&path))?;
    let own: HashSet<OsString> = folders.keys().map(|path| record::file_name(path)).collect();
    let names = entries.iter().flatten().map(|entry| &*entry.name);
    // Any one record tells the options.
    let names: Vec<&OsStr> = (names.filter(|name| record::is_file_name(name)).enumerate())
        .filter(|&(at, name)| reads_all || at == 0 || own.contains(name))
        .map(|(_, name)| name)
        .collect();
    let read = |name: &&OsStr| Record::read(&*records, name).map_err(about(&path.join(name)));
    let mut all: Option<Settings> = None;
    for record in map_in_parallel(&names, places.threads, read) {
        let record = record?;
        let settings = all.get_or_insert_with(|| record.settings.clone());
        crate::columns::join_settings(settings, &record.settings).map_err(|cause| {
            let name = record::file_name(&record.folder.0);
            refusal(
                &path.join(name),
                format!("it disagrees with another folder's record: {cause}"),
            )
        })?;
        match folders.get_mut(&record.folder.0) {
            Some(folder) => folder.record = record,
            None if adds_folders => {
                drop(folders.insert(record.folder.0.clone(), OutputFolder::new(record)))
            }
            None => {}
        }
    }
    Ok(all)
}

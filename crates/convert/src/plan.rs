//! What is left to do, and which name each output gets.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_core::{compression, warn_about};
use lzofs_format::error::{Error, Result};
use lzofs_rows::StoredText;
use lzofs_storage::shown;
use lzofs_table::{Contents, Format, partitions};
use lzofs_threads::map_in_parallel;

use crate::columns::{Columns, join_settings};
use crate::places::canonical;
use crate::record::{Entry, Method, Name, Settings};
use crate::report::{Planned, Report};
use crate::survey::{OutputFolder, SourceFile, Survey};
use crate::{Job, Target, about, refusal};

pub const FOREIGN: &str =
    "a file of this name is there, and lzofs did not write it as it is; move it away";

/// One output to make. The numbers are places in the survey's folders, and in that folder's lists.
pub struct Task {
    pub folder: usize,
    pub source: usize,
    pub entry: usize,
}

pub struct Plan {
    pub survey: Survey,
    pub target: Target,
    pub settings: Settings,
    /// If there is text to turn into Parquet.
    pub columns: Option<Columns>,
    /// In the order of their folders.
    pub tasks: Vec<Task>,
    /// Of what earlier runs have done.
    pub report: Report,
}

impl Plan {
    pub fn make(
        client: &Arc<Client>,
        job: &Job,
        target: Target,
        mut survey: Survey,
    ) -> crate::Result<Self> {
        let mut options = BTreeMap::from([("to".to_owned(), target.name().to_owned())]);
        if target == Target::Parquet {
            options.extend(job.rows.settings()?);
        }
        let given = Settings {
            source: Name(canonical(&survey.places.source.location)),
            options,
            columns: Vec::new(),
        };
        let mut plan = Self {
            settings: survey.recorded.take().unwrap_or_else(|| given.clone()),
            report: Report {
                failures: std::mem::take(&mut survey.failures),
                ..Report::default()
            },
            survey,
            target,
            columns: None,
            tasks: Vec::new(),
        };
        plan.agree_with_record(&given)?;
        plan.find_tasks(client);
        if target == Target::Parquet {
            plan.settle_columns(client, job, given)?;
        }
        Ok(plan)
    }

    fn agree_with_record(&mut self, given: &Settings) -> crate::Result<()> {
        join_settings(&mut self.settings, given).map_err(|cause| {
            let cause = format!(
                "in this record of earlier runs, {cause}; use their options, or another destination"
            );
            refusal(&self.survey.places.record.name(), cause)
        })
    }

    fn find_tasks(&mut self, client: &Client) {
        let Survey {
            folders,
            places,
            outages,
            ..
        } = &mut self.survey;
        let mut to_do = Vec::new();
        for (at, folder) in folders.iter().enumerate() {
            let entries = folder.entries_by_source();
            for (number, source) in folder.sources.iter().enumerate() {
                let entry = entries.get(&*source.name);
                match entry.and_then(|entry| folder.current(entry, source)) {
                    Some(output) => self.report.count(source.file.status.size(), output),
                    None => to_do.push((at, number)),
                }
            }
        }
        let looks = map_in_parallel(&to_do, places.threads, |&(at, number)| {
            let file = &folders[at].sources[number].file;
            outages
                .at(&file.location.name())
                .attempt(|| Contents::of(client, file))
        });
        let mut to_do = to_do.into_iter().zip(looks).peekable();
        for (at, folder) in folders.iter_mut().enumerate() {
            let mut names = Names::of(folder);
            while let Some(((_, source), contents)) = to_do.next_if(|next| next.0.0 == at) {
                let path = folder.sources[source].file.location.name();
                let entry = contents
                    .and_then(|contents| names.entry_for(folder, source, contents, self.target));
                match entry {
                    Ok(entry) if is_foreign(folder, &folder.record.outputs[entry]) => {
                        let output = folder.path().join(&folder.record.outputs[entry].name.0);
                        self.report
                            .failures
                            .push(refusal(&places.output_path(&output), FOREIGN));
                    }
                    Ok(entry) => self.tasks.push(Task {
                        folder: at,
                        source,
                        entry,
                    }),
                    Err(cause) => self.report.failures.push(about(&path)(cause)),
                }
            }
        }
    }

    fn settle_columns(
        &mut self,
        client: &Arc<Client>,
        job: &Job,
        given: Settings,
    ) -> crate::Result<()> {
        let (mut inputs, mut in_folders) = (Vec::new(), HashSet::new());
        for task in &self.tasks {
            let folder = &self.survey.folders[task.folder];
            if folder.record.outputs[task.entry].method == Method::Text {
                inputs.push(StoredText::of_file(
                    client,
                    &folder.sources[task.source].file,
                ));
                in_folders.extend(
                    partitions::in_folders(folder.path())
                        .into_iter()
                        .map(|pair| pair.0),
                );
            }
        }
        if inputs.is_empty() && job.rows.infers_types() {
            return Ok(());
        }
        let (before, threads) = (self.settings.columns.clone(), client.settings.threads);
        let columns = Columns::settle(&job.rows, &inputs, &in_folders, &before, threads)?;
        let described = columns.described();
        // Hive's text has its fields by position, so a column can only be added at the end.
        if !inputs.is_empty() && !described.starts_with(&before) {
            let names = Vec::from_iter(before.iter().map(|(name, kind)| format!("{name} {kind}")));
            let cause = format!(
                "this record of earlier runs has the columns {names:?}, which must come first"
            );
            return Err(refusal(&self.survey.places.record.name(), cause));
        }
        self.agree_with_record(&Settings {
            columns: described,
            ..given
        })?;
        if inputs.is_empty() {
            self.settings.columns = before;
            return Ok(());
        } else if !before.is_empty() && self.settings.columns.len() > before.len() {
            let warning = "new outputs have more columns than earlier ones, so readers must merge the files' schemas";
            warn_about(&job.destination.name(), &[warning.to_owned()]);
        }
        self.columns = Some(columns);
        Ok(())
    }

    pub fn preview(mut self, job: &Job) -> crate::Result<Report> {
        let places = &self.survey.places;
        let planned = self.tasks.iter().map(|task| {
            let folder = &self.survey.folders[task.folder];
            let (file, entry) = (
                &folder.sources[task.source].file,
                &folder.record.outputs[task.entry],
            );
            Planned {
                source: file.location.name(),
                output: places.output_path(&folder.path().join(&entry.name.0)),
                size: file.status.size(),
            }
        });
        self.report.planned = planned.collect();
        let table = places.source.location.name();
        let name = table
            .file_name()
            .unwrap_or("converted".as_ref())
            .to_string_lossy();
        let ddl = |columns: &Columns| job.rows.create_table(&name, columns.table.schema());
        self.report.ddl = self.columns.as_ref().map(ddl).transpose()?.flatten();
        Ok(self.report)
    }
}

/// As far as its size tells. One of the recorded size is read before it is replaced.
fn is_foreign(folder: &OutputFolder, entry: &Entry) -> bool {
    let recorded = entry.finished.as_ref().map(|output| output.size);
    !entry.is_claimed
        && folder
            .size_of(entry)
            .is_some_and(|size| recorded != Some(size))
}

/// Which entry of a folder's record each source has, and the names that are given away.
struct Names {
    entries: HashMap<Name, usize>,
    /// In lower case, since some filesystems know no other.
    taken: HashSet<OsString>,
    /// The outputs whose sources are gone, by those sources' paths with no codec's suffix.
    orphans: HashMap<PathBuf, Name>,
}

fn plain_path(source: &Path) -> PathBuf {
    let name = compression::plain_name(source.file_name().unwrap_or_default().as_bytes());
    source.with_file_name(OsString::from_vec(name))
}

impl Names {
    fn of(folder: &OutputFolder) -> Self {
        let outputs = folder.record.outputs.iter();
        let live: HashSet<&Path> = folder.sources.iter().map(|one| &*one.name).collect();
        Self {
            orphans: (outputs.clone())
                .filter(|entry| !live.contains(&*entry.source.0) && folder.size_of(entry).is_some())
                .map(|entry| (plain_path(&entry.source.0), entry.name.clone()))
                .collect(),
            taken: outputs
                .clone()
                .map(|entry| entry.name.0.as_os_str().to_ascii_lowercase())
                .collect(),
            entries: outputs
                .enumerate()
                .map(|(at, entry)| (entry.source.clone(), at))
                .collect(),
        }
    }

    /// What looks like an output of the same rows: one from before the source was compressed, as
    /// logrotate does, or one in another format whose record is lost.
    fn twin_of(
        &self,
        folder: &OutputFolder,
        source: &Path,
        format: Format,
        target: Target,
    ) -> Option<PathBuf> {
        let first_name = |target| output_names(source, format, target).next();
        let is_unrecorded = |name: &OsString| {
            folder.present.contains_key(name) && !self.taken.contains(&name.to_ascii_lowercase())
        };
        let in_other_format = (Target::ALL.into_iter().filter_map(first_name))
            .find(|name| is_unrecorded(name) && Some(name) != first_name(target).as_ref());
        let orphan = self.orphans.get(&plain_path(source));
        (orphan.map(|name| name.0.clone())).or(in_other_format.map(PathBuf::from))
    }

    /// Finds or adds it. A source keeps its output's name from run to run.
    fn entry_for(
        &mut self,
        folder: &mut OutputFolder,
        source: usize,
        contents: Contents,
        target: Target,
    ) -> Result<usize> {
        let SourceFile { name: source, file } = &folder.sources[source];
        let method = method_for(contents)?;
        if method == Method::Copy && contents.needs_lzo() {
            let warning = "it is copied as it is, and its copy needs an LZO decoder too";
            warn_about(&file.location.name(), &[warning.to_owned()]);
        }
        if let Some(&at) = self.entries.get(&Name(source.clone())) {
            let was_text = folder.record.outputs[at].method == Method::Text;
            if was_text != (method == Method::Text) {
                return Err(Error::failed(
                    "it has another format than when it was converted; give it another name",
                ));
            }
            folder.record.outputs[at].method = method;
            return Ok(at);
        }
        if let Some(twin) = self.twin_of(folder, source, contents.format, target) {
            return Err(Error::failed(format_args!(
                "the destination's {} may hold the same rows, which would count twice; if it does, \
                 delete it, and else give this file another name",
                shown(&twin)
            )));
        }
        let mut candidates = output_names(source, contents.format, target);
        let name = candidates.find(|name| self.taken.insert(name.to_ascii_lowercase()));
        folder.record.outputs.push(Entry {
            name: Name(name.unwrap_or_default().into()),
            source: Name(source.clone()),
            method,
            is_claimed: false,
            finished: None,
        });
        Ok(folder.record.outputs.len() - 1)
    }
}

fn method_for(contents: Contents) -> Result<Method> {
    match contents.format {
        Format::Text => Ok(Method::Text),
        Format::Parquet if contents.needs_lzo() => Ok(Method::Repack),
        Format::Parquet | Format::Orc | Format::Avro => Ok(Method::Copy),
        Format::SequenceFile | Format::RcFile => Err(Error::failed(format_args!(
            "its format is {}, which takes Spark and the lzofs jar to convert; docs/convert.md has the recipe",
            contents.format.name()
        ))),
    }
}

/// The plain name with the output's suffix, and then the same with `-2`, `-3` and so on before it.
fn output_names(
    source: &Path,
    format: Format,
    target: Target,
) -> impl Iterator<Item = OsString> + use<> {
    let name = source.file_name().unwrap_or_default().as_bytes();
    let (stem, suffix): (Vec<u8>, &str) = match (format, target) {
        (Format::Text, Target::Parquet) => (compression::plain_name(name), ".parquet"),
        (Format::Text, Target::Zstd) => (compression::plain_name(name), ".zst"),
        (Format::Text, Target::Gzip) => (compression::plain_name(name), ".gz"),
        (Format::Parquet, _) => match name.strip_suffix(b".lzo.parquet") {
            Some(stem) => (stem.into(), ".zstd.parquet"),
            None => (
                name.strip_suffix(b".parquet").unwrap_or(name).into(),
                ".parquet",
            ),
        },
        _ => (name.into(), ""),
    };
    (1..).map(move |number| {
        let stem = Path::new(OsStr::from_bytes(&stem));
        // `a-2.csv.zst` still says that it is CSV.
        let extension = stem.extension().filter(|_| number > 1);
        let start = extension.and(stem.file_stem()).unwrap_or(stem.as_os_str());
        let mut name = start.as_bytes().to_vec();
        name.extend(format!("-{number}").bytes().filter(|_| number > 1));
        name.extend(
            extension
                .into_iter()
                .flat_map(|text| [b".", text.as_bytes()].concat()),
        );
        name.extend(suffix.bytes());
        OsString::from_vec(name)
    })
}

//! Carrying out a plan, so that whatever ends the run leaves only whole outputs, and a record to go
//! on from.
//!
//! Before a folder's first output is begun, its record claims the names of all that are to come. The
//! finished ones are written to the record every two seconds, and with the folder's last. So a killed
//! run has lost two seconds of work, and every file that it left has a claim.

use std::ffi::OsStr;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lzofs_core::client::Client;
use lzofs_core::write::Output;
use lzofs_format::error::{self, if_present};
use lzofs_storage::{Folder, is_temporary_name};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{for_each_in_parallel, interrupt};
use sha2::Digest;

use crate::check::is_as_recorded;
use crate::plan::{FOREIGN, Plan, Task};
use crate::record::{self, Amount, Entry, Finished, Method, Record};
use crate::sink::Sink;
use crate::survey::{OutputFolder, SourceFile};
use crate::text::{gzip_checked, recompress, zstd_checked};
use crate::units::{Admission, Workers};
use crate::{Error, Progress, Report, Result, Target, about, refusal, repack, typed};

const SAVE_EVERY: Duration = Duration::from_secs(2);
const SUCCESS: &str = "_SUCCESS";

/// A folder that has work.
struct Busy<'a> {
    before: &'a OutputFolder,
    tasks: &'a [Task],
    /// Once its outputs have been claimed.
    opened: OnceLock<Result<Arc<dyn Folder>>>,
    state: Mutex<State>,
    /// Held while its record is written, so that an older one never lands on a newer.
    saving: Mutex<()>,
}

struct State {
    record: Record,
    is_saved: bool,
    tasks_left: usize,
}

struct Run<'a> {
    client: &'a Arc<Client>,
    plan: &'a Plan,
    records: Arc<dyn Folder>,
    workers: Workers,
    report: Mutex<Report>,
    /// A full disk or a refusal would only meet every other output too.
    is_destination_broken: AtomicBool,
    progress: Progress<'a>,
    total: u64,
}

pub fn run(client: &Arc<Client>, mut plan: Plan, progress: Progress<'_>) -> Result<Report> {
    let mut report = std::mem::take(&mut plan.report);
    if !plan.tasks.is_empty() || !report.failures.is_empty() {
        set_success(&plan, false)?;
    }
    if !plan.tasks.is_empty() {
        let places = &plan.survey.places;
        let records = places.made_folder(&places.record, "".as_ref());
        let sizes = plan
            .tasks
            .iter()
            .map(|task| source_of(&plan, task).file.status.size());
        let run = Run {
            client,
            plan: &plan,
            records: records.map_err(about(&places.record.name()))?,
            workers: Workers::new(client.settings.threads),
            report: Mutex::new(report),
            is_destination_broken: AtomicBool::new(false),
            progress,
            total: sizes.sum(),
        };
        run.all_tasks();
        report = run.report.into_inner();
    }
    if let Err(cause) = interrupt::check() {
        report
            .failures
            .push(about(&plan.survey.places.output_path("".as_ref()))(cause));
    } else if report.failures.is_empty() && plan.survey.is_whole_table {
        report.failures.extend(set_success(&plan, true).err());
    }
    report.failures.sort_by_cached_key(Error::to_string);
    report.failures.dedup_by_key(|failure| failure.to_string());
    Ok(report)
}

fn source_of<'a>(plan: &'a Plan, task: &Task) -> &'a SourceFile {
    &plan.survey.folders[task.folder].sources[task.source]
}

fn set_success(plan: &Plan, is_whole: bool) -> Result<()> {
    let (places, name) = (&plan.survey.places, OsStr::new(SUCCESS));
    let set = || -> error::Result<()> {
        let Some(root) = places.folder(&places.destination.location)? else {
            return Ok(());
        };
        match (if_present(root.stat(name))?.flatten().is_some(), is_whole) {
            (true, false) => root.remove(name),
            (false, true) => record::write_whole(&*root, name, b""),
            _ => Ok(()),
        }
    };
    set().map_err(about(&places.output_path(name.as_ref())))
}

impl Run<'_> {
    fn all_tasks(&self) {
        let plan = self.plan;
        let folders = Vec::from_iter(plan.tasks.chunk_by(|a, b| a.folder == b.folder).map(
            |tasks| {
                let before = &plan.survey.folders[tasks[0].folder];
                Busy {
                    before,
                    tasks,
                    opened: OnceLock::new(),
                    saving: Mutex::default(),
                    state: Mutex::new(State {
                        record: before.record.clone(),
                        is_saved: true,
                        tasks_left: tasks.len(),
                    }),
                }
            },
        ));
        let tasks = folders
            .iter()
            .flat_map(|busy| busy.tasks.iter().map(move |task| (busy, task)));
        let tasks = Vec::from_iter(tasks);
        std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            let folders = &folders;
            scope.spawn(move || {
                while ended.recv_timeout(SAVE_EVERY) == Err(RecvTimeoutError::Timeout) {
                    folders.iter().for_each(|busy| drop(self.save(busy)));
                }
            });
            let threads = plan.survey.places.threads;
            for_each_in_parallel(tasks.len(), threads, |at| {
                self.task(tasks[at].0, tasks[at].1)
            });
        });
        // Ctrl-C must not keep what has been done out of the record.
        interrupt::scope(
            || false,
            || {
                let failure = folders.iter().find_map(|busy| self.save(busy).err());
                self.report.lock().failures.extend(failure);
            },
        );
        if !plan.survey.is_partial {
            let entries = self.records.list().unwrap_or_default();
            remove_temporary(&*self.records, entries.iter().map(|entry| &*entry.name));
        }
    }

    fn task(&self, busy: &Busy<'_>, task: &Task) {
        let (source, mut done) = (source_of(self.plan, task), 0);
        let size = source.file.status.size();
        let mut passed = |offset: u64| {
            let offset = offset.clamp(done, size);
            (self.progress)(offset - std::mem::replace(&mut done, offset), self.total);
        };
        let is_wanted = interrupt::check().is_ok() && !self.is_destination_broken.load(Relaxed);
        let before = &busy.before.record.outputs[task.entry];
        let made = is_wanted.then(|| self.output(busy, source, before, &mut passed));
        passed(size);

        let mut state = busy.state.lock();
        state.tasks_left -= 1;
        state.is_saved &= busy.opened.get().is_none();
        let entry = &mut state.record.outputs[task.entry];
        match made {
            Some(Ok(output)) => {
                let mut report = self.report.lock();
                report.converted += 1;
                report.count(size, &output);
                (entry.is_claimed, entry.finished) = (false, Some(output));
            }
            // An upload that seems to have failed may have been stored, so its claim stays.
            Some(Err(Stopped::InFinishing(failure))) => self.fail(failure),
            Some(Err(Stopped::Earlier(failure))) => {
                entry.is_claimed = before.is_claimed;
                self.fail(failure);
            }
            None => entry.is_claimed = before.is_claimed,
        }
        let is_last = state.tasks_left == 0;
        drop(state);
        if is_last {
            // The end of the run tries again, and reports a failure.
            drop(self.save(busy));
        }
    }

    fn fail(&self, failure: Error) {
        if interrupt::check().is_ok() {
            self.report.lock().failures.push(failure);
        }
    }

    /// For an error of the destination. Unless it is about this one name, no other output is begun.
    fn cannot_write(&self, path: &Path) -> impl Fn(error::Error) -> Error {
        move |cause| match cause.cause().map(std::io::Error::kind) {
            Some(ErrorKind::AlreadyExists) => refusal(path, FOREIGN),
            Some(ErrorKind::InvalidFilename | ErrorKind::InvalidInput) => about(path)(cause),
            _ => {
                self.is_destination_broken.store(true, Relaxed);
                about(path)(cause.about("cannot write it, so the run stops"))
            }
        }
    }

    fn save(&self, busy: &Busy<'_>) -> Result<()> {
        let _saving = busy.saving.lock();
        let mut state = busy.state.lock();
        if std::mem::replace(&mut state.is_saved, true) {
            return Ok(());
        }
        let mut record = state.record.clone();
        drop(state);
        record.settings = self.plan.settings.clone();
        record
            .outputs
            .retain(|entry| entry.is_claimed || entry.finished.is_some());
        let name = record::file_name(&record.folder.0);
        let saved = (record.to_bytes())
            .and_then(|bytes| record::write_whole(&*self.records, &name, &bytes));
        busy.state.lock().is_saved &= saved.is_ok();
        saved.map_err(about(&self.plan.survey.places.record.name().join(name)))
    }

    /// Makes the folder, clears it of a killed run's temporary files, and claims its outputs.
    fn open(&self, busy: &Busy<'_>) -> Result<Arc<dyn Folder>> {
        let (places, path) = (&self.plan.survey.places, busy.before.path());
        let below_partition = path
            .strip_prefix(&places.destination.partition)
            .unwrap_or(path);
        let like = places.source.partition.join(below_partition);
        let folder = places.made_folder(&places.destination.location.join(path), &like);
        let folder = folder.map_err(self.cannot_write(&places.output_path(path)))?;
        remove_temporary(&*folder, busy.before.present.keys().map(|name| &**name));
        let mut state = busy.state.lock();
        for task in busy.tasks {
            state.record.outputs[task.entry].is_claimed = true;
        }
        state.is_saved = false;
        drop(state);
        let saved = self.save(busy);
        self.is_destination_broken.fetch_or(saved.is_err(), Relaxed);
        saved.map(|()| folder)
    }

    fn output(
        &self,
        busy: &Busy<'_>,
        source: &SourceFile,
        entry: &Entry,
        passed: &mut dyn FnMut(u64),
    ) -> std::result::Result<Finished, Stopped> {
        let (places, file) = (&self.plan.survey.places, &source.file);
        let below: PathBuf = busy.before.path().join(&entry.name.0);
        let (input, path) = (file.location.name(), places.output_path(&below));
        let folder = busy.opened.get_or_init(|| self.open(busy)).clone()?;
        let may_replace = busy.before.size_of(entry).is_some();
        if let Some(recorded) = entry
            .finished
            .as_ref()
            .filter(|_| may_replace && !entry.is_claimed)
            && !is_as_recorded(self.client, places, &below, recorded).map_err(about(&path))?
        {
            return Err(refusal(&path, FOREIGN).into());
        }
        let admission = self
            .workers
            .admit(file.status.size())
            .map_err(about(&input))?;
        // Nobody may read the output who could not read its source.
        let like = Some(&file.status).filter(|_| !file.profile.is_metered);
        let name = entry.name.0.clone().into_os_string();
        let upload = folder.put(&name, like).map_err(self.cannot_write(&path))?;
        let mut sink = Sink::new(Output {
            folder,
            name,
            upload,
            may_replace,
        });
        let outage = self.plan.survey.outages.at(&input);
        let amount =
            outage.watch(|| self.fill(source, entry.method, &admission, &mut sink, passed));
        if let Some(cause) = sink.failure {
            return Err(self.cannot_write(&path)(cause).into());
        } else if let Err(Error::Read { cause, .. }) = &amount {
            outage.note(cause);
        }
        let finished = Finished {
            source_version: source.version(),
            amount: amount?,
            size: sink.size,
            sha256: hex::encode(sink.hash.finalize()),
        };
        match sink.output.finish(None) {
            Ok(()) => Ok(finished),
            Err(cause)
                if cause
                    .cause()
                    .is_some_and(|cause| cause.kind() == ErrorKind::AlreadyExists) =>
            {
                Err(refusal(&path, FOREIGN).into())
            }
            Err(cause) => Err(Stopped::InFinishing(self.cannot_write(&path)(cause))),
        }
    }

    fn fill(
        &self,
        source: &SourceFile,
        method: Method,
        admission: &Admission<'_>,
        sink: &mut Sink,
        passed: &mut dyn FnMut(u64),
    ) -> Result<Amount> {
        let (client, file) = (self.client, &source.file);
        let compress = match self.plan.target {
            Target::Gzip => gzip_checked,
            Target::Zstd | Target::Parquet => zstd_checked,
        };
        let amount = match (method, &self.plan.columns) {
            (Method::Text, Some(columns)) => {
                return typed::to_parquet(client, file, columns, admission, sink);
            }
            (Method::Text, None) => recompress(client, file, compress, admission, sink, passed),
            (Method::Repack, _) => repack::repack(client, file, admission, sink),
            (Method::Copy, _) => repack::copy(client, file, sink),
        };
        amount.map_err(about(&file.location.name()))
    }
}

/// When an output failed.
enum Stopped {
    Earlier(Error),
    InFinishing(Error),
}

impl From<Error> for Stopped {
    fn from(failure: Error) -> Self {
        Self::Earlier(failure)
    }
}

/// One that cannot be removed does no harm, since readers skip such names.
fn remove_temporary<'a>(folder: &dyn Folder, names: impl Iterator<Item = &'a OsStr>) {
    for name in names.filter(|name| is_temporary_name(name)) {
        let _ = folder.remove(name);
    }
}

//! Whether every data file has a current output, whose bytes are the recorded ones.

use std::io::ErrorKind;
use std::path::Path;

use lzofs_core::client::Client;
use lzofs_core::part::{Access, stored_bytes};
use lzofs_format::error::Result;
use lzofs_threads::map_in_parallel;
use sha2::{Digest, Sha256};

use crate::places::Places;
use crate::record::Finished;
use crate::report::Report;
use crate::sink::in_pieces;
use crate::survey::Survey;
use crate::{Progress, about, refusal};

/// Reads an output, whose path is that below the destination.
pub fn is_as_recorded(
    client: &Client,
    places: &Places,
    path: &Path,
    recorded: &Finished,
) -> Result<bool> {
    let folder = places
        .destination
        .location
        .join(path.parent().unwrap_or(path));
    let folder = places.folder(&folder)?.ok_or(ErrorKind::NotFound)?;
    let output = client.open(&folder, path.file_name().unwrap_or_default())?;
    let (mut hash, all) = (Sha256::new(), 0..u64::MAX);
    let bytes = stored_bytes(client, &output, all.clone(), &Access::Through(all))?;
    in_pieces(bytes, |piece| {
        hash.update(piece);
        Ok(())
    })?;
    Ok(hex::encode(hash.finalize()) == recorded.sha256)
}

pub fn check(client: &Client, survey: Survey, progress: Progress<'_>) -> Report {
    let Survey {
        places,
        folders,
        outages,
        failures,
        ..
    } = survey;
    let (mut report, mut outputs) = (
        Report {
            failures,
            ..Report::default()
        },
        Vec::new(),
    );
    for folder in &folders {
        let entries = folder.entries_by_source();
        for source in &folder.sources {
            let entry = entries
                .get(&*source.name)
                .filter(|entry| folder.size_of(entry).is_some());
            let cause = match entry.map(|entry| (entry, &entry.finished)) {
                None => "it has no output",
                Some((entry, Some(output))) if !entry.is_claimed => {
                    if output.source_version == source.version() {
                        outputs.push((source, folder.path().join(&entry.name.0), output));
                        continue;
                    }
                    "it has changed since it was converted"
                }
                Some(_) => "its conversion was cut off",
            };
            report
                .failures
                .push(refusal(&source.file.location.name(), cause));
        }
    }
    let total = outputs.iter().map(|(.., output)| output.size).sum();
    let verdicts = map_in_parallel(&outputs, places.threads, |(_, path, output)| {
        let outage = outages.at(&places.output_path(path));
        let verdict = outage.attempt(|| is_as_recorded(client, &places, path, output));
        progress(output.size, total);
        verdict
    });
    for ((source, path, output), verdict) in outputs.iter().zip(verdicts) {
        let path = places.output_path(path);
        match verdict {
            Ok(true) => report.count(source.file.status.size(), output),
            Ok(false) => {
                let cause = "its bytes are not the recorded ones; delete it, and convert again";
                report.failures.push(refusal(&path, cause));
            }
            Err(cause) => report.failures.push(about(&path)(cause)),
        }
    }
    report
}

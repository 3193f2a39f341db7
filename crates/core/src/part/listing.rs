//! Naming the parts of a file or a table, so that any process can open one.

use std::ffi::OsString;
use std::sync::Arc;

use lzofs_format::cuts::Cuts;
use lzofs_format::error::Result;
use lzofs_storage::Location;
use lzofs_threads::interrupt;

use super::reader::may_search;
use super::{PartId, Portion, TableFile, table_files, ticket};
use crate::client::Client;
use crate::options::Options;
use crate::split::Extent;
use crate::tree::{Named, names};
use crate::warn_about;

/// Smaller splits hold too few of lzop's blocks for a search, so every reader would scan.
const MIN_SEARCHED_SPLIT: u64 = 1 << 20;

pub struct ListedFile {
    /// A path or a URL, with any secret that the listed one had.
    pub location: OsString,
    /// For [`ticket::redeem`].
    pub ticket: String,
    /// How much of the file each stands for, and its extent if it took a scan to find the parts.
    pub parts: Vec<(u64, Option<Extent>)>,
}

impl Portion {
    /// Of part `number` of a [`ListedFile`] that has `count` parts, with its extent if that was found.
    pub fn listed(
        location: &Location,
        number: u64,
        count: u64,
        extent: Option<Extent>,
        options: &Options,
    ) -> Self {
        match extent {
            _ if count == 1 => Self::Whole,
            Some(extent) => Self::Found(extent),
            None => Self::Named {
                id: PartId::OfRange(number),
                rules: options.splits.rules_for(&location.name()),
                must_scan: options.must_scan,
            },
        }
    }
}

/// The parts of each of the [`table_files`], in order. Fails with the first file that does.
pub fn list_parts(source: &Location, options: &Options) -> Named<Vec<ListedFile>> {
    let client = Client::shared(&options.settings);
    let files = table_files(&client, source, &options.selection)?.into_iter();
    let listed = files.map(|file| {
        let parts = parts_of(&client, &file, options);
        Ok(ListedFile {
            parts: parts.map_err(|error| (file.location.name(), error))?,
            location: file.location.with_secrets().into(),
            ticket: file.ticket,
        })
    });
    listed.collect()
}

fn parts_of(
    client: &Arc<Client>,
    file: &TableFile,
    options: &Options,
) -> Result<Vec<(u64, Option<Extent>)>> {
    interrupt::check()?;
    let (path, size) = (file.location.name(), file.status.size());
    let rules = options.splits.rules_for(&path);
    let cuts = Cuts::new(size, rules.size);
    let name = path.file_name().unwrap_or_default();
    let is_searched = may_search(file.profile, options.must_scan)
        && !rules.needs_context()
        && cuts.size >= MIN_SEARCHED_SPLIT;
    let ranges = || {
        let start_of = |range| cuts.start_of(range).unwrap_or(size);
        (0..=cuts.last_range)
            .map(|range| (start_of(range + 1) - start_of(range), None))
            .collect()
    };
    // Where a look at a file costs a request, only one that may be gzip and large needs it.
    let is_lzo = names::is_source_name(name.as_encoded_bytes());
    if cuts.last_range == 0 && (is_lzo || file.profile.is_metered) || is_searched && is_lzo {
        return Ok(ranges());
    }
    let source = ticket::redeem(client, &file.location, &file.ticket, false)?;
    if cuts.last_range == 0 || source.encoding.is_stream() {
        return Ok(vec![(size, None)]);
    } else if is_searched {
        return Ok(ranges());
    }
    let list = client.parts(&source, rules)?;
    warn_about(&path, &client.layout(&source)?.warnings());
    warn_about(&path, &list.warnings);
    let sized = |part: &Extent| {
        (
            part.compressed.end - part.compressed.start,
            Some(part.clone()),
        )
    };
    Ok(list.parts.iter().map(sized).collect())
}

//! Naming the parts of a file or a table, so that any process can open one.

use std::sync::Arc;

use lzofs_core::client::{Client, Settings};
use lzofs_core::part::{PartId, Portion, may_search};
use lzofs_core::split::{Extent, SplitPolicy};
use lzofs_core::{names, warn_about};
use lzofs_format::cuts::Cuts;
use lzofs_format::error::Result;
use lzofs_storage::Location;
use lzofs_threads::interrupt;

use crate::files::DataFile;
use crate::selection::Selection;
use crate::tree::Views;

/// Smaller splits hold too few of lzop's blocks for a search, so every reader would scan.
const MIN_SEARCHED_SPLIT: u64 = 1 << 20;

/// All that a library's caller can say about a file, its parts or a tree.
pub struct Options {
    pub settings: Settings,
    pub splits: SplitPolicy,
    pub must_scan: bool,
    /// `None` shows a table.
    pub views: Option<Views>,
    pub selection: Selection,
}

/// How much of its file a part stands for, and its extent if it took a scan to find the parts.
pub type ListedPart = (u64, Option<Extent>);

/// What part `number` holds, of the `count` that [`parts_of`] gave.
pub fn listed_portion(
    location: &Location,
    number: u64,
    count: u64,
    extent: Option<Extent>,
    options: &Options,
) -> Portion {
    match extent {
        _ if count == 1 => Portion::Whole,
        Some(extent) => Portion::Found(extent),
        None => Portion::Named {
            id: PartId::OfRange(number),
            rules: options.splits.rules_for(&location.name()),
            must_scan: options.must_scan,
        },
    }
}

pub fn parts_of(
    client: &Arc<Client>,
    file: &DataFile,
    options: &Options,
) -> Result<Vec<ListedPart>> {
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
    let source = file.open(client, false)?;
    if cuts.last_range == 0 || source.compression.is_solid() {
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

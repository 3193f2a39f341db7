//! Which decompressed bytes each part holds.

use std::ops::Range;
use std::sync::Arc;

use lzofs_format::cuts::CompressedRange;
use lzofs_format::error::{Damage, Result};

use super::SplitRules;
use super::records::{Boundary, Records};
use crate::read::{Engine, IndexedFile, Layout};

/// On slow storage, the blocks of this many boundaries are fetched at once.
const BOUNDARIES_AHEAD: usize = 32;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    pub compressed: Range<u64>,
    /// How many bytes from the start of the content are repeated before the body.
    pub header_len: u64,
    pub body: Range<u64>,
}

impl Extent {
    /// All of the content as one part, which is what the plain view is.
    pub fn whole(layout: &Layout) -> Self {
        Self {
            compressed: 0..layout.map.file_size,
            header_len: 0,
            body: 0..layout.size(),
        }
    }

    pub fn size(&self) -> u64 {
        self.header_len + (self.body.end - self.body.start)
    }

    /// The two ranges of content, either possibly empty, behind a range of the part.
    pub fn locate(&self, offset: u64, len: u64) -> [Range<u64>; 2] {
        let end = offset.saturating_add(len).min(self.size());
        let in_body = |at: u64| self.body.start + at.min(end).saturating_sub(self.header_len);
        let in_header = |at: u64| at.min(self.header_len);
        [
            in_header(offset)..in_header(end),
            in_body(offset)..in_body(end),
        ]
    }
}

pub struct PartList {
    pub parts: Vec<Extent>,
    pub warnings: Vec<String>,
    /// The first damage that the search for boundaries met.
    pub damage: Option<Damage>,
}

impl Boundary {
    /// A lost boundary puts an unreadable byte into the parts on both sides, so that neither
    /// ends cleanly with a record cut or missing.
    fn as_end(self) -> u64 {
        match self {
            Self::At(position) => position,
            Self::Lost(position) => position + 1,
        }
    }

    fn as_start(self) -> u64 {
        match self {
            Self::At(position) | Self::Lost(position) => position,
        }
    }
}

impl PartList {
    /// Damage is part of the list; only a failed read or a changed file is an error.
    pub fn build(
        engine: &Arc<Engine>,
        file: &Arc<IndexedFile>,
        ranges: Vec<CompressedRange>,
        rules: SplitRules,
    ) -> Result<Self> {
        let size = file.layout.size();
        let later_starts = ranges.iter().skip(1).map(|range| range.content_start);
        let mut warnings = Vec::new();
        let mut damage = None;
        let mut header = Boundary::At(0);
        let mut boundaries = vec![Boundary::At(0)];
        match rules.delimiter {
            None => boundaries.extend(later_starts.map(Boundary::At)),
            Some(delimiter) => {
                let mut records = Records::new(engine, file, delimiter, rules);
                if ranges.len() > 1 && (rules.header_lines > 0 || rules.needs_context()) {
                    warnings.extend(utf16_warning(records.head()?));
                    header = header_end(&mut records, rules.header_lines, size)?;
                }
                let mut latest = header;
                let mut ahead = later_starts
                    .clone()
                    .filter_map(|start| file.layout.map.block_at(start));
                let mut expect = |count| {
                    ahead
                        .by_ref()
                        .take(count)
                        .for_each(|index| engine.expect(file, index))
                };
                expect(BOUNDARIES_AHEAD);
                for start in later_starts {
                    expect(1);
                    if start >= latest.as_start() {
                        latest = records.boundary_from(start)?;
                    }
                    boundaries.push(latest);
                }
                if let Some(position) = records.unclosed_quote()? {
                    warnings.push(format!(
                        "the quote at decompressed offset {position} never closes, so all that \
                         follows it is one record"
                    ));
                }
                damage = records.damage;
            }
        }
        if size > 0 && header == Boundary::At(size) {
            warnings.push(
                "the header is the whole file, so every part repeats it; check --header-lines, \
                 and use --record-delimiter cr if lines end in a bare CR"
                    .to_owned(),
            );
        }
        boundaries.push(Boundary::At(size));

        let edges = ranges.into_iter().zip(boundaries.windows(2)).enumerate();
        let parts = edges.map(|(number, (range, edges))| Extent {
            compressed: range.bytes,
            header_len: if number == 0 { 0 } else { header.as_end() },
            body: edges[0].as_start()..edges[1].as_end(),
        });
        Ok(Self {
            parts: parts.collect(),
            warnings,
            damage,
        })
    }
}

fn header_end(records: &mut Records<'_>, lines: u64, size: u64) -> Result<Boundary> {
    let mut end = Boundary::At(0);
    for _ in 0..lines {
        end = records.boundary_from(end.as_start())?;
        if matches!(end, Boundary::Lost(_)) || end == Boundary::At(size) {
            break;
        }
    }
    Ok(end)
}

fn utf16_warning(head: &[u8]) -> Option<String> {
    (head.starts_with(b"\xff\xfe") || head.starts_with(b"\xfe\xff")).then(|| {
        "the content is UTF-16, but parts are cut at single bytes; save it as UTF-8".to_owned()
    })
}

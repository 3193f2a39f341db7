//! A table's files and their parts as [`Input`]s.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_core::client::Client;
use lzofs_core::part::{Access, Part, PartReader, Portion};
use lzofs_core::split::{Quote, SplitRules};
use lzofs_core::warn_about;
use lzofs_format::cuts::SplitSize;
use lzofs_format::error::Result;
use lzofs_storage::Location;
use lzofs_table::partitions::Partition;
use lzofs_table::{DataFile, ticket};

use crate::dialect::Dialect;
use crate::{Content, Encoding, Escape, Input, RowOptions};

/// A block may have 64 MiB, which is too much to copy at once.
const MAX_READ: usize = 256 << 10;

/// The text of a file that was listed, or of one part of it.
pub struct StoredText {
    pub client: Arc<Client>,
    pub location: Location,
    pub ticket: String,
    pub partition: Partition,
    /// A part's number and what it holds, under [`RowOptions::split_rules`]. A whole file is read
    /// on all cores too, so parts are only for sharing a file among processes.
    pub part: Option<(u64, Portion)>,
}

impl StoredText {
    pub fn of_file(client: &Arc<Client>, file: &DataFile) -> Arc<dyn Input> {
        Arc::new(Self {
            client: Arc::clone(client),
            location: file.location.clone(),
            ticket: file.ticket.clone(),
            partition: file.partition(),
            part: None,
        })
    }
}

impl Input for StoredText {
    fn path(&self) -> PathBuf {
        self.location.name()
    }

    fn later_part(&self) -> Option<u64> {
        self.part
            .as_ref()
            .map(|part| part.0)
            .filter(|&number| number > 0)
    }

    fn partition(&self) -> &[(String, Option<String>)] {
        &self.partition
    }

    fn open(&self) -> Result<Box<dyn Content>> {
        let portion = self
            .part
            .as_ref()
            .map_or(Portion::Whole, |part| part.1.clone());
        let is_whole = matches!(portion, Portion::Whole);
        let source = ticket::redeem(&self.client, &self.location, &self.ticket, is_whole)?;
        // Under this access the read-ahead starts small, so a sample or a LIMIT fetches little.
        let reader = Part::new(&self.client, &source, portion).open(Access::Any)?;
        Ok(Box::new(Reader {
            reader,
            position: 0,
        }))
    }
}

struct Reader {
    reader: PartReader,
    position: u64,
}

impl Content for Reader {
    fn read(&mut self, into: &mut Vec<u8>) -> Result<bool> {
        let Some(slice) = self.reader.slice_at(self.position)? else {
            let warnings = self.reader.take_warnings(true);
            warn_about(&self.reader.part.source.path, &warnings);
            return Ok(false);
        };
        let bytes = &slice[..slice.len().min(MAX_READ)];
        into.extend_from_slice(bytes);
        self.position += bytes.len() as u64;
        Ok(true)
    }
}

impl RowOptions {
    /// The rules under which each part of a file is a text that these options read. With no `size`,
    /// a file stays whole if finding its cuts would take a pass over it.
    pub fn split_rules(&self, size: Option<SplitSize>) -> crate::Result<SplitRules> {
        let dialect = Dialect::new(self)?;
        let syntax = dialect.syntax;
        let rules = SplitRules {
            header_lines: dialect
                .skip_rows
                .saturating_add(dialect.has_header().into()),
            quote: syntax.quote.map_or(Quote::Ignored, Quote::Followed),
            field_separator: syntax.delimiter.filter(|_| !dialect.finds_delimiter),
            escape: syntax
                .escape
                .filter(|_| syntax.escapes_line_ends)
                .map(Escape::byte),
            escapes_only_in_quotes: syntax.escape == Some(Escape::QuotedBackslash),
            ..SplitRules::lines(size.unwrap_or_default())
        };
        // The core finds cuts in bytes, where half of a character may look like an escape.
        let is_cut_by_bytes = size.is_some() && dialect.encoding == Encoding::default();
        Ok(
            match dialect.footer_rows > 0 || rules.needs_context() && !is_cut_by_bytes {
                true => SplitRules::lines(SplitSize::AtMostParts(NonZeroU64::MIN)),
                false => rules,
            },
        )
    }
}

//! All rows of a table as one text, with later files fetched while earlier ones are given out.

use std::path::PathBuf;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome};

use lzofs_core::client::Client;
use lzofs_core::part::{Access, Part, PartReader, Portion};
use lzofs_core::split::{SplitPolicy, SplitRules, read_start};
use lzofs_core::warn_about;

use crate::ahead::open_ahead;
use crate::files::DataFile;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Why the rows ended early.
pub enum RowsError<E> {
    Read(PathBuf, Error),
    Write(E),
}

/// Gives the content of `files` to `write` in order, so that each file's last record has its
/// delimiter and the header comes once. It stops at the first error, which may come inside a record.
pub fn write_rows<E>(
    client: &Arc<Client>,
    files: Vec<DataFile>,
    policy: &SplitPolicy,
    write: impl FnMut(&[u8]) -> Result<(), E>,
) -> Result<(), RowsError<E>> {
    let mut joiner = Joiner {
        write,
        header: None,
    };
    let open = |file: &DataFile, client: &Client| file.open(client, true);
    for (file, source) in open_ahead(client, files.into_iter(), open) {
        let path = file.location.name();
        let opened = source.and_then(|source| {
            Part::new(client, &source, Portion::Whole).open(Access::Through(0..u64::MAX))
        });
        let mut reader = opened.map_err(|error| RowsError::Read(path.clone(), error))?;
        let copied = joiner.add(&mut reader, policy.rules_for(&path));
        warn_about(&path, &reader.take_warnings(true));
        copied?;
    }
    Ok(())
}

struct Joiner<W> {
    write: W,
    /// The header that has been written. `None` until a file has had content.
    header: Option<Vec<u8>>,
}

impl<E, W: FnMut(&[u8]) -> Result<(), E>> Joiner<W> {
    fn add(&mut self, reader: &mut PartReader, rules: SplitRules) -> Result<(), RowsError<E>> {
        let path = reader.part.source.path.clone();
        let failed = |error| RowsError::Read(path.clone(), error);
        let (start, header_len) = read_start(rules, |at| reader.slice_at(at)).map_err(failed)?;
        if rules.delimiter.is_some() && matches!(start[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            let cause = "it is UTF-16, whose records cannot be joined to those of other files";
            return Err(failed(Damage::new(Outcome::Unreadable, 0, cause).into()));
        } else if start.is_empty() || start == BYTE_ORDER_MARK {
            return Ok(());
        }
        let text = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&start);
        let (header, body) = text.split_at(header_len.saturating_sub(start.len() - text.len()));
        // Line ends and trailing spaces make no other header.
        let lines = header.split(|&byte| Some(byte) == rules.delimiter);
        let header = Vec::from_iter(lines.flat_map(<[u8]>::trim_ascii_end).copied());
        let first_bytes = if self.header.is_none() {
            &start[..]
        } else {
            body
        };
        if *self.header.get_or_insert_with(|| header.clone()) != header {
            warn_about(
                &path,
                &["its header differs from the one that was written".into()],
            );
        }
        (self.write)(first_bytes).map_err(RowsError::Write)?;
        let mut last_written = first_bytes.last().copied().or(rules.delimiter);
        let mut position = start.len() as u64;
        while let Some(slice) = reader.slice_at(position).map_err(failed)? {
            (self.write)(&slice).map_err(RowsError::Write)?;
            position += slice.len() as u64;
            last_written = slice.last().copied();
        }
        match rules.delimiter.filter(|&byte| last_written != Some(byte)) {
            Some(delimiter) => (self.write)(&[delimiter]).map_err(RowsError::Write),
            None => Ok(()),
        }
    }
}

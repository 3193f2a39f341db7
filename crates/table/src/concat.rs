//! All rows of a table as one text, with later files fetched while earlier ones are given out.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome};
use lzofs_threads::interrupt;

use lzofs_core::client::Client;
use lzofs_core::part::{Access, Part, PartReader, Portion};
use lzofs_core::split::{SplitPolicy, SplitRules};
use lzofs_core::warn_about;

use crate::files::DataFile;

/// Each takes up to 1 MiB of the cache, which has at least 64.
const MAX_FILES_AHEAD: usize = 32;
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
    let (mut files, mut opening, mut ahead) = (files.into_iter(), VecDeque::new(), 1);
    loop {
        opening.extend(files.by_ref().take(ahead - opening.len()).map(|file| {
            let (path, own_client) = (file.location.name(), Arc::clone(client));
            (
                path,
                client.awaited.start(move || file.open(&own_client, true)),
            )
        }));
        let Some((path, source)) = opening.pop_front() else {
            return Ok(());
        };
        // A reader that leaves after a few rows has cost only a few files.
        ahead = MAX_FILES_AHEAD.min(2 * ahead);
        let opened = interrupt::receive(&source).flatten().and_then(|source| {
            Part::new(client, &source, Portion::Whole).open(Access::Through(0..u64::MAX))
        });
        let mut reader = opened.map_err(|error| RowsError::Read(path.clone(), error))?;
        let copied = joiner.add(&mut reader, policy.rules_for(&path));
        warn_about(&path, &reader.take_warnings(true));
        copied?;
    }
}

struct Joiner<W> {
    write: W,
    /// A checksum of the header that has been written. `None` until a file has had content.
    header: Option<u32>,
}

impl<E, W: FnMut(&[u8]) -> Result<(), E>> Joiner<W> {
    fn add(&mut self, reader: &mut PartReader, rules: SplitRules) -> Result<(), RowsError<E>> {
        let path = reader.part.source.path.clone();
        let failed = |error| RowsError::Read(path.clone(), error);
        let (mut position, mut last_written) = (0, rules.delimiter);
        let (mut header, mut header_lines) = (crc32fast::Hasher::new(), rules.header_lines);
        while let Some(slice) = reader.slice_at(position).map_err(failed)? {
            let mut body = &slice[..];
            if position == 0 {
                if rules.delimiter.is_some() && matches!(body, [0xff, 0xfe, ..] | [0xfe, 0xff, ..])
                {
                    let cause =
                        "it is UTF-16, whose records cannot be joined to those of other files";
                    return Err(failed(Damage::new(Outcome::Unreadable, 0, cause).into()));
                }
                body = body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body);
            }
            while let Some(delimiter) = rules
                .delimiter
                .filter(|_| header_lines > 0 && !body.is_empty())
            {
                let end = memchr::memchr(delimiter, body);
                header.update(body[..end.unwrap_or(body.len())].trim_ascii_end());
                header_lines -= u64::from(end.is_some());
                body = &body[end.map_or(body.len(), |end| end + 1)..];
            }
            position += slice.len() as u64;
            let bytes = if self.header.is_none() {
                &slice[..]
            } else {
                body
            };
            (self.write)(bytes).map_err(RowsError::Write)?;
            last_written = bytes.last().copied().or(last_written);
        }
        if let Some(delimiter) = rules.delimiter.filter(|&byte| last_written != Some(byte)) {
            (self.write)(&[delimiter]).map_err(RowsError::Write)?;
        }
        let header = header.finalize();
        if position > 0 && *self.header.get_or_insert(header) != header && rules.header_lines > 0 {
            warn_about(
                &path,
                &["its header differs from the one that was written".into()],
            );
        }
        Ok(())
    }
}

//! One file as chunks of whole rows, which any thread can then parse on its own.
//!
//! This is the only serial work on a file, so it looks at no delimiter, and follows quotes only in
//! text that has some.

use std::sync::Arc;

use memchr::{memchr, memchr2, memchr2_iter, memrchr2};

use super::encoding::{Encoding, Transcoder};
use super::fields::too_long;
use super::walk::{Ending, Visitor};
use super::{Syntax, after_line_end, count_lines, header, is_blank, is_line_end};
use crate::dialect::Dialect;
use crate::error::Fault;
use crate::{Content, Error, Format, Input, Problem, Result};

/// Large enough that a batch's fixed costs in an engine do not count.
const CHUNK: usize = 1 << 20;
/// How much is read before the header is judged by the lines below it.
const TOP: usize = 16 << 10;

pub struct Chunk {
    /// Whole rows, each with its line end.
    pub text: Vec<u8>,
    pub first_line: u64,
    pub lines: u64,
    /// How many sequences of bytes were not text in the file's encoding.
    pub replaced: u64,
}

impl Chunk {
    pub fn error(&self, input: &dyn Input, fault: Fault) -> Error {
        let line = self.first_line + count_lines(&self.text[..fault.offset]);
        input.refused(Some(line), fault.problem)
    }
}

/// What the top of a file says about the rest.
#[derive(Clone)]
pub struct Top {
    pub syntax: Syntax,
    /// `None` for a format with no header, and for a file with no text.
    pub header: Option<Vec<String>>,
    pub header_line: u64,
}

pub struct Chunks {
    pub top: Top,
    input: Arc<dyn Input>,
    dialect: Arc<Dialect>,
    /// `None` once it has ended.
    content: Option<Box<dyn Content>>,
    transcoder: Option<Transcoder>,
    replaced: u64,
    /// Read and not yet given out. It starts with a row, on the line `line`.
    pending: Vec<u8>,
    line: u64,
}

impl Chunks {
    /// Reads as far as the end of the header.
    pub fn new(
        input: &Arc<dyn Input>,
        mut content: Box<dyn Content>,
        dialect: &Arc<Dialect>,
    ) -> Result<Self> {
        let (mut head, mut has_more) = (Vec::new(), true);
        while has_more && head.len() < Encoding::HEAD {
            has_more = content
                .read(&mut head)
                .map_err(|cause| input.failed(cause))?;
        }
        let transcoder = dialect
            .encoding
            .transcoder(&mut head, dialect.format != Format::Json);
        let mut chunks = Self {
            top: Top {
                syntax: dialect.syntax,
                header: None,
                header_line: 1,
            },
            input: Arc::clone(input),
            dialect: Arc::clone(dialect),
            content: has_more.then_some(content),
            transcoder: transcoder.map_err(|problem| input.refused(None, problem))?,
            replaced: 0,
            pending: Vec::new(),
            line: 1,
        };
        chunks.add(&head)?;
        let mut to_skip = dialect.skip_rows;
        chunks.skip_lines(|_| to_skip.checked_sub(1).map(|left| to_skip = left).is_some())?;
        if dialect.has_header() {
            chunks.skip_lines(is_blank)?;
            chunks.read_header()?;
        }
        Ok(chunks)
    }

    /// An error on the line that has `offset` of the pending text.
    fn refuse(&self, offset: usize, problem: Problem) -> Error {
        let line = self.line + count_lines(&self.pending[..offset]);
        self.input.refused(Some(line), problem)
    }

    /// Returns false if the file had ended already.
    fn read_more(&mut self) -> Result<bool> {
        let Some(content) = &mut self.content else {
            return Ok(false);
        };
        let mut encoded = Vec::new();
        let into = match self.transcoder {
            Some(_) => &mut encoded,
            None => &mut self.pending,
        };
        if !content
            .read(into)
            .map_err(|cause| self.input.failed(cause))?
        {
            self.content = None;
        }
        self.add(&encoded).map(|()| true)
    }

    /// Adds the file's next bytes. After its last, it ends the last line and takes off the footer.
    fn add(&mut self, bytes: &[u8]) -> Result<()> {
        let (is_last, bad_values) = (self.content.is_none(), self.dialect.bad_values);
        match &mut self.transcoder {
            None => self.pending.extend_from_slice(bytes),
            Some(transcoder) => {
                match transcoder.push(bytes, is_last, bad_values, &mut self.pending) {
                    Ok(replaced) => self.replaced += replaced,
                    Err(problem) => return Err(self.refuse(self.pending.len(), problem)),
                }
            }
        }
        if is_last {
            if !self.is_last_row_ended() {
                self.pending.push(b'\n');
            }
            let body = without_last_lines(&self.pending, self.dialect.footer_rows);
            self.pending.truncate(body.len());
        }
        Ok(())
    }

    fn is_last_row_ended(&self) -> bool {
        let Some((&last, before)) = self.pending.split_last() else {
            return true;
        };
        let escape = self.top.syntax.escape_of_line_ends();
        let escapes = before
            .iter()
            .rev()
            .take_while(|&&byte| Some(byte) == escape);
        is_line_end(last) && escapes.count() % 2 == 0
    }

    /// The pending lines that are whole, and sure to be no footer.
    fn whole_lines(&self) -> &[u8] {
        if self.content.is_none() {
            return &self.pending;
        }
        // An LF may yet follow a last CR.
        let settled = self.pending.strip_suffix(b"\r").unwrap_or(&self.pending);
        let end = memrchr2(b'\n', b'\r', settled).map_or(0, |at| at + 1);
        without_last_lines(&settled[..end], self.dialect.footer_rows)
    }

    fn skip_lines(&mut self, mut is_skipped: impl FnMut(&[u8]) -> bool) -> Result<()> {
        loop {
            let (text, mut start, mut count) = (self.whole_lines(), 0, 0);
            while let Some(len) = memchr2(b'\n', b'\r', &text[start..])
                && is_skipped(&text[start..start + len])
            {
                (start, count) = (after_line_end(text, start + len), count + 1);
            }
            let is_done = start < text.len();
            self.pending.drain(..start);
            self.line += count;
            if is_done || !self.read_more_of_a_row()? {
                return Ok(());
            }
        }
    }

    fn read_header(&mut self) -> Result<()> {
        while self.pending.len() < TOP && self.read_more()? {}
        if self.dialect.finds_delimiter {
            let found = header::find_delimiter(self.whole_lines(), self.top.syntax.quote);
            self.top.syntax.delimiter = Some(found.map_err(|problem| self.refuse(0, problem))?);
        }
        let end = self.row_end_from(1)?;
        if end > 0 {
            let names = header::names(&self.pending[..end], self.top.syntax, &self.dialect);
            self.top.header =
                Some(names.map_err(|fault| self.refuse(fault.offset, fault.problem))?);
            self.top.header_line = self.line;
            self.line += count_lines(&self.pending[..end]);
            self.pending.drain(..end);
        }
        Ok(())
    }

    /// For when the pending text holds no whole row. It refuses one that has grown too long.
    fn read_more_of_a_row(&mut self) -> Result<bool> {
        let Dialect {
            block_size,
            footer_rows,
            ..
        } = *self.dialect;
        if self.pending.len() > (block_size + 2).saturating_mul(footer_rows + 1) {
            let mut ends = RowEnds::from(1);
            let problem = match self.top.syntax.walk(&self.pending, 0, &mut ends) {
                Ending::Unclosed(at)
                    if self.top.syntax.closes_under_a_backslash(&self.pending, at) =>
                {
                    self.top.syntax.bad_quotes(&self.pending, at)
                }
                Ending::Unclosed(_) => Problem {
                    remedy: "A quote in it may be unclosed. If it is meant to be so long, raise block_size",
                    ..too_long(block_size)
                },
                _ => too_long(block_size),
            };
            return Err(self.refuse(0, problem));
        }
        // Each look at a long row starts from its top, so the looks must be few.
        let (goal, had_more) = (self.pending.len() * 5 / 4, self.read_more()?);
        while self.pending.len() < goal && self.read_more()? {}
        Ok(had_more)
    }

    /// The first end of a row at or after `goal`, or else the last one that is pending. It reads on
    /// until there is one, and is 0 only at the file's end.
    fn row_end_from(&mut self, goal: usize) -> Result<usize> {
        loop {
            let (text, syntax) = (self.whole_lines(), self.top.syntax);
            let has = |byte: Option<u8>| byte.is_some_and(|byte| memchr(byte, text).is_some());
            let end = if has(syntax.quote) || has(syntax.escape_of_line_ends()) {
                let mut ends = RowEnds::from(goal);
                match syntax.walk(text, 0, &mut ends) {
                    // Whoever parses these rows says what is wrong with them.
                    Ending::Overrun(_) if ends.last == 0 => text.len(),
                    _ if self.content.is_none() && ends.last == 0 => text.len(),
                    _ => ends.last,
                }
            } else {
                let from = text.len().min(goal.saturating_sub(1));
                let found = memchr2(b'\n', b'\r', &text[from..]);
                found.map_or(text.len(), |at| after_line_end(text, from + at))
            };
            if end > 0 || !self.read_more_of_a_row()? {
                return Ok(end);
            }
        }
    }

    /// A chunk of not many more than `most_rows` rows. `spare` is a buffer to reuse.
    pub fn next(&mut self, most_rows: usize, mut spare: Vec<u8>) -> Result<Option<Chunk>> {
        let (mut counted, mut lines) = (0, 0);
        loop {
            let whole = self.whole_lines();
            lines += count_lines(&whole[counted..]) as usize;
            counted = whole.len();
            if lines >= most_rows || self.pending.len() >= CHUNK || !self.read_more()? {
                break;
            }
        }
        let surplus = (lines > most_rows + most_rows / 2)
            .then(|| memchr2_iter(b'\n', b'\r', &self.pending).nth(most_rows));
        let end = self.row_end_from(surplus.flatten().unwrap_or(usize::MAX))?;
        if end == 0 {
            return Ok(None);
        }
        let lines = match end == counted {
            true => lines as u64,
            false => count_lines(&self.pending[..end]),
        };
        spare.clear();
        spare.extend_from_slice(&self.pending[end..]);
        let mut text = std::mem::replace(&mut self.pending, spare);
        text.truncate(end);
        let first_line = self.line;
        self.line += lines;
        Ok(Some(Chunk {
            text,
            first_line,
            lines,
            replaced: std::mem::take(&mut self.replaced),
        }))
    }
}

/// `text` is whole lines.
fn without_last_lines(mut text: &[u8], count: usize) -> &[u8] {
    for _ in 0..count.min(text.len()) {
        let line_end = if text.ends_with(b"\r\n") { 2 } else { 1 };
        let earlier = memrchr2(b'\n', b'\r', &text[..text.len().saturating_sub(line_end)]);
        text = &text[..earlier.map_or(0, |at| at + 1)];
    }
    text
}

struct RowEnds {
    goal: usize,
    last: usize,
}

impl From<usize> for RowEnds {
    fn from(goal: usize) -> Self {
        Self { goal, last: 0 }
    }
}

impl Visitor for RowEnds {
    const WANTS_FIELDS: bool = false;

    fn row_ended(&mut self, _: usize, next: usize) -> bool {
        self.last = next;
        next < self.goal
    }
}

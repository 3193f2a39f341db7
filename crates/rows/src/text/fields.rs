//! Cutting a chunk into rows and fields, a window at a time, so that the offsets stay in the
//! processor's cache while each wanted column is read from them.

use std::ops::Range;

use memchr::{memchr, memchr3};

use super::marks::{BLOCK, Block};
use super::walk::{Ending, Visitor};
use super::{Syntax, is_blank};
use crate::error::Faulty;
use crate::{Escape, Problem};

const WINDOW: usize = 32 << 10;

#[derive(Clone, Copy)]
pub struct Row {
    start: u32,
    /// Where in `ends` its fields are.
    first: u32,
    count: u32,
}

impl Row {
    pub fn start(self) -> usize {
        self.start as usize
    }

    pub fn field_count(self) -> usize {
        self.count as usize
    }
}

pub struct Fields<'a> {
    pub text: &'a [u8],
    /// Those of the current window.
    pub rows: Vec<Row>,
    /// Whether the window is known to hold no quote and no escape.
    pub is_plain: bool,
    syntax: Syntax,
    longest_row: usize,
    next_window: usize,
    /// The offset after each field. It may be longer than the window needs.
    ends: Vec<u32>,
    /// The positions in a row of the ends that nobody will ask for, which may be left unwritten.
    unwanted: [Range<u32>; 2],
}

pub fn too_long(longest_row: usize) -> Problem {
    let what = format!("the row is longer than {longest_row} bytes");
    Problem::new(what, "If it is meant to be, raise block_size")
}

impl<'a> Fields<'a> {
    /// `text` is whole rows, each with its line end.
    pub fn new(text: &'a [u8], syntax: Syntax, longest_row: usize) -> Self {
        Self {
            text,
            rows: Vec::new(),
            is_plain: true,
            syntax,
            longest_row,
            next_window: 0,
            ends: Vec::new(),
            unwanted: [0..0, 0..0],
        }
    }

    /// Promises that, of the first `width` fields of a row, only those in `positions` will be read.
    pub fn want_only(&mut self, positions: Range<usize>, width: usize) {
        // A field starts after the end of the one before it.
        let [first, last] = [positions.start, width].map(|at| at.saturating_sub(1) as u32);
        self.unwanted = [0..first, positions.end as u32..last];
    }

    #[inline(always)]
    pub fn span(&self, row: Row, position: usize) -> Option<Range<usize>> {
        let at = row.first as usize + position;
        (position < row.field_count()).then(|| match position {
            0 => row.start()..self.ends[at] as usize,
            _ => self.ends[at - 1] as usize + 1..self.ends[at] as usize,
        })
    }

    /// As it stands in the file, with any quotes.
    #[inline(always)]
    pub fn get(&self, row: Row, position: usize) -> Option<&'a [u8]> {
        self.span(row, position).map(|span| &self.text[span])
    }

    pub fn of_row(&self, row: Row) -> impl Iterator<Item = &'a [u8]> {
        (0..).map_while(move |position| self.get(row, position))
    }

    pub fn line(&self, row: Row) -> &'a [u8] {
        &self.text[row.start()..self.ends[(row.first + row.count - 1) as usize] as usize]
    }

    pub fn drop_blank_rows(&mut self) {
        let mut rows = std::mem::take(&mut self.rows);
        rows.retain(|&row| row.count > 1 || !is_blank(self.line(row)));
        self.rows = rows;
    }

    /// Moves to the next window. Returns false if there is none.
    pub fn advance(&mut self) -> Faulty<bool> {
        self.advance_by(WINDOW)
    }

    /// The same for a window that ends with the row in which its first `len` bytes do.
    pub fn advance_by(&mut self, len: usize) -> Faulty<bool> {
        let (text, start) = (self.text, self.next_window);
        if start == text.len() {
            return Ok(false);
        }
        let least_end = text.len().min(start + len);
        let line_end = memchr(b'\n', &text[least_end - 1..]).map(|at| least_end + at);
        let quote = self.syntax.quote.unwrap_or(b'\r');
        let escape = self.syntax.escape.map_or(b'\r', Escape::byte);
        let plain_end =
            line_end.filter(|&end| memchr3(b'\r', quote, escape, &text[start..end]).is_none());
        self.rows.clear();
        self.is_plain = plain_end.is_some() || (quote, escape) == (b'\r', b'\r');
        match plain_end {
            Some(end) => self.cut_plain(end),
            None => self.cut_carefully(least_end)?,
        }
        if self.next_window - start > self.longest_row {
            let is_too_long = |&&row: &&Row| self.line(row).len() > self.longest_row;
            if let Some(row) = self.rows.iter().find(is_too_long) {
                return Err(too_long(self.longest_row).at(row.start()));
            }
        }
        Ok(true)
    }

    /// For text in which each delimiter ends a field, and each LF a row.
    fn cut_plain(&mut self, end: usize) {
        let (text, start) = (&self.text[..end], self.next_window);
        let delimiter = self.syntax.delimiter.unwrap_or(b'\n');
        let (mut found, mut row_start, mut row_first) = (0, start as u32, 0);
        for offset in (start..end).step_by(BLOCK) {
            let (block, present) = Block::at(text, offset);
            let mut line_ends = block.find([b'\n']);
            let mut field_ends = block.find([delimiter]) & present | line_ends;
            let count = field_ends.count_ones();
            let in_row = found - row_first..found - row_first + count;
            let holds_all =
                |ends: &Range<u32>| ends.start <= in_row.start && in_row.end <= ends.end;
            if line_ends == 0 && self.unwanted.iter().any(holds_all) {
                found += count;
                continue;
            }
            while line_ends != 0 {
                let through = line_ends ^ (line_ends - 1);
                let next_first = found + (field_ends & through).count_ones();
                self.rows.push(Row {
                    start: row_start,
                    first: row_first,
                    count: next_first - row_first,
                });
                (row_start, row_first) =
                    (offset as u32 + line_ends.trailing_zeros() + 1, next_first);
                line_ends &= line_ends - 1;
            }
            if self.ends.len() < found as usize + BLOCK {
                self.ends.resize(2 * (found as usize + BLOCK), 0);
            }
            let slots = &mut self.ends[found as usize..][..BLOCK];
            found += count;
            // Writing a few offsets too many costs less than a branch for each would.
            for four in slots.as_chunks_mut::<4>().0 {
                for slot in four {
                    *slot = offset as u32 + field_ends.trailing_zeros();
                    field_ends &= field_ends.wrapping_sub(1);
                }
                if field_ends == 0 {
                    break;
                }
            }
        }
        self.next_window = end;
    }

    fn cut_carefully(&mut self, least_end: usize) -> Faulty<()> {
        let (text, syntax, start) = (self.text, self.syntax, self.next_window);
        self.ends.clear();
        let mut cutter = Cutter {
            fields: self,
            least_end,
        };
        match syntax.walk(text, start, &mut cutter) {
            Ending::Unclosed(at) | Ending::Overrun(at) => Err(syntax.bad_quotes(text, at).at(at)),
            Ending::Sound if self.next_window < least_end => {
                let what = "the file ends in an escape character";
                Err(
                    Problem::new(what, "If it stands for itself, leave out escape")
                        .at(self.next_window),
                )
            }
            Ending::Sound => Ok(()),
        }
    }
}

struct Cutter<'f, 'a> {
    fields: &'f mut Fields<'a>,
    least_end: usize,
}

impl Visitor for Cutter<'_, '_> {
    const WANTS_FIELDS: bool = true;

    fn field_ended(&mut self, at: usize) {
        self.fields.ends.push(at as u32);
    }

    fn row_ended(&mut self, at: usize, next: usize) -> bool {
        self.field_ended(at);
        let fields = &mut *self.fields;
        let first = fields.rows.last().map_or(0, |row| row.first + row.count);
        fields.rows.push(Row {
            start: fields.next_window as u32,
            first,
            count: fields.ends.len() as u32 - first,
        });
        fields.next_window = next;
        next < self.least_end
    }
}

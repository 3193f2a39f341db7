//! Hive's nested values. Each level has a separator of its own, and a map takes two levels.

use std::collections::HashSet;

use super::reading::{Outcome, Reading};
use crate::column::{Column, Shape};
use crate::values::{Scalar, Value};

impl Reading<'_> {
    /// Adds the value of a field, or of an item that lies `level` separators deep in one.
    pub(super) fn push_field(&mut self, column: &mut Column, text: &[u8], level: usize) -> Outcome {
        match &mut column.shape {
            &mut Shape::Leaf(scalar, _) => {
                let value = self.read(text, scalar, column)?;
                column.push(&value);
                return Ok(());
            }
            _ if self.dialect.is_null(text) => {
                column.push_null();
                return Ok(());
            }
            Shape::List(ends, items) => {
                for item in self.pieces(text, level).filter(|_| !text.is_empty()) {
                    self.push_field(items, item, level + 1)?;
                }
                ends.push(items.len());
            }
            Shape::Map(ends, entries) => {
                self.push_entries(entries, text, level)?;
                ends.push(entries[0].len());
            }
            Shape::Struct(_, members) => {
                let mut pieces = self.pieces(text, level);
                for member in members {
                    self.push_if_present(member, pieces.next(), level + 1)?;
                }
                self.check_extra_fields(pieces)?;
            }
        }
        column.nulls.append_non_null();
        Ok(())
    }

    fn push_if_present(
        &mut self,
        column: &mut Column,
        text: Option<&[u8]>,
        level: usize,
    ) -> Outcome {
        match text {
            Some(text) => return self.push_field(column, text, level),
            None => column.push_null(),
        }
        Ok(())
    }

    /// Hive leaves out an entry whose key is null, or is that of an earlier one.
    fn push_entries(&mut self, entries: &mut [Column; 2], text: &[u8], level: usize) -> Outcome {
        let [keys, values] = entries;
        let (scalar, mut seen) = (keys.scalar().unwrap_or(Scalar::Null), HashSet::new());
        for entry in self.pieces(text, level).filter(|_| !text.is_empty()) {
            let mut halves = self.pieces(entry, level + 1);
            let key = self.read(halves.next().unwrap_or_default(), scalar, keys)?;
            if key != Value::Null && seen.insert(key.clone()) {
                keys.push(&key);
                self.push_if_present(values, halves.rest, level + 2)?;
            }
        }
        Ok(())
    }

    fn pieces<'t>(&self, text: &'t [u8], level: usize) -> Pieces<'t> {
        Pieces {
            rest: Some(text),
            separator: self.dialect.separators[level],
            escape: self.syntax.escape.map(|escape| escape.byte()),
        }
    }
}

struct Pieces<'t> {
    rest: Option<&'t [u8]>,
    separator: u8,
    escape: Option<u8>,
}

impl<'t> Iterator for Pieces<'t> {
    type Item = &'t [u8];

    fn next(&mut self) -> Option<&'t [u8]> {
        let (text, mut at) = (self.rest?, 0);
        while let Some(&byte) = text.get(at) {
            if byte == self.separator {
                self.rest = Some(&text[at + 1..]);
                return Some(&text[..at]);
            }
            at += if Some(byte) == self.escape { 2 } else { 1 };
        }
        self.rest.take()
    }
}

//! Matching the names in a header or a JSON object to columns.

use std::collections::{HashMap, HashSet};

/// The names of some columns. A name goes to the column that is spelled like it, or else to one
/// that differs only in letter case and surrounding spaces.
#[derive(Clone, Default)]
pub struct Names {
    in_order: Vec<String>,
    exact: HashMap<Vec<u8>, usize>,
    loose: HashMap<String, Vec<usize>>,
}

/// What [`Names::assign`] found. It is reused from row to row.
#[derive(Default)]
pub struct Assignment {
    /// For each column, the position of the name that it got.
    pub positions: Vec<Option<usize>>,
    /// The positions of names that no column has.
    pub unknown: Vec<usize>,
    /// The positions of names that have as good a claim to a column as an earlier one, and that column.
    pub repeated: Vec<(usize, usize)>,
}

pub fn folded(name: &[u8]) -> String {
    String::from_utf8_lossy(name).trim().to_lowercase()
}

pub fn first_repeated<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    (names.into_iter()).find(|name| !seen.insert(name.as_ref().to_owned()))
}

impl Names {
    pub fn all(&self) -> &[String] {
        &self.in_order
    }

    pub fn push(&mut self, name: &str) {
        let column = self.in_order.len();
        self.in_order.push(name.to_owned());
        self.exact.insert(name.into(), column);
        let alike = self.loose.entry(folded(name.as_bytes())).or_default();
        alike.push(column);
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let loose = || self.loose.get(&folded(name.as_bytes()))?.first();
        self.exact.get(name.as_bytes()).or_else(loose).copied()
    }

    pub fn assigned(&self, names: &[impl AsRef<[u8]>]) -> Assignment {
        let mut found = Assignment::default();
        self.assign(names, &mut found);
        found
    }

    pub fn assign(&self, names: &[impl AsRef<[u8]>], found: &mut Assignment) {
        found.positions.clear();
        found.positions.resize(self.in_order.len(), None);
        found.unknown.clear();
        found.repeated.clear();
        let mut likely = 0;
        for (position, name) in names.iter().enumerate() {
            let column = match self.in_order.get(likely) {
                Some(own) if own.as_bytes() == name.as_ref() => Some(likely),
                _ => self.exact.get(name.as_ref()).copied(),
            };
            match column {
                Some(column) if found.positions[column].is_some() => {
                    found.repeated.push((position, column));
                }
                Some(column) => (found.positions[column], likely) = (Some(position), column + 1),
                None => found.unknown.push(position),
            }
        }
        found.unknown.retain(|&position| {
            let alike = self.loose.get(&folded(names[position].as_ref()));
            for &column in alike.into_iter().flatten() {
                match found.positions[column] {
                    None => found.positions[column] = Some(position),
                    Some(holder) if names[holder].as_ref() == self.in_order[column].as_bytes() => {
                        continue;
                    }
                    Some(_) => found.repeated.push((position, column)),
                }
                return false;
            }
            true
        });
    }
}

impl<T: AsRef<str>> FromIterator<T> for Names {
    fn from_iter<I: IntoIterator<Item = T>>(given: I) -> Self {
        let mut names = Self::default();
        given.into_iter().for_each(|name| names.push(name.as_ref()));
        names
    }
}

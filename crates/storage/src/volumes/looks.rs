//! What the bytes at the ends of volumes say. Each look is taken once for each version.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::hash::{DefaultHasher, Hash, Hasher};

use lzofs_format::error::Result;
use lzofs_format::lzop::{self, END_MARKER, LANDMARK_REACH, MAGIC};
use lzofs_threads::sync::Mutex;

use super::set::Volume;
use crate::{Folder, Object};

const REMEMBERED: usize = 1 << 16;
/// Compared at each end, to tell whether a set is a copy of a file.
const EDGE: u64 = 4096;

/// By a hash of the question, and of the names and versions that it is about.
#[derive(Default)]
pub struct Answers(Mutex<HashMap<u64, bool>>);

#[derive(Clone, Copy)]
pub struct Looks<'a> {
    pub folder: &'a dyn Folder,
    pub answers: &'a Answers,
}

impl Looks<'_> {
    pub fn starts_a_member(self, volume: &Volume) -> Result<bool> {
        self.ask("start", std::slice::from_ref(volume), || {
            Ok(self.first_bytes(&volume.name, MAGIC.len())? == MAGIC)
        })
    }

    pub fn holds_a_block(self, volume: &Volume) -> Result<bool> {
        self.ask("block", std::slice::from_ref(volume), || {
            let bytes = self.first_bytes(&volume.name, LANDMARK_REACH)?;
            Ok(lzop::holds_a_full_block(&bytes))
        })
    }

    /// Of the last of `volumes`, whose last block may start in an earlier one.
    pub fn ends_a_member(self, volumes: &[Volume]) -> Result<bool> {
        let mut len = 0;
        let in_reach = volumes.iter().rev().take_while(|volume| {
            let is_needed = len < LANDMARK_REACH as u64;
            len += volume.size();
            is_needed && volume.is_there()
        });
        let volumes = &volumes[volumes.len() - in_reach.count()..];
        self.ask("end", volumes, || {
            Ok(self.last_bytes(volumes, END_MARKER.len())? == END_MARKER
                && lzop::ends_a_member(&self.last_bytes(volumes, LANDMARK_REACH)?))
        })
    }

    /// Whatever is asked of a volume that is not there, the answer is no.
    fn ask(
        self,
        question: &str,
        volumes: &[Volume],
        look: impl FnOnce() -> Result<bool>,
    ) -> Result<bool> {
        if !volumes.last().is_some_and(Volume::is_there) {
            return Ok(false);
        }
        let mut key = DefaultHasher::new();
        (question, self.folder.address()).hash(&mut key);
        for volume in volumes {
            (&volume.name, volume.status.map(|status| status.version)).hash(&mut key);
        }
        if let Some(&answer) = self.answers.0.lock().get(&key.finish()) {
            return Ok(answer);
        }
        let answer = look()?;
        let mut answers = self.answers.0.lock();
        if answers.len() == REMEMBERED {
            answers.clear();
        }
        answers.insert(key.finish(), answer);
        Ok(answer)
    }

    fn first_bytes(self, name: &OsStr, len: usize) -> Result<Vec<u8>> {
        self.folder.open(name)?.bytes_at(0, len as u64)
    }

    fn last_bytes(self, volumes: &[Volume], len: usize) -> Result<Vec<u8>> {
        let (mut pieces, mut left) = (Vec::new(), len as u64);
        for volume in volumes.iter().rev() {
            if left > 0 {
                let piece = last_bytes(&*self.folder.open(&volume.name)?, left)?;
                left -= piece.len() as u64;
                pieces.push(piece);
            }
        }
        pieces.reverse();
        Ok(pieces.concat())
    }
}

/// Whether two files have the same length and the same bytes at both ends.
pub fn look_alike(one: &dyn Object, other: &dyn Object) -> Result<bool> {
    let size = one.status().size();
    let ends =
        |file: &dyn Object| -> Result<_> { Ok((file.bytes_at(0, EDGE)?, last_bytes(file, EDGE)?)) };
    Ok(size == other.status().size() && ends(one)? == ends(other)?)
}

fn last_bytes(file: &dyn Object, len: u64) -> Result<Vec<u8>> {
    file.bytes_at(file.status().size().saturating_sub(len), len)
}

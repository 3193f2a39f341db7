//! Reading a set as one file.

use std::collections::VecDeque;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome, Result};
use lzofs_threads::sync::Mutex;

use super::set::{Set, Volume};
use crate::{Change, Folder, Object, Profile, Status, shown};

/// A set may have more volumes than a process has descriptors.
const MAX_OPEN: usize = 32;

pub struct OpenSet {
    folder: Arc<dyn Folder>,
    set: Arc<Set>,
    /// By position in the set, the oldest first.
    open: Mutex<VecDeque<(usize, Arc<dyn Object>)>>,
    has_zeros_for_holes: bool,
}

impl OpenSet {
    pub fn new(folder: Arc<dyn Folder>, set: Arc<Set>) -> Self {
        Self {
            folder,
            set,
            open: Mutex::default(),
            has_zeros_for_holes: false,
        }
    }

    fn volume(&self, position: usize, then: &Status) -> Result<Arc<dyn Object>> {
        if let Some((_, file)) = self.open.lock().iter().find(|open| open.0 == position) {
            return Ok(Arc::clone(file));
        }
        let file = match self.folder.open(&self.set.volumes[position].name) {
            Err(Error::Absent(_)) => return Err(Error::Changed),
            file => file?,
        };
        if then.change_to(file.status(), false) != Change::None {
            return Err(Error::Changed);
        }
        let mut open = self.open.lock();
        if open.len() == MAX_OPEN {
            open.pop_front();
        }
        open.push_back((position, Arc::clone(&file)));
        Ok(file)
    }

    /// The volume that holds `offset`, and where it ends.
    fn position_of(&self, offset: u64) -> (usize, u64) {
        let volumes = &self.set.volumes;
        let next = volumes.partition_point(|volume| volume.start <= offset);
        let end = volumes.get(next).map_or(u64::MAX, |next| next.start);
        (next - 1, end)
    }

    /// Reads a range that lies within one volume.
    fn read_within(&self, position: usize, offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        let volume = &self.set.volumes[position];
        let Some(status) = &volume.status else {
            pieces.iter_mut().for_each(|piece| piece.fill(0));
            return (self.has_zeros_for_holes.then_some(())).ok_or_else(|| missing(volume).into());
        };
        let file = self.volume(position, status)?;
        file.read_pieces(offset - volume.start, pieces)?;
        // Asked here, since the volume may be closed by the time that a reader asks the set.
        (file.change()? == Change::None)
            .then_some(())
            .ok_or(Error::Changed)
    }
}

fn missing(volume: &Volume) -> Damage {
    let cause = format!("the volume {} is missing", shown(&volume.name));
    Damage::new(Outcome::Corrupt, volume.start, cause)
}

impl Object for OpenSet {
    fn status(&self) -> &Status {
        &self.set.status
    }

    fn profile(&self) -> Profile {
        self.folder.profile()
    }

    fn read_at(&self, mut offset: u64, mut into: &mut [u8]) -> Result<()> {
        while !into.is_empty() {
            let (position, end) = self.position_of(offset);
            let (piece, rest) = into.split_at_mut((end - offset).min(into.len() as u64) as usize);
            self.read_within(position, offset, &mut [piece])?;
            (offset, into) = (end, rest);
        }
        Ok(())
    }

    fn read_pieces(&self, mut offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        let (position, end) = self.position_of(offset);
        if offset + len as u64 <= end {
            return self.read_within(position, offset, pieces);
        }
        for piece in pieces {
            self.read_at(offset, piece)?;
            offset += piece.len() as u64;
        }
        Ok(())
    }

    fn holes(&self) -> Vec<Damage> {
        let absent = self
            .set
            .volumes
            .iter()
            .filter(|volume| volume.status.is_none());
        absent.map(missing).collect()
    }

    fn with_holes_as_zeros(&self) -> Option<Arc<dyn Object>> {
        Some(Arc::new(Self {
            has_zeros_for_holes: true,
            ..Self::new(Arc::clone(&self.folder), Arc::clone(&self.set))
        }))
    }
}

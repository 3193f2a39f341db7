//! Reading a set as one file.

use std::collections::VecDeque;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Result};
use lzofs_threads::sync::Mutex;

use super::set::Set;
use crate::{Change, Folder, Object, Profile, Status};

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

    fn volume(&self, position: usize) -> Result<Arc<dyn Object>> {
        if let Some((_, file)) = self.open.lock().iter().find(|open| open.0 == position) {
            return Ok(Arc::clone(file));
        }
        let volume = &self.set.volumes[position];
        let file = match self.folder.open(&volume.name) {
            Err(Error::Absent(_)) => return Err(Error::Changed),
            file => file?,
        };
        if volume
            .status
            .map(|then| then.change_to(file.status(), false))
            != Some(Change::None)
        {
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
        let starts = &self.set.starts;
        let next = starts.partition_point(|&start| start <= offset);
        (next - 1, starts.get(next).copied().unwrap_or(u64::MAX))
    }

    /// Reads a range that lies within one volume.
    fn read_within(&self, position: usize, offset: u64, pieces: &mut [&mut [u8]]) -> Result<()> {
        if let Some(hole) = self.set.hole(position) {
            pieces.iter_mut().for_each(|piece| piece.fill(0));
            return self.has_zeros_for_holes.then_some(()).ok_or(hole.into());
        }
        let file = self.volume(position)?;
        file.read_pieces(offset - self.set.starts[position], pieces)?;
        // Asked here, since the volume may be closed by the time that a reader asks the set.
        (file.change()? == Change::None)
            .then_some(())
            .ok_or(Error::Changed)
    }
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
        let positions = 0..self.set.volumes.len();
        positions.filter_map(|at| self.set.hole(at)).collect()
    }

    fn warnings(&self) -> Vec<String> {
        self.set.warnings()
    }

    fn with_holes_as_zeros(&self) -> Option<Arc<dyn Object>> {
        Some(Arc::new(Self {
            has_zeros_for_holes: true,
            ..Self::new(Arc::clone(&self.folder), Arc::clone(&self.set))
        }))
    }
}

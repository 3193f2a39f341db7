//! An open file, read as the version that its block table describes.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Content, ReadError};
use crate::container::lzop::{self, Damage, MAX_FRAME_HEADER, Outcome};
use crate::index::{self, Block};
use crate::storage::Status;
use crate::sys::{self, ReadAt};

/// An append sets the times a moment before the size, and looks like a rewrite until then.
const APPEND_SETTLES: Duration = Duration::from_millis(250);

/// A diagnosis takes up to a block of memory outside the budget.
static ONE_DIAGNOSIS_AT_A_TIME: Mutex<()> = Mutex::new(());

pub struct Source {
    pub content: Arc<Content>,
    pub file: Arc<File>,
}

impl Source {
    /// Opens and scans a regular file.
    pub fn open(path: &Path, allow_truncated: bool) -> io::Result<Arc<Self>> {
        let (file, status) = sys::open_regular(rustix::fs::CWD, path, true)?;
        let table = index::scan_file(&file, status.version, None)?;
        let content = Content::new(path.to_owned(), status, table, allow_truncated);
        Ok(Arc::new(Self {
            content: Arc::new(content),
            file: Arc::new(file),
        }))
    }

    /// Fills `bytes` with the block's frame as it was when the table was built.
    pub(super) fn read_frame(&self, block: Block, bytes: &mut [u8]) -> Result<(), ReadError> {
        match self.file.fill_at(bytes, block.offset) {
            Err(_) if self.has_changed() => return Err(ReadError::Changed),
            result => result?,
        }
        // The fingerprint covers a block's checksums, which in turn cover its bytes.
        if index::fingerprint(block.frame, bytes) != block.fingerprint
            || !block.frame.has_checksum() && self.payload_may_differ(block)?
        {
            self.content.mark_outdated();
            return Err(ReadError::Changed);
        }
        Ok(())
    }

    /// Explains why a block failed to unpack, and notes whether that misplaces later ones.
    pub(super) fn diagnose(&self, index: usize, bytes: &[u8], cause: impl ToString) -> ReadError {
        let content = &self.content;
        let block = content.table.block(index);
        if self.looks_rewritten().unwrap_or(false) {
            return ReadError::Changed;
        }
        let alone = ONE_DIAGNOSIS_AT_A_TIME.lock();
        let verdict = lzop::length_is_wrong(block.frame, bytes);
        drop(alone);
        if verdict.unwrap_or_else(|| content.has_odd_length(index))
            || !block.frame.has_checksum() && content.seems_stored(index)
        {
            content.mark_wrong_length(index);
        }
        let damage = content.check_placement(index).err();
        let damage = damage.unwrap_or_else(|| Damage::new(Outcome::Corrupt, block.offset, cause));
        damage.into()
    }

    fn has_changed(&self) -> bool {
        Status::of(&self.file).is_ok_and(|now| now.version != self.content.status.version)
    }

    /// For a block with no checksum, whose fingerprint says little about its payload.
    fn payload_may_differ(&self, block: Block) -> io::Result<bool> {
        if self.content.is_outdated() {
            return Ok(true);
        }
        let has_changed = Status::of(&self.file)?.version != self.content.status.version;
        Ok(has_changed && (self.was_rewritten()? || self.is_torn(block)?))
    }

    /// Whether a rewrite that made the file longer overtook the read, between the block's header
    /// and its payload.
    fn is_torn(&self, block: Block) -> io::Result<bool> {
        let head = &mut [0; MAX_FRAME_HEADER][..block.frame.total_len().min(MAX_FRAME_HEADER)];
        match self.file.fill_at(head, block.offset) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(true),
            read => read.map(|()| index::fingerprint(block.frame, head) != block.fingerprint),
        }
    }

    /// Once it was, it stays so: growing afterwards must not make the rewrite pass for an append.
    fn was_rewritten(&self) -> io::Result<bool> {
        let started = Instant::now();
        while !self.content.is_outdated() && started.elapsed() < APPEND_SETTLES {
            if !self.looks_rewritten()? {
                return Ok(false);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Ok(self.content.is_outdated() || self.looks_rewritten()?)
    }

    /// Whether the file changed in a way that neither an append nor an unlink explains.
    fn looks_rewritten(&self) -> io::Result<bool> {
        let (now, then) = (Status::of(&self.file)?, &self.content.status);
        let same_bytes = now.version.size == then.version.size
            && now.version.mtime == then.version.mtime
            && (now.version.ctime == then.version.ctime || now.links != then.links);
        Ok(!same_bytes && now.version.size <= then.version.size)
    }
}

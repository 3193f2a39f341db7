//! Cutting a stream into batches of frames, checked against a `.crc` where there is one.

use std::ffi::OsStr;
use std::io::Read;
use std::sync::Arc;

use lzofs_format::error::{Damage, Error, Outcome, Result, Tolerance};
use lzofs_format::lzop::Header;
use lzofs_format::{
    AlignedBytes, BlockMap, Container, Ending, Format, Frame, Input, Pipe, Step, Unpack, Walker,
    unpack_batch,
};
use lzofs_storage::Object;

use crate::crc::{self, Sums, Verdict};
use crate::read::memory::{Buffer, Memory, is_large};

/// Bounds a batch of members that have no blocks.
const MAX_BATCH: usize = 64;

/// What is known of a file once its last whole block has been passed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub ending: Ending,
    pub members: usize,
    pub crc: Verdict,
    /// Whether some block has no checksum of its own.
    pub has_unchecked_blocks: bool,
    pub storage_warnings: Vec<String>,
}

impl Summary {
    pub fn of(map: &BlockMap, crc: Verdict) -> Self {
        Self {
            ending: map.ending.clone(),
            members: map.member_count(),
            crc,
            has_unchecked_blocks: map.lacks_checksums()
                && map.blocks().any(|block| !block.frame.has_checksum()),
            storage_warnings: Vec::new(),
        }
    }

    /// A truncation that `tolerance` accepts is one of them.
    pub fn warnings(&self, tolerance: Tolerance) -> Vec<String> {
        let mut warnings = self.ending.warnings(self.members);
        warnings.extend(self.crc.warning.clone());
        warnings.extend(self.ending.tolerated(tolerance));
        warnings.extend_from_slice(&self.storage_warnings);
        warnings
    }

    pub fn outcome(&self) -> Outcome {
        match self.ending.damage() {
            Some(damage) => damage.outcome,
            None if self.warnings(Tolerance::Strict).is_empty() => Outcome::Ok,
            None => Outcome::Warning,
        }
    }

    pub fn has_checksums(&self) -> bool {
        !self.has_unchecked_blocks || self.crc.covers_all()
    }
}

/// A `.crc` with its file.
pub struct CrcCheck {
    pub verdict: Verdict,
    pub sums: Option<Sums>,
    pub file: Arc<dyn Object>,
}

type FindCrc = Box<dyn FnOnce(Container) -> Result<Option<CrcCheck>> + Send>;

pub struct Frames<R> {
    pipe: Pipe<R>,
    walker: Walker,
    /// Of the file, if it has one.
    name: Vec<u8>,
    /// Called for the first member whose blocks lack checksums.
    find_crc: Option<FindCrc>,
    crc: Option<(Sums, Arc<dyn Object>)>,

    /// The offset after the last block so far.
    pub(super) position: u64,
    pub(super) has_ended: bool,
    /// Comes after the blocks before it.
    failure: Option<Error>,
    pub(super) summary: Summary,
}

pub(super) enum Piece {
    Member(Option<Header>),
    Block(BufferedBlock),
}

pub(super) struct BufferedBlock {
    pub offset: u64,
    pub frame: Frame,
    /// Until they are unpacked.
    bytes: Option<Buffer>,
    output: Buffer,
    failure: Option<Damage>,
}

impl BufferedBlock {
    /// Once it has been unpacked.
    pub fn content(self) -> Result<Buffer> {
        self.failure
            .map_or(Ok(self.output), |damage| Err(damage.into()))
    }
}

impl<R: Read> Frames<R> {
    pub fn new(reader: R) -> Self {
        Self {
            pipe: Pipe::new(reader),
            walker: Walker::default(),
            name: Vec::new(),
            find_crc: None,
            crc: None,

            position: 0,
            has_ended: false,
            failure: None,
            summary: Summary::default(),
        }
    }

    /// For a file that need not be LZO.
    pub fn starting_with(mut self, walker: Walker) -> Self {
        self.walker = walker;
        self
    }

    /// For the bytes of `file`, which has this name.
    pub fn of_file(mut self, name: &OsStr, file: &dyn Object) -> Self {
        self.name = name.as_encoded_bytes().into();
        self.summary.storage_warnings = file.warnings();
        self
    }

    pub fn with_crc(
        mut self,
        find: impl FnOnce(Container) -> Result<Option<CrcCheck>> + Send + 'static,
    ) -> Self {
        self.find_crc = Some(Box::new(find));
        self
    }

    /// For a `reader` that starts at the block at `offset`.
    pub fn at_block(reader: R, offset: u64, format: Format) -> Self {
        let mut frames = Self::new(reader);
        frames.pipe.start_at(offset);
        frames.walker = Walker::at_block(offset, format);
        frames.position = offset;
        frames.summary.members = 1;
        frames
    }

    fn look_for_crc(&mut self, container: Container) -> Result<()> {
        let Some(find) = self.find_crc.take() else {
            return Ok(());
        };
        if let Some(check) = find(container)? {
            self.summary.crc = check.verdict;
            self.crc = check.sums.map(|sums| (sums, check.file));
        }
        let coverage = self.summary.crc.coverage;
        self.pipe
            .keep_behind(coverage.map_or(0, |coverage| coverage.piece));
        Ok(())
    }

    /// Adds up to `blocks` blocks, and returns whether the batch got anything. May wait for memory, which earlier batches free.
    pub(super) fn fill(
        &mut self,
        memory: &Arc<Memory>,
        batch: &mut Vec<Piece>,
        blocks: usize,
    ) -> Result<bool> {
        while !self.has_ended && self.failure.is_none() && !is_full(batch, blocks) {
            match self.next(memory) {
                Ok(piece) => batch.extend(piece),
                Err(error) => self.failure = Some(error),
            }
        }
        match &self.failure {
            Some(error) if batch.is_empty() => Err(error.clone()),
            _ => Ok(!batch.is_empty()),
        }
    }

    fn next(&mut self, memory: &Arc<Memory>) -> Result<Option<Piece>> {
        match self.walker.step(&mut self.pipe)? {
            Step::Member(format, header) => {
                self.summary.members += 1;
                if !format.has_checksums() {
                    self.look_for_crc(format.container())?;
                }
                Ok(Some(Piece::Member(header)))
            }
            Step::Block { offset, frame, .. } => {
                self.pipe.release_before(offset);
                self.position = offset + frame.total_len() as u64;
                if !frame.has_checksum() {
                    self.summary.has_unchecked_blocks = true;
                    self.look_for_crc(frame.format.container())?;
                    self.check_crc(offset)?;
                }
                let mut buffers = loop {
                    match memory.try_take(&[frame.total_len(), frame.decoded_len], true) {
                        Some(buffers) => break buffers?,
                        None => memory.wait(),
                    }
                };
                let (output, mut bytes) = (buffers.remove(1), buffers.remove(0));
                bytes.copy_from_slice(self.pipe.peek(offset, frame.total_len())?);
                self.pipe.release_before(self.position);
                Ok(Some(Piece::Block(BufferedBlock {
                    offset,
                    frame,
                    bytes: Some(bytes),
                    output,
                    failure: None,
                })))
            }
            Step::End(ending) => {
                // A file of zero bytes may have lost all that its `.crc` covers.
                if self.summary.members == 0 && ending == Ending::Clean {
                    self.look_for_crc(Container::Hadoop)?;
                }
                let ending = ending.for_name(&self.name);
                self.summary.ending = match &self.crc {
                    Some((sums, file)) => sums.ending(&**file, self.position, ending)?,
                    None => ending,
                };
                self.has_ended = true;
                Ok(None)
            }
        }
    }

    fn check_crc(&mut self, offset: u64) -> Result<()> {
        let Some((sums, file)) = &self.crc else {
            return Ok(());
        };
        let pieces = sums.coverage.widen(offset..self.position);
        let (len, mut first) = (
            (pieces.end - pieces.start) as usize,
            AlignedBytes::default(),
        );
        let bytes = match pieces.start < self.pipe.first_kept() {
            true => {
                first.try_resize(len)?;
                file.read_at(pieces.start, &mut first)?;
                &first[..]
            }
            false => self.pipe.peek(pieces.start, len)?,
        };
        match sums.first_mismatch(pieces.start, bytes)? {
            Some(piece) => Err(crc::mismatch(offset, &piece).into()),
            None => Ok(()),
        }
    }
}

pub(super) fn blocks_of(batch: &[Piece]) -> impl Iterator<Item = &BufferedBlock> {
    batch.iter().filter_map(|piece| match piece {
        Piece::Block(block) => Some(block),
        Piece::Member(_) => None,
    })
}

/// A large block ends its batch, which therefore never waits for memory that it holds itself.
fn is_full(batch: &[Piece], blocks: usize) -> bool {
    batch.len() == MAX_BATCH
        || blocks_of(batch).count() == blocks
        || blocks_of(batch).any(|block| is_large(block.frame.total_len().max(block.output.len())))
}

pub(super) fn unpack(batch: &mut [Piece]) {
    let take_bytes = |piece: &mut Piece| match piece {
        Piece::Block(block) => block.bytes.take(),
        Piece::Member(_) => None,
    };
    let inputs: Vec<Option<Buffer>> = batch.iter_mut().map(take_bytes).collect();
    let (mut blocks, mut outcomes) = (Vec::new(), Vec::new());
    for (piece, bytes) in batch.iter_mut().zip(&inputs) {
        if let (Piece::Block(block), Some(bytes)) = (piece, bytes) {
            blocks.push(Unpack {
                frame: block.frame,
                bytes,
                output: &mut block.output,
            });
            outcomes.push((block.offset, &mut block.failure));
        }
    }
    for (result, (offset, failure)) in unpack_batch(&mut blocks).into_iter().zip(outcomes) {
        *failure = result
            .err()
            .map(|cause| Damage::new(Outcome::Corrupt, offset, cause));
    }
}

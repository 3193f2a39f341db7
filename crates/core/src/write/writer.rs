//! Compressing into one member what a caller writes, on all cores.
//!
//! Unlike [`write_member`](super::write_member), this touches its output only during a call, on the
//! caller's thread. So finished blocks wait for the next call.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::io::{self, Write};
use std::mem;
use std::sync::mpsc::Receiver;

use lzofs_format::STANDARD_BLOCK;
use lzofs_format::lzop::{END_MARKER, Label, Packer, Packing};
use lzofs_threads::sync::Mutex;
use lzofs_threads::{Budget, PerProcess, Permit, Pool, Process, cores, interrupt};

/// For one writer: enough that no core waits for its caller.
const BLOCKS_PER_CORE: usize = 3;
/// Under way in all writers together. Each takes up to half a mebibyte.
const MAX_BLOCKS: usize = 64;

/// What the writers of a process share.
struct Packers {
    pool: Pool,
    blocks: Budget,
    blocks_per_writer: usize,
}

static PACKERS: PerProcess<Packers> = PerProcess::new();

thread_local! {
    static PACKER: RefCell<Packer> = RefCell::new(Packer::new(Packing::default()));
}

#[derive(Default)]
struct Block {
    content: Vec<u8>,
    frame: Vec<u8>,
}

impl Block {
    fn pack(&mut self, packer: &mut Packer) {
        packer.pack(&self.content, &mut self.frame);
        self.content.clear();
    }
}

pub struct MemberWriter<W> {
    output: W,
    filling: Block,
    /// For blocks that are packed on the caller's thread.
    packer: Packer,
    /// In the order of the content. The lock only makes the writer `Sync`.
    under_way: VecDeque<(Mutex<Receiver<Block>>, Permit)>,
    /// Whose threads have those blocks.
    process: Process,
    /// Set while a block may be lost or half written, and for good if that step fails.
    is_broken: bool,
}

impl<W: Write> MemberWriter<W> {
    pub fn new(mut output: W) -> io::Result<Self> {
        output.write_all(&Packing::default().header(Label::PIPE))?;
        Ok(Self {
            output,
            filling: Block::default(),
            packer: Packer::new(Packing::default()),
            under_way: VecDeque::new(),
            process: Process::current(),
            is_broken: false,
        })
    }

    pub fn finish(mut self) -> io::Result<W> {
        self.unless_broken(Self::write_everything)?;
        self.output.write_all(&END_MARKER)?;
        self.output.flush()?;
        Ok(self.output)
    }

    fn unless_broken(&mut self, step: fn(&mut Self) -> io::Result<()>) -> io::Result<()> {
        if self.is_broken {
            let cause = "an earlier write failed in the middle of a block";
            return Err(io::Error::other(cause));
        }
        self.is_broken = true;
        if !self.under_way.is_empty() && !self.process.is_current() {
            let cause = "blocks were left in the parent process; flush before a fork";
            return Err(io::Error::other(cause));
        }
        self.process = Process::current();
        step(self)?;
        self.is_broken = false;
        Ok(())
    }

    /// Sends the full block off, and writes those that are done.
    fn hand_over(&mut self) -> io::Result<()> {
        let packers = PACKERS.get(|| Packers {
            pool: Pool::new("compress", cores()),
            blocks: Budget::new(MAX_BLOCKS),
            blocks_per_writer: (cores() * BLOCKS_PER_CORE).min(MAX_BLOCKS / 2),
        });
        let Some(permit) = packers.blocks.try_take(1) else {
            return self.write_everything();
        };
        let mut block = mem::take(&mut self.filling);
        let packed = packers.pool.start(move || {
            PACKER.with_borrow_mut(|packer| block.pack(packer));
            block
        });
        self.under_way.push_back((Mutex::new(packed), permit));
        while !self.under_way.is_empty() {
            let oldest = self.under_way[0].0.lock();
            self.filling = match oldest.try_recv() {
                Ok(block) => block,
                Err(_) if self.under_way.len() < packers.blocks_per_writer => break,
                Err(_) => interrupt::receive(&oldest)?,
            };
            drop(oldest);
            self.under_way.pop_front();
            self.output.write_all(&self.filling.frame)?;
        }
        Ok(())
    }

    /// The last block is packed here, so a small file starts no thread.
    fn write_everything(&mut self) -> io::Result<()> {
        self.filling.frame.clear();
        if !self.filling.content.is_empty() {
            self.filling.pack(&mut self.packer);
        }
        for (packed, _permit) in self.under_way.drain(..) {
            let block = interrupt::receive(&packed.into_inner())?;
            self.output.write_all(&block.frame)?;
        }
        self.output.write_all(&self.filling.frame)
    }
}

impl<W: Write> Write for MemberWriter<W> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        if self.filling.content.len() == STANDARD_BLOCK || self.is_broken {
            self.unless_broken(Self::hand_over)?;
        }
        let content = &mut self.filling.content;
        let room = STANDARD_BLOCK - content.len();
        content.reserve_exact(room);
        content.extend_from_slice(&data[..data.len().min(room)]);
        Ok(data.len().min(room))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_broken(Self::write_everything)?;
        self.output.flush()
    }
}

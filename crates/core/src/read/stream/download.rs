//! Fetching a remote file in order, over many connections.

use std::collections::VecDeque;
use std::io::{self, BufRead, Cursor, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};

use lzofs_format::error::Result;
use lzofs_storage::Object;
use lzofs_threads::{Budget, Permit, Pool, interrupt};

const CHUNK: u64 = 2 << 20;
/// The first step past the expected end. Each later one doubles the overrun.
const OVERRUN: u64 = 512 << 10;
/// A reader that stops early should waste little, and one that goes on never wait.
const FIRST_DEPTH: usize = 8;
const MAX_DEPTH: usize = 32;

type Reply = Receiver<Result<Vec<u8>>>;

/// What the downloads of one process share.
pub struct Downloads {
    requests: Pool,
    chunks: Budget,
}

impl Downloads {
    pub fn new() -> Arc<Self> {
        Arc::new(Self {
            requests: Pool::new("download", 256),
            chunks: Budget::new(MAX_DEPTH),
        })
    }

    /// Reads from the start of `expected` to the end of the file, but ahead only within it.
    pub fn start(self: &Arc<Self>, object: Arc<dyn Object>, expected: Range<u64>) -> Download {
        Download {
            downloads: Arc::clone(self),
            next_offset: expected.start,
            expected_end: expected.end.min(object.status().size()),
            overrun: 0,
            depth: FIRST_DEPTH,
            object,
            queued: VecDeque::new(),
            current: Cursor::default(),
            is_wanted: Arc::default(),
        }
    }
}

pub struct Download {
    downloads: Arc<Downloads>,
    object: Arc<dyn Object>,
    next_offset: u64,
    expected_end: u64,
    overrun: u64,
    depth: usize,
    queued: VecDeque<(Reply, Option<Permit>)>,
    current: Cursor<Vec<u8>>,
    /// Requests stop when this is dropped.
    is_wanted: Arc<()>,
}

impl Download {
    fn queue_requests(&mut self, mut spare: Vec<u8>) {
        if self.queued.is_empty() && self.next_offset >= self.expected_end {
            let step = self.overrun.max(OVERRUN);
            self.overrun += step;
            self.expected_end = (self.next_offset + step).min(self.object.status().size());
        }
        while self.next_offset < self.expected_end && self.queued.len() < self.depth {
            let permit = self.downloads.chunks.try_take(1);
            if permit.is_none() && self.queued.len() >= 2 {
                break;
            }
            let offset = self.next_offset;
            let len = CHUNK.min(self.expected_end - offset);
            self.next_offset += len;
            let mut chunk = std::mem::take(&mut spare);
            let (object, is_wanted) = (Arc::clone(&self.object), Arc::downgrade(&self.is_wanted));
            let (done, receiver) = mpsc::sync_channel(1);
            self.queued.push_back((receiver, permit));
            self.downloads.requests.spawn(move || {
                chunk.resize(len as usize, 0);
                let gave_up = move || is_wanted.strong_count() == 0;
                let read = interrupt::scope(gave_up, || object.read_at(offset, &mut chunk));
                let _ = done.send(read.map(|()| chunk));
            });
        }
    }
}

/// Must not be read again after an error.
impl Read for Download {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.current.fill_buf()?.is_empty() {
            let spare = std::mem::take(&mut self.current).into_inner();
            self.queue_requests(spare);
            if let Some((chunk, _permit)) = self.queued.pop_front() {
                self.current = Cursor::new(interrupt::receive(&chunk)??);
                self.depth = MAX_DEPTH.min(self.depth + 3);
            }
        }
        self.current.read(into)
    }
}

//! Work on the chunks of many files, done on all cores and given out in order.
//!
//! The caller's thread cuts the chunks, whenever it asks for a result. So a pipeline has no thread
//! of its own, and one that is left half read does nothing and can be dropped at any time.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::Receiver;

use lzofs_threads::{Pool, interrupt};

use crate::dialect::Dialect;
use crate::error::Faulty;
use crate::text::chunks::{Chunk, Chunks, Top};
use crate::{Content, Input, Result};

/// Each takes up to 1 MiB of the cache, which has at least 64.
const MAX_FILES_AHEAD: usize = 32;
const CHUNKS_PER_THREAD: usize = 2;

/// The threads that all pipelines of a table share.
pub struct Workers {
    threads: usize,
    parsers: Pool,
    openers: Pool,
}

impl Workers {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            threads,
            parsers: Pool::new("rows", threads),
            openers: Pool::new("open", 8 * MAX_FILES_AHEAD),
        })
    }
}

/// What is done with each chunk of one file.
pub trait Work: Send + Sync + 'static {
    type Output: Send + 'static;

    fn rows_per_chunk(&self) -> usize;

    fn run(&self, chunk: &Chunk) -> Faulty<Self::Output>;
}

/// Makes the work for a file whose top has been read.
pub type Plan<W> = Box<dyn FnMut(&Arc<dyn Input>, &Top) -> Result<W> + Send>;
type Opened = lzofs_format::error::Result<Box<dyn Content>>;
/// With the chunk's buffer, for reuse.
type Running<W> = Receiver<(Result<<W as Work>::Output>, Vec<u8>)>;

struct Current<W> {
    input: Arc<dyn Input>,
    chunks: Chunks,
    work: Arc<W>,
    rows_per_chunk: usize,
}

/// Ends after its first error, which comes after the results of all earlier chunks.
pub struct Pipeline<W: Work> {
    workers: Arc<Workers>,
    dialect: Arc<Dialect>,
    plan: Plan<W>,
    unopened: std::vec::IntoIter<Arc<dyn Input>>,
    opening: VecDeque<(Arc<dyn Input>, Receiver<Opened>)>,
    files_ahead: usize,
    current: Option<Current<W>>,
    running: VecDeque<(Arc<dyn Input>, Running<W>)>,
    spare_buffers: Vec<Vec<u8>>,
    /// How the cutting of chunks has ended.
    ending: Option<Result<()>>,
}

impl<W: Work> Pipeline<W> {
    pub fn new(
        workers: Arc<Workers>,
        dialect: &Arc<Dialect>,
        inputs: Vec<Arc<dyn Input>>,
        plan: Plan<W>,
    ) -> Self {
        Self {
            workers,
            dialect: Arc::clone(dialect),
            plan,
            unopened: inputs.into_iter(),
            opening: VecDeque::new(),
            files_ahead: 1,
            current: None,
            running: VecDeque::new(),
            spare_buffers: Vec::new(),
            ending: None,
        }
    }

    fn open_next(&mut self) -> Result<Option<Current<W>>> {
        for input in self
            .unopened
            .by_ref()
            .take(self.files_ahead - self.opening.len())
        {
            let own = Arc::clone(&input);
            self.opening
                .push_back((input, self.workers.openers.start(move || own.open())));
        }
        // A reader that leaves after a few rows has cost only a few files.
        self.files_ahead = MAX_FILES_AHEAD.min(8 * self.files_ahead);
        let Some((input, opened)) = self.opening.pop_front() else {
            return Ok(None);
        };
        let content = interrupt::receive(&opened).flatten();
        let chunks = Chunks::new(
            &input,
            content.map_err(|cause| input.failed(cause))?,
            &self.dialect,
        )?;
        let work = (self.plan)(&input, &chunks.top)?;
        Ok(Some(Current {
            input,
            chunks,
            rows_per_chunk: work.rows_per_chunk(),
            work: Arc::new(work),
        }))
    }

    /// Starts the work on one more chunk. Returns false if there is none.
    fn start_next(&mut self) -> Result<bool> {
        loop {
            if let Some(current) = &mut self.current {
                let spare = self.spare_buffers.pop().unwrap_or_default();
                if let Some(chunk) = current.chunks.next(current.rows_per_chunk, spare)? {
                    let (input, work) = (Arc::clone(&current.input), Arc::clone(&current.work));
                    let done = self.workers.parsers.start(move || {
                        let output = work
                            .run(&chunk)
                            .map_err(|fault| chunk.error(&*input, *fault));
                        (output, chunk.text)
                    });
                    self.running.push_back((Arc::clone(&current.input), done));
                    return Ok(true);
                }
            }
            self.current = self.open_next()?;
            if self.current.is_none() {
                return Ok(false);
            }
        }
    }

    fn stop(&mut self, ending: Result<()>) {
        (self.current, self.ending) = (None, Some(ending));
        self.opening.clear();
    }
}

impl<W: Work> Iterator for Pipeline<W> {
    type Item = Result<(Arc<dyn Input>, W::Output)>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ending.is_none()
            && self.running.len() <= CHUNKS_PER_THREAD * self.workers.threads
        {
            match self.start_next() {
                Ok(true) => {}
                ended => self.stop(ended.map(drop)),
            }
        }
        let Some((input, done)) = self.running.pop_front() else {
            return self.ending.replace(Ok(()))?.err().map(Err);
        };
        let done = interrupt::check().and_then(|()| interrupt::receive(&done));
        let output = done
            .map_err(|cause| input.failed(cause))
            .and_then(|(output, buffer)| {
                self.spare_buffers.push(buffer);
                output
            });
        if output.is_err() {
            self.stop(Ok(()));
            self.running.clear();
        }
        Some(output.map(|output| (input, output)))
    }
}

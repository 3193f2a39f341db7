//! The async runtime, and how to wait for it. Neither it nor its clients survive a `fork`.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::Instant;

use lzofs_format::error::{Error, Result};
use lzofs_threads::PerProcess;
use lzofs_threads::interrupt::{self, CHECK_EVERY};
use tokio::runtime::{Builder, Runtime};

/// They only move bytes and decrypt them.
const MAX_WORKERS: usize = 8;

fn runtime() -> Result<&'static Runtime> {
    static RUNTIME: PerProcess<Result<Runtime>> = PerProcess::new();
    let runtime = RUNTIME.get(|| {
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(lzofs_threads::cores().min(MAX_WORKERS));
        Ok(builder.thread_name("lzofs-network").enable_all().build()?)
    });
    runtime.as_ref().map_err(Error::clone)
}

struct Unpark(Thread);

impl Wake for Unpark {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

/// Runs `work` on this thread, which may belong to a runtime of the library's caller: tokio's own
/// `block_on` would panic there.
pub fn wait<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let _inside = runtime()?.enter();
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut work = pin!(tokio::task::unconstrained(work));
    let mut checked = Instant::now();
    loop {
        if let Poll::Ready(result) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return result;
        }
        thread::park_timeout(CHECK_EVERY);
        if checked.elapsed() >= CHECK_EVERY {
            interrupt::check()?;
            checked = Instant::now();
        }
    }
}

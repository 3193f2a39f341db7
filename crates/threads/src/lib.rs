//! Threads and waiting. Python's `multiprocessing` forks, and a user may press Ctrl-C at any time,
//! so the locks here survive a fork, and a long wait ends when its caller gives up.

mod budget;
mod deferred;
pub mod interrupt;
mod per_process;
mod pipeline;
mod pool;
pub mod sync;

pub use budget::{Budget, Permit};
pub use deferred::Deferred;
pub use per_process::{PerProcess, Process};
pub use pipeline::{for_each_in_parallel, map_in_parallel, ordered_pipeline};
pub use pool::Pool;

use std::num::NonZeroUsize;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

//! Threads and waiting, as the layers above need them.

mod budget;
mod deferred;
pub mod interrupt;
mod per_process;
mod pipeline;
mod pool;
pub mod sync;

pub use budget::{Budget, Permit};
pub use deferred::Deferred;
pub use per_process::PerProcess;
pub use pipeline::{for_each_in_parallel, ordered_pipeline};
pub use pool::Pool;

use std::num::NonZeroUsize;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZeroUsize::get)
}

/// A name as messages show it: quoted and escaped where a shell or a terminal needs that.
pub fn shown(name: &(impl AsRef<std::ffi::OsStr> + ?Sized)) -> os_display::Quoted<'_> {
    os_display::Quotable::maybe_quote(name.as_ref())
}

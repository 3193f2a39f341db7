//! Getting a file's block map: the scan, the scouts that speed it up, the schedule that scans
//! share, and the store that spares a second scan.

mod file_input;
mod schedule;
mod scout;
mod scouting;
mod store;
#[cfg(test)]
mod tests;
mod walk;

pub use file_input::FileInput;
pub use schedule::{Scheduler, Turn};
pub use store::Store;
pub use walk::{first_header, scan, scan_from, with_garbage_judged};

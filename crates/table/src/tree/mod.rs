//! Which names a folder of sources shows, and what each stands for. Lookups, listings and the
//! commands' walks all ask here, so they cannot disagree.

mod admission;
mod decoded;
mod filter;
mod heads;
pub(crate) mod hive_writes;
mod pairs;
mod parallel;
mod rules;
mod spark_log;
mod table;
mod target;
mod views;
pub(crate) mod walk;

pub use admission::Memory;
pub use filter::NameFilter;
pub use rules::Tree;
pub use target::{Target, View, Views};

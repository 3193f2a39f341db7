//! Which names a folder of sources shows, and what each stands for. Lookups, listings and the
//! commands' walks all ask here, so they cannot disagree.

mod filter;
mod heads;
pub mod names;
mod table;
mod tree;
mod views;
mod walk;

pub use filter::NameFilter;
pub use tree::{Target, Tree, View, Views};
pub use walk::{Visit, Walked};

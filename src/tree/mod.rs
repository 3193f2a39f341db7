//! Which names a folder of sources shows, and what each stands for. Lookups, listings and the
//! commands' walks all ask here, so they cannot disagree.

mod filter;
mod heads;
pub mod names;
mod namespace;
mod table;
mod views;
mod walk;

pub use filter::NameFilter;
pub use namespace::{Namespace, Target, View, Views};
pub use walk::{Visit, Walked};

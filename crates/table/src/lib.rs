//! Which files a folder or a table holds. The mount, every command and the libraries ask here, so
//! they cannot disagree.
//!
//! [`find_files`] goes from sources to files. [`Tree`] applies the same rules to one name or one
//! folder at a time, as a mount must.

mod ahead;
mod concat;
mod contents;
mod expanded;
mod files;
mod json;
mod left_out;
pub mod managed;
mod outage;
pub mod partitions;
mod parts;
mod selection;
pub mod ticket;
mod tree;

pub use ahead::open_ahead;
pub use concat::{RowsError, write_rows};
pub use contents::{Contents, Format, parquet_footer};
pub use files::{DataFile, Named, SourceFiles, Wanted, find_files, table_files};
pub use json::json_about;
pub use left_out::Reason;
pub use outage::Outages;
pub use parts::{ListedPart, Options, listed_portion, parts_of};
pub use selection::Selection;
pub use tree::{Memory, NameFilter, Target, Tree, View, Views};

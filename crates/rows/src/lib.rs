//! A table's text as typed Arrow batches. A value arrives as its writer meant it, or the read fails.
//!
//! [`Table::describe`] turns [`RowOptions`] and a table's files into a schema, and
//! [`Table::batches`] reads any of those files, in order and on all cores.
//!
//! | Step | Module | Runs on |
//! |---|---|---|
//! | Bytes become UTF-8, lose their header, and are cut into chunks of whole rows | `text` | The caller's thread |
//! | A chunk is cut into fields, and those that are wanted become columns | `text::fields`, `decode` | A pool |
//! | One field's text becomes a value | `values` | The same |

mod column;
mod ddl;
mod decode;
mod dialect;
mod error;
mod infer;
mod input;
mod names;
mod options;
mod pipeline;
mod scan;
mod schema;
mod stored;
mod table;
mod text;
mod values;

pub use ddl::{Ddl, field_of, type_of};
pub use decode::INFER_ALL;
pub use error::{Error, Problem, Result};
pub use input::{Content, Input};
pub use options::{BadValues, Escape, ExtraFields, Format, Infer, RowOptions};
pub use scan::Batches;
pub use schema::TableSchema;
pub use stored::StoredText;
pub use table::Table;
pub use text::encoding::Encoding;

/// How many arrays, maps and structs may lie inside one another.
const MAX_NESTING: usize = 64;

//! Files that `split` or Clonezilla has cut into volumes: `a.lzo.aa`, `a.lzo.ab` and so on.
//!
//! A [`Joined`] folder shows a set as one more regular file, `a.lzo`, beside its volumes. So nothing
//! above the storage needs a second way to read, index or split it. A folder with no name like a
//! volume's is listed with no further request.

mod folder;
mod names;
mod object;
mod set;

pub use folder::{Joined, without_later_volumes};

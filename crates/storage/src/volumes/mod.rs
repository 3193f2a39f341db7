//! Files that `split` or Clonezilla has cut into volumes: `a.lzo.aa`, `a.lzo.ab` and so on.
//!
//! A [`Joined`] folder shows a set as one more regular file, `a.lzo`, beside its volumes. So nothing
//! above the storage needs a second way to read, index or split it. A folder with no name like a
//! volume's is listed with no further request.
//!
//! Names only suggest a set (`names.rs`). Which files belong to it is settled in `survey.rs`, from a
//! few bytes at the ends of some volumes (`looks.rs`). A set that has lost its start is still a set,
//! so that whoever checks a folder hears of it.

mod folder;
mod looks;
mod names;
mod object;
mod set;
mod survey;

pub use folder::{Joined, without_later_volumes};
pub use names::is_volume_name;

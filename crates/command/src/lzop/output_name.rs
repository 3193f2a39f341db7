//! Where the output for an input or a member goes.

use std::path::PathBuf;

use super::options::{Destination, Options};

pub enum OutputName {
    /// The one output of `-c` or `-o`.
    Joint,
    /// `folder` is the user's choice. `name` may have folders in it, which are not trusted.
    Own { folder: PathBuf, name: PathBuf },
}

impl OutputName {
    /// For messages and listings.
    pub fn path(&self, options: &Options) -> PathBuf {
        match (self, &options.destination) {
            (Self::Own { folder, name }, _) => folder.join(name),
            (Self::Joint, Destination::File(path)) => path.clone(),
            (Self::Joint, _) => "<stdout>".into(),
        }
    }
}

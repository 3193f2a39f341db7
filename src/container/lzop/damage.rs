//! How a file ends, in the words that logs and reports use.

pub use crate::error::{Damage, Outcome};

/// What follows a file's last whole block.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Clean,
    /// Bytes after the last member that hold no sign of lost data.
    Garbage {
        offset: u64,
    },
    /// `lost` is the least number of decompressed bytes that are missing, and never zero.
    Damaged {
        damage: Damage,
        lost: u32,
    },
}

impl Ending {
    pub fn damaged(outcome: Outcome, offset: u64, cause: impl ToString) -> Self {
        Self::Damaged {
            damage: Damage::new(outcome, offset, cause),
            lost: 1,
        }
    }

    pub fn damage(&self) -> Option<&Damage> {
        match self {
            Self::Damaged { damage, .. } => Some(damage),
            _ => None,
        }
    }

    /// The oddities that lose no data, in a file of `members` members that ends this way.
    pub fn warnings(&self, members: usize) -> Vec<String> {
        let mut warnings = Vec::new();
        if members == 0 && *self == Self::Clean {
            warnings.push("the file has zero bytes".to_owned());
        }
        if members > 1 {
            warnings.push(format!(
                "{members} members: Hadoop and the index cover only the first"
            ));
        }
        if let Self::Garbage { offset } = self {
            warnings.push(format!("trailing garbage at offset {offset} is ignored"));
        }
        warnings
    }
}

//! How a file ends, in the words that logs and reports use.

use crate::error::{Damage, Outcome};

/// What follows a file's last whole block.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Ending {
    #[default]
    Clean,
    /// A few bytes after the last member that hold no sign of lost data.
    Garbage { offset: u64 },
    /// Zeros from the last end marker on, which are probably padding.
    Zeros { offset: u64 },
    /// lzop accepts the last end marker, but what follows it stands for lost data: zeros where more
    /// blocks were due, or too many other bytes to drop. Either counts as a truncation.
    Suspect { damage: Damage, is_zeros: bool },
    /// `lost` is the least number of decompressed bytes that are missing, and never zero.
    Damaged { damage: Damage, lost: u32 },
}

impl Ending {
    pub fn damaged(outcome: Outcome, offset: u64, cause: impl ToString) -> Self {
        Self::Damaged {
            damage: Damage::new(outcome, offset, cause),
            lost: 1,
        }
    }

    /// The same damage, known to cost this many decompressed bytes.
    pub fn losing(mut self, bytes: usize) -> Self {
        if let Self::Damaged { lost, .. } = &mut self {
            *lost = u32::try_from(bytes).unwrap_or(u32::MAX).max(1);
        }
        self
    }

    pub fn damage(&self) -> Option<&Damage> {
        match self {
            Self::Damaged { damage, .. } | Self::Suspect { damage, .. } => Some(damage),
            _ => None,
        }
    }

    /// The damage that a reader must meet, and the bytes that it stands for.
    pub fn loss(&self, allow_truncated: bool) -> Option<(&Damage, u32)> {
        let lost = match self {
            Self::Damaged { lost, .. } => *lost,
            _ => 1,
        };
        let is_accepted = |damage: &Damage| allow_truncated && damage.outcome == Outcome::Truncated;
        let damage = self.damage().filter(|damage| !is_accepted(damage))?;
        Some((damage, lost))
    }

    /// The oddities that lose no data, in a file of `members` members that ends this way.
    pub fn warnings(&self, members: usize) -> Vec<String> {
        let mut warnings = Vec::new();
        if members == 0 && *self == Self::Clean {
            warnings.push("the file has zero bytes".to_owned());
        }
        if members > 1 {
            warnings.push(format!(
                "{members} members: hadoop-lzo and the index cover only the first"
            ));
        }
        match *self {
            Self::Garbage { offset } => {
                warnings.push(format!("trailing garbage at offset {offset} is ignored"));
            }
            Self::Zeros { offset } => warnings.push(format!(
                "there are only zeros from offset {offset} on, which may be padding or data lost \
                 in a crash"
            )),
            Self::Clean | Self::Suspect { .. } | Self::Damaged { .. } => {}
        }
        warnings
    }
}

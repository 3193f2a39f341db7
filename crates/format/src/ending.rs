//! How a file ends, in the words that logs and reports use.

use crate::error::{Damage, Outcome, Tolerance};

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
    /// blocks were due, or other bytes that must not be dropped. Either counts as a truncation.
    Suspect { damage: Damage, tail: Tail },
    /// `lost` is the least number of decompressed bytes that are missing, and never zero.
    Damaged { damage: Damage, lost: u32 },
}

/// What makes the bytes after an end marker suspect.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    Zeros,
    /// They are few, but hold a line end.
    Lines,
    Long,
}

fn at_the_end(outcome: Outcome, offset: u64, cause: impl ToString) -> Damage {
    Damage {
        cure: (outcome == Outcome::Truncated).then_some(Tolerance::Truncated),
        ..Damage::new(outcome, offset, cause)
    }
}

/// Whether a compressed file, or the file that was compressed, is named as a tar.
pub(crate) fn is_tar_name(name: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    [".tar", ".tar.lzo", ".tzo"]
        .iter()
        .any(|suffix| name.ends_with(suffix.as_bytes()))
}

impl Ending {
    pub fn damaged(outcome: Outcome, offset: u64, cause: impl ToString) -> Self {
        Self::Damaged {
            damage: at_the_end(outcome, offset, cause),
            lost: 1,
        }
    }

    /// Of an lzop file whose last whole block ends with the file, at `offset`.
    pub(crate) fn unterminated(offset: u64) -> Self {
        let cause = "the file ends after a whole block, without an end marker";
        let damage = Damage {
            cure: Some(Tolerance::Unterminated),
            ..Damage::new(Outcome::Truncated, offset, cause)
        };
        Self::Damaged { damage, lost: 1 }
    }

    pub(crate) fn suspect(tail: Tail, offset: u64, cause: impl ToString) -> Self {
        let damage = at_the_end(Outcome::Truncated, offset, cause);
        Self::Suspect { damage, tail }
    }

    /// The same for a file of this name. A tar knows its own end, so a few lines after it are no rows.
    pub fn for_name(self, name: &[u8]) -> Self {
        match is_tar_name(name) {
            true => self.for_tar(),
            false => self,
        }
    }

    pub(crate) fn for_tar(self) -> Self {
        match self {
            Self::Suspect {
                damage: Damage { offset, .. },
                tail: Tail::Lines,
            } => Self::Garbage { offset },
            other => other,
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
    pub fn loss(&self, tolerance: impl Into<Tolerance>) -> Option<(&Damage, u32)> {
        let lost = match self {
            Self::Damaged { lost, .. } => *lost,
            _ => 1,
        };
        let tolerance = tolerance.into();
        let is_accepted = |damage: &Damage| damage.cure.is_some_and(|cure| cure <= tolerance);
        let damage = self.damage().filter(|damage| !is_accepted(damage))?;
        Some((damage, lost))
    }

    /// The warning about damage that `tolerance` accepts. A reader who expects no end marker gets
    /// none about that.
    pub fn tolerated(&self, tolerance: Tolerance) -> Option<String> {
        let is_warned = tolerance == Tolerance::Truncated && self.loss(tolerance).is_none();
        (self.damage().filter(|_| is_warned)).map(Damage::without_advice)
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

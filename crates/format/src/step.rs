//! What a walk finds next.

use crate::lzop::Header;
use crate::{Ending, Format, Frame};

pub enum Step {
    /// Hadoop's container has no header.
    Member(Format, Option<Header>),
    /// A block that lies wholly within the input.
    Block {
        offset: u64,
        frame: Frame,
        fingerprint: u32,
    },
    /// The last step.
    End(Ending),
}

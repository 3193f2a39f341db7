//! Chooses how many bytes a usual step stores, from what the block has just shown.
//!
//! A narrow store is the quicker one, but each step that does not fit in it costs a mispredicted
//! branch. So a block starts narrow, turns wide once too many steps of one window have not fitted,
//! and tries again some windows later. On Zen 3 the narrow store is a tenth faster on a CSV, and a
//! quarter slower on a log.

pub const NARROW: usize = 16;
pub const WIDE: usize = 32;

/// About one in forty of a window's steps. With more, the mispredictions outweigh the gain.
const MISFITS_ALLOWED: u8 = 8;

/// So many that trying again costs data with long matches less than 1%.
const WIDE_WINDOWS: u8 = 32;

#[derive(Default)]
pub struct Width {
    /// The steps of this window that a narrow store did not fit.
    misfits: u8,
    wide_windows_left: u8,
}

impl Width {
    #[inline(always)]
    pub fn is_narrow(&self) -> bool {
        self.wide_windows_left == 0
    }

    #[inline(always)]
    pub fn start_window(&mut self) {
        self.misfits = 0;
        self.wide_windows_left = self.wide_windows_left.saturating_sub(1);
    }

    #[inline(always)]
    pub fn count_misfit(&mut self) {
        if self.misfits < MISFITS_ALLOWED {
            self.misfits += 1;
        } else {
            self.wide_windows_left = WIDE_WINDOWS;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_many_misfits_in_one_window_widen_the_store_and_not_for_good() {
        let mut width = Width::default();
        for _ in 0..3 {
            width.start_window();
            (0..MISFITS_ALLOWED).for_each(|_| width.count_misfit());
            assert!(width.is_narrow());
        }
        width.count_misfit();
        for _ in 0..WIDE_WINDOWS {
            assert!(!width.is_narrow());
            width.start_window();
        }
        assert!(width.is_narrow());
    }
}

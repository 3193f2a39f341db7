//! State that does not survive a `fork`.

use std::sync::OnceLock;

/// The process in which something was made.
#[derive(Clone, Copy)]
pub struct Process(u32);

impl Process {
    pub fn current() -> Self {
        Self(std::process::id())
    }

    /// False in a child of `fork`.
    pub fn is_current(self) -> bool {
        self.0 == Self::current().0
    }
}

/// A value that each process makes for itself. A child neither uses nor drops its parent's, and
/// takes no lock that a thread of its parent may have held.
pub struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: Process,
    value: OnceLock<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        let generation = self.0.get_or_init(|| {
            Box::new(Generation {
                process: Process::current(),
                value: OnceLock::new(),
                child: Self::new(),
            })
        });
        match generation.process.is_current() {
            true => generation.value.get_or_init(make),
            false => generation.child.get(make),
        }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for Generation<T> {
    fn drop(&mut self) {
        if !self.process.is_current() {
            std::mem::forget(self.value.take());
        }
    }
}

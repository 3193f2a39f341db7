//! State that does not survive a `fork`.

use std::sync::OnceLock;

/// A value that each process makes for itself. A child neither uses nor drops its parent's, and
/// takes no lock that a thread of its parent may have held.
pub struct PerProcess<T>(OnceLock<Box<Generation<T>>>);

struct Generation<T> {
    process: u32,
    value: OnceLock<T>,
    child: PerProcess<T>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    pub fn get(&self, make: impl FnOnce() -> T) -> &T {
        let process = std::process::id();
        let generation = self.0.get_or_init(|| {
            Box::new(Generation {
                process,
                value: OnceLock::new(),
                child: Self::new(),
            })
        });
        match generation.process == process {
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
        if self.process != std::process::id() {
            std::mem::forget(self.value.take());
        }
    }
}

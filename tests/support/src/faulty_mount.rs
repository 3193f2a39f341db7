//! A mount whose source misbehaves on demand.

use tempfile::TempDir;

use crate::eventually;
use crate::faulty_source::FaultySource;
use crate::mount::{Mount, folder};
use crate::sources::Sources;

/// The fields are in the order in which they must go.
pub struct FaultyMount {
    pub mount: Mount,
    pub storage: FaultySource,
    _storage_mountpoint: TempDir,
    pub sources: Sources,
}

impl FaultyMount {
    pub fn new(options: &[&str]) -> Self {
        let (sources, mountpoint) = (Sources::new(), folder());
        let storage = FaultySource::mount(sources.root(), mountpoint.path());
        Self {
            storage: storage.expect("these tests need FUSE"),
            mount: Mount::new(mountpoint.path(), options),
            _storage_mountpoint: mountpoint,
            sources,
        }
    }

    #[track_caller]
    pub fn wait_until_held(&self, name: &str) {
        eventually("a read is held", || self.storage.counts(name).held > 0);
    }
}

impl Drop for FaultyMount {
    /// The daemon cannot end while one of its reads is held.
    fn drop(&mut self) {
        self.storage.heal_all();
    }
}

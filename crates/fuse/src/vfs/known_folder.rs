//! What is remembered of a folder of the source while the kernel knows it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use lzofs_storage::{Folder, Identity, Version};
use lzofs_table::NameFilter;
use parking_lot::Mutex;

#[derive(Debug)]
pub struct KnownFolder {
    /// Relative to the root.
    pub path: PathBuf,
    pub parent_key: u64,
    /// Only where the kernel checks permissions, and not for the root.
    pub checked: Mutex<Option<CheckedRights>>,
    /// The names of the latest listing, which hold while the folder has this version.
    pub listed: Mutex<Option<Arc<(Version, NameFilter)>>>,
    /// Whether its latest listing failed, and showed placeholders.
    pub has_placeholders: AtomicBool,
}

/// The folder against which the kernel has checked its callers' rights.
#[derive(Clone, Copy, Debug)]
pub struct CheckedRights {
    pub identity: Identity,
    /// A hash of the owners, modes and ACLs from the root down to here, if all could be read.
    pub rights: Option<u64>,
}

impl CheckedRights {
    /// Of `folder`, whose parent has the rights `above`.
    pub fn of(folder: &dyn Folder, above: Option<u64>) -> Option<Self> {
        let (acl, status) = match folder.acl(".".as_ref()).ok()? {
            Some(with_acl) => with_acl,
            None => (Vec::new(), folder.status().ok()?),
        };
        let mut hasher = DefaultHasher::new();
        (above?, status.mode, status.uid, status.gid, acl).hash(&mut hasher);
        Some(Self {
            identity: status.version.identity,
            rights: Some(hasher.finish()),
        })
    }
}

impl KnownFolder {
    pub const ROOT_RIGHTS: Option<u64> = Some(0);

    pub fn new(path: PathBuf, parent_key: u64, checked: Option<CheckedRights>) -> Self {
        Self {
            path,
            parent_key,
            checked: Mutex::new(checked),
            listed: Mutex::default(),
            has_placeholders: AtomicBool::new(false),
        }
    }

    pub fn rights(&self) -> Option<u64> {
        let checked = *self.checked.lock();
        checked.map_or(Self::ROOT_RIGHTS, |checked| checked.rights)
    }

    /// Goes on with the folder now at this path, if the kernel's checks hold for it. Many network
    /// filesystems give a folder a new identity whenever it has dropped out of their cache.
    pub fn adopt(&self, now: Option<CheckedRights>) -> bool {
        let mut checked = self.checked.lock();
        let holds = checked.zip(now).is_none_or(|(then, now)| {
            then.identity == now.identity || then.rights.is_some() && then.rights == now.rights
        });
        if holds {
            *checked = now;
        }
        holds
    }
}

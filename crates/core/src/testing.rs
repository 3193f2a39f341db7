//! Clients and storages for unit tests.

pub use lzofs_samples::*;

use std::sync::Arc;
use std::time::Duration;

use lzofs_format::BlockMap;
use lzofs_format::error::Result;
use lzofs_samples::memory::MemoryStorage;
use lzofs_storage::Profile;

use crate::client::{Client, Settings, Source};
use crate::part::PartReader;
use crate::read::IndexedFile;
use crate::scan::{self, Scheduler};

pub fn scan(bytes: &[u8], earlier: Option<&BlockMap>) -> BlockMap {
    scan::scan(
        &*memory::object(bytes),
        earlier,
        Scheduler::default().awaited_turn(),
    )
    .unwrap()
}

/// For what must happen at all, however slow the machine.
pub const PATIENCE: Duration = Duration::from_secs(30);

pub fn client() -> Arc<Client> {
    Client::new(Settings::for_threads(2))
}

/// The file `a`, alone in a storage.
pub fn stored(profile: Profile, bytes: &[u8]) -> Arc<MemoryStorage> {
    let storage = MemoryStorage::new(profile);
    storage.write("a", bytes);
    storage
}

pub fn open_in(client: &Client, storage: &Arc<MemoryStorage>) -> Source {
    client.open(&storage.root(), "a".as_ref()).unwrap()
}

pub fn open(bytes: &[u8]) -> Arc<IndexedFile> {
    let client = client();
    client
        .indexed(&open_in(&client, &stored(Profile::DISK, bytes)))
        .unwrap()
}

/// The good bytes, and how they ended.
pub fn read_all(reader: &mut PartReader) -> (Vec<u8>, Result<()>) {
    let mut bytes = Vec::new();
    loop {
        match reader.slice_at(bytes.len() as u64) {
            Ok(Some(slice)) => bytes.extend_from_slice(&slice),
            end => return (bytes, end.map(drop)),
        }
    }
}

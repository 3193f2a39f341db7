//! Clients and storages for unit tests.

pub use lzofs_samples::*;

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use lzofs_format::BlockMap;
use lzofs_format::cuts::SplitSize;
use lzofs_format::error::Result;
use lzofs_samples::memory::MemoryStorage;
use lzofs_storage::Profile;

use crate::client::{Client, Settings, Source};
use crate::part::{Access, Part, PartId, PartReader, Portion};
use crate::read::IndexedFile;
use crate::scan::{self, Scheduler};
use crate::split::SplitRules;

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

pub const REMOTE: Profile = Profile::network(64);
pub const MIB: usize = 1 << 20;

pub const THROUGH: Access = Access::Through(0..u64::MAX);

pub fn whole(client: &Arc<Client>, storage: &Arc<MemoryStorage>, access: Access) -> PartReader {
    Part::new(client, &open_in(client, storage), Portion::Whole)
        .open(access)
        .unwrap()
}

pub fn by_map(client: &Arc<Client>, storage: &Arc<MemoryStorage>) -> PartReader {
    let mut reader = whole(client, storage, THROUGH);
    reader.size().unwrap();
    reader
}

pub fn in_parts(count: u64) -> SplitRules {
    SplitRules::lines(SplitSize::AtMostParts(NonZeroU64::new(count).unwrap()))
}

/// As a worker that shares nothing with the others would read it. Also says whether it scanned.
pub fn part(
    storage: &Arc<MemoryStorage>,
    rules: SplitRules,
    id: PartId,
    must_scan: bool,
) -> (Result<Vec<u8>>, bool) {
    let client = client();
    let portion = Portion::Named {
        id,
        rules,
        must_scan,
    };
    let reading = Part::new(&client, &open_in(&client, storage), portion).open(THROUGH);
    let bytes = reading.and_then(|mut reading| {
        let (bytes, end) = read_all(&mut reading);
        end.map(|()| bytes)
    });
    (bytes, client.counters.scanned.load(Relaxed) > 0)
}

use std::collections::HashSet;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::thread::{self, ThreadId};
use std::time::Duration;

use fastrand::Rng;
use lzofs_format::{BlockMap, decode_map, encode_map, hadoop_index};
use lzofs_samples::memory::MemoryStorage;
use lzofs_storage::{Location, Object, Profile, RemoteOptions, Remotes, Status};
use lzofs_threads::sync::Mutex;

use super::{Scheduler, Store};
use crate::testing::{PATIENCE, deflate, member, member_with, random_bytes, scan, stored, text};

fn serial_scan(bytes: &[u8]) -> BlockMap {
    BlockMap::of_pipe(bytes).unwrap().0
}

fn object(storage: &Arc<MemoryStorage>) -> Arc<dyn Object> {
    storage.root().open("a".as_ref()).unwrap()
}

/// The block map from a storage slow enough to bring out the scouts, and the thread of each read.
fn slow_scan(bytes: &[u8]) -> (BlockMap, Vec<ThreadId>) {
    let (storage, (reads, readers)) = (stored(Profile::DISK, bytes), mpsc::channel());
    storage.on_request(move |_| {
        reads.send(thread::current().id()).unwrap();
        thread::sleep(Duration::from_micros(50));
        Ok(())
    });
    let map = super::scan(
        &*object(&storage),
        None,
        Scheduler::default().awaited_turn(),
    );
    (map.unwrap(), readers.try_iter().collect())
}

fn noise_file(seed: u64, blocks: usize, block_len: usize) -> Vec<u8> {
    let mut noise = vec![0; blocks * block_len];
    Rng::with_seed(seed).fill(&mut noise);
    member(noise.chunks(block_len))
}

#[test]
fn scouts_do_nearly_all_reads_on_slow_storage() {
    let chunks = deflate(text(1, 600 * 30_000).chunks(30_000), 30_000);
    for file in [noise_file(1, 600, 16 << 10), chunks] {
        let (map, readers) = slow_scan(&file);
        assert_eq!(map, serial_scan(&file));
        let own_reads = readers.iter().filter(|&&id| id == thread::current().id());
        assert!(own_reads.count() < 20);
        assert!(readers.iter().collect::<HashSet<_>>().len() > 30);
    }
}

#[test]
fn scans_that_nobody_waits_for_make_way_for_one_that_someone_does() {
    let file = noise_file(11, 1200, 9 << 10);
    let (scheduler, not_awaited) = (Scheduler::default(), AtomicBool::new(false));
    let storage = stored(Profile::network(64), &file);
    let (running, most) = (AtomicUsize::new(0), Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    storage.on_request(move |_| {
        most.fetch_max(running.fetch_add(1, Relaxed) + 1, Relaxed);
        thread::sleep(Duration::from_micros(200));
        running.fetch_sub(1, Relaxed);
        Ok(())
    });
    let _someone_waits = scheduler.awaited_turn().hurry();
    let map = super::scan(&*object(&storage), None, scheduler.turn(&not_awaited));
    assert_eq!(map.unwrap(), serial_scan(&file));
    assert_eq!(seen.load(Relaxed), 1);

    // Here every scout must be out at once, though those of another scan hang.
    let gate = Arc::new(Mutex::new(()));
    let (closed, hung) = (gate.lock(), Arc::clone(&gate));
    storage.on_request(move |request| {
        drop(
            request
                .range
                .as_ref()
                .filter(|range| range.start > 0)
                .map(|_| hung.lock()),
        );
        Ok(())
    });
    let (awaited, (reads, readers)) = (stored(Profile::network(64), &file), mpsc::channel());
    awaited.on_request(move |_| {
        reads.send(thread::current().id()).unwrap();
        Ok(())
    });
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| super::scan(&*object(&storage), None, scheduler.turn(&not_awaited)));
        }
        thread::sleep(Duration::from_millis(100));
        let map = super::scan(&*object(&awaited), None, scheduler.awaited_turn());
        drop(closed);
        assert_eq!(map.unwrap().block_count(), 1200);
    });
    assert!(readers.try_iter().collect::<HashSet<_>>().len() > 90);
}

#[test]
fn scouts_that_hang_stop_no_other_scan_that_nobody_waits_for() {
    let file = noise_file(13, 1200, 9 << 10);
    let (scheduler, not_awaited) = (Scheduler::default(), AtomicBool::new(false));
    let [hanging, healthy] = [(); 2].map(|()| stored(Profile::network(64), &file));
    let (gate, (arrival, arrivals)) = (Arc::new(Mutex::new(())), mpsc::channel());
    let (closed, hung) = (gate.lock(), Arc::clone(&gate));
    hanging.on_request(move |request| {
        if (request.range.as_ref()).is_some_and(|range| range.start > 1 << 20) {
            _ = arrival.send(());
            drop(hung.lock());
        }
        Ok(())
    });
    let scan = |storage| super::scan(&*object(storage), None, scheduler.turn(&not_awaited));
    let (result, results) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(|| scan(&hanging));
        let is_full = (0..64).all(|_| arrivals.recv_timeout(PATIENCE).is_ok());
        scope.spawn(|| result.send(scan(&healthy)).is_ok());
        let map = results.recv_timeout(PATIENCE);
        drop(closed);
        assert!(is_full);
        assert_eq!(map.unwrap().unwrap().block_count(), 1200);
    });
}

#[test]
fn stored_blocks_that_hold_lzo_files_do_not_mislead_the_scan() {
    for (inner_len, outer_len) in [
        (16 << 10, 16 << 10),
        (12 << 10, 20 << 10),
        (20 << 10, 12 << 10),
    ] {
        let inner = noise_file(2, 300, inner_len);
        let outer = member(inner.chunks(outer_len));
        let (map, readers) = slow_scan(&outer);
        assert!(map.blocks().all(|block| block.frame.is_stored()));
        assert!(readers.iter().any(|&id| id != thread::current().id()));
        assert_eq!(map, serial_scan(&outer));
        assert_eq!(map.content_len, inner.len() as u64);
    }
}

#[test]
fn the_parallel_scan_equals_the_serial_one_on_damaged_files_and_several_members() {
    let mut rng = Rng::with_seed(3);
    let sound = [noise_file(4, 90, 10_000), noise_file(5, 90, 14_000)].concat();
    let offsets: Vec<u64> = serial_scan(&sound)
        .blocks()
        .map(|block| block.offset)
        .collect();
    for round in 0..60 {
        let mut file = sound.clone();
        let at = offsets[rng.usize(..offsets.len())] as usize + rng.usize(..8);
        match round % 3 {
            0 => file[at] ^= 1 << rng.u8(..8),
            1 => file[at..at + 4096].fill(0),
            _ => file.truncate(at + rng.usize(..5000)),
        }
        assert_eq!(slow_scan(&file).0, serial_scan(&file), "round {round}");
    }
}

#[test]
fn a_resumed_scan_equals_a_fresh_one() {
    let mut rng = Rng::with_seed(6);
    let text = random_bytes(&mut rng, b"ab\n", 40_000);
    let grown = [
        member(text.chunks(300)),
        member([]),
        member(text.chunks(700)),
    ]
    .concat();
    let rewritten = member(text.repeat(3).chunks(301));
    let groups = deflate(text.chunks(900).chain([&[][..], &text]), 400);
    for (grown, laters) in [
        (&grown, [&grown, &rewritten]),
        (&groups, [&groups, &rewritten]),
    ] {
        for _ in 0..100 {
            let earlier = scan(&grown[..rng.usize(..grown.len())], None);
            for later in laters {
                assert_eq!(scan(later, Some(&earlier)), serial_scan(later));
            }
        }
    }
}

#[test]
fn every_kind_of_table_survives_encoding() {
    let whole = [
        noise_file(7, 3, 50),
        member([]),
        noise_file(8, 2, 60),
        b"junk".to_vec(),
    ]
    .concat();
    let groups = deflate([&b"first group"[..], &[], b"second"], 4);
    let zeroed = [noise_file(7, 1, 50), vec![0; 5000]].concat();
    let cuts = [&whole, &groups]
        .into_iter()
        .flat_map(|file| (0..=file.len()).map(|len| &file[..len]));
    for file in cuts.chain([&zeroed[..]]) {
        let map = serial_scan(file);
        let mut bytes = Vec::new();
        encode_map(&map, &mut bytes);
        assert_eq!(decode_map(&bytes), Some(map));
    }
}

#[test]
fn any_range_of_the_hadoop_index_is_a_slice_of_the_whole() {
    let map = serial_scan(&noise_file(9, 4, 50));
    let whole = hadoop_index::encode(&map);
    assert_eq!(whole.len(), 32);
    for (start, end) in (0..40).flat_map(|start| (start..40).map(move |end| (start, end))) {
        let part = hadoop_index::encode_range(&map, start as u64..end as u64);
        assert_eq!(part, whole[start.min(32)..end.min(32)]);
    }
}

fn store_in(folder: &Path, max_bytes: u64) -> Store {
    let remotes = Arc::new(Remotes::new(&RemoteOptions::default(), None));
    Store::new(Location::Path(folder.into()), remotes, max_bytes)
}

/// A file with whatever status a test gives it.
struct Posing(Arc<dyn Object>, Status);

impl Object for Posing {
    fn status(&self) -> &Status {
        &self.1
    }

    fn profile(&self) -> Profile {
        self.0.profile()
    }

    fn read_at(&self, offset: u64, into: &mut [u8]) -> lzofs_format::error::Result<()> {
        self.0.read_at(offset, into)
    }
}

fn posing(bytes: &[u8], change: impl FnOnce(&mut Status)) -> Posing {
    let file = object(&stored(Profile::DISK, bytes));
    let mut status = *file.status();
    change(&mut status);
    Posing(file, status)
}

#[test]
fn the_store_stays_within_its_limit_and_goes_by_the_whole_key() {
    let folder = tempfile::tempdir().unwrap();
    let store = store_in(folder.path(), 64 << 10);
    let file = noise_file(10, 4, 3000);
    let (map, original) = (serial_scan(&file), posing(&file, |_| {}));
    for number in 0..100 {
        store.save(Path::new(&number.to_string()), &original, &map);
    }
    let kept = std::fs::read_dir(folder.path().join("tables-v1"))
        .unwrap()
        .count();
    assert!((8..=16).contains(&kept), "{kept} entries");

    let (store, path) = (store_in(folder.path(), 1 << 20), Path::new("kept"));
    store.save(path, &original, &map);
    let remounted = posing(&file, |status| status.version.identity = (1, 1));
    assert_eq!(store.load(path, &remounted), Some(map));
    for at in [100, file.len() - 100] {
        let mut edited = file.clone();
        edited[at] ^= 1;
        assert_eq!(store.load(path, &posing(&edited, |_| {})), None);
    }
    assert_eq!(
        store.load(path, &posing(&file, |status| status.version.ctime.0 += 1)),
        None
    );
}

#[test]
fn a_remote_entry_goes_by_its_version_and_costs_no_read() {
    let folder = tempfile::tempdir().unwrap();
    let (store, path) = (store_in(folder.path(), 1 << 20), Path::new("s3://b/a"));
    let file = noise_file(12, 4, 3000);
    let storage = stored(Profile::network(4), &file);
    store.save(path, &*object(&storage), &serial_scan(&file));
    assert_eq!(
        store.load(path, &*object(&storage)),
        Some(serial_scan(&file))
    );
    storage.write("a", &file);
    assert_eq!(store.load(path, &*object(&storage)), None);
    assert_eq!(storage.reads.load(Relaxed), 0);
}

/// Commit 2f2db1e wrote this entry, for this file at this path and with these times.
#[test]
fn an_entry_of_the_first_release_opens() {
    const NAME: &str = "tables-v1/2b1ff57438230683";
    let entry = include_bytes!("fixtures/tables-v1/2b1ff57438230683");
    let bytes: Vec<u8> = (0..130).collect();
    let file = [member(bytes.chunks(1)), member_with(0, bytes.chunks(1))].concat();
    let file = &file[..file.len() - 5];
    let source = posing(file, |status| {
        status.version.mtime = (1798277563, 188180450);
        status.version.ctime = (1798277563, 188180450);
    });

    let folder = tempfile::tempdir().unwrap();
    let store = store_in(folder.path(), 1 << 20);
    let path = Path::new("/data/fixture.lzo");
    std::fs::create_dir(folder.path().join("tables-v1")).unwrap();
    std::fs::write(folder.path().join(NAME), entry).unwrap();
    let map = store.load(path, &source).unwrap();
    assert_eq!((map.member_count(), map.block_count()), (2, 259));
    assert_eq!(map, serial_scan(file));

    // That release can read today's entries too.
    store.save(path, &source, &map);
    assert!(std::fs::read(folder.path().join(NAME)).unwrap() == entry);
}

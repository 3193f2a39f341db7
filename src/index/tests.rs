use std::collections::HashSet;
use std::io;
use std::path::Path;
use std::thread::{self, ThreadId};
use std::time::Duration;

use fastrand::Rng;
use parking_lot::Mutex;

use super::codec::{decode_table, encode_table};
use super::file_input::FileInput;
use super::scan::scan;
use super::{Store, Table, fingerprint, hadoop};
use crate::container::lzop::{Input, MAX_FRAME_HEADER, Step, Walker};
use crate::storage::Status;
use crate::sys::ReadAt;
use crate::testing::{member, random_bytes};

/// Storage slow enough to bring out the scouts.
struct Slow<'a> {
    bytes: &'a Vec<u8>,
    readers: Mutex<Vec<ThreadId>>,
}

impl ReadAt for Slow<'_> {
    fn fill_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.readers.lock().push(thread::current().id());
        thread::sleep(Duration::from_micros(50));
        self.bytes.fill_at(buffer, offset)
    }
}

fn serial_scan(bytes: &Vec<u8>) -> Table {
    let mut input = FileInput::new(bytes, bytes.len() as u64);
    let (mut table, mut walker) = (Table::empty(bytes.len() as u64), Walker::default());
    loop {
        match walker.step(&mut input).unwrap() {
            Step::Member(header) => table.push_member(header.format),
            Step::Block { offset, frame } => {
                let head = input.peek(offset, MAX_FRAME_HEADER).unwrap();
                table.push_block(offset, frame, fingerprint(frame, head));
            }
            Step::End(ending) => return Table { ending, ..table },
        }
    }
}

/// The table, and the thread of each read.
fn slow_scan(bytes: &Vec<u8>) -> (Table, Vec<ThreadId>) {
    let slow = Slow {
        bytes,
        readers: Mutex::default(),
    };
    let table = scan(&slow, bytes.len() as u64, None).unwrap();
    (table, slow.readers.into_inner())
}

fn noise_file(seed: u64, blocks: usize, block_len: usize) -> Vec<u8> {
    let mut noise = vec![0; blocks * block_len];
    Rng::with_seed(seed).fill(&mut noise);
    member(noise.chunks(block_len))
}

#[test]
fn scouts_do_nearly_all_reads_on_slow_storage() {
    let file = noise_file(1, 600, 16 << 10);
    let (table, readers) = slow_scan(&file);
    assert_eq!(table, serial_scan(&file));
    let own_reads = readers.iter().filter(|&&id| id == thread::current().id());
    assert!(own_reads.count() < 20);
    assert!(readers.iter().collect::<HashSet<_>>().len() > 30);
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
        let (table, readers) = slow_scan(&outer);
        assert!(table.blocks().all(|block| block.frame.is_stored()));
        assert!(readers.iter().any(|&id| id != thread::current().id()));
        assert_eq!(table, serial_scan(&outer));
        assert_eq!(table.content_len, inner.len() as u64);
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
    for _ in 0..200 {
        let earlier = scan(&grown, rng.u64(..grown.len() as u64), None).unwrap();
        for later in [&grown, &rewritten] {
            let resumed = scan(later, later.len() as u64, Some(&earlier)).unwrap();
            assert_eq!(resumed, serial_scan(later));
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
    for len in 0..=whole.len() {
        let table = serial_scan(&whole[..len].to_vec());
        let mut bytes = Vec::new();
        encode_table(&table, &mut bytes);
        assert_eq!(decode_table(&bytes), Some(table));
    }
}

#[test]
fn any_range_of_the_hadoop_index_is_a_slice_of_the_whole() {
    let table = serial_scan(&noise_file(9, 4, 50));
    let whole = hadoop::encode(&table);
    assert_eq!(whole.len(), 32);
    for (start, end) in (0..40).flat_map(|start| (start..40).map(move |end| (start, end))) {
        let part = hadoop::encode_range(&table, start as u64..end as u64);
        assert_eq!(part, whole[start.min(32)..end.min(32)]);
    }
}

#[test]
fn the_store_stays_within_its_limit_and_goes_by_the_whole_key() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::with_limit(folder.path(), 64 << 10);
    let file = noise_file(10, 4, 3000);
    let table = serial_scan(&file);
    let mut version = Status::of(tempfile::tempfile().unwrap()).unwrap().version;
    version.size = file.len() as u64;
    for number in 0..100 {
        store.save(Path::new(&number.to_string()), version, &file, &table);
    }
    let kept = std::fs::read_dir(folder.path().join("tables-v1"))
        .unwrap()
        .count();
    assert!((8..=16).contains(&kept), "{kept} entries");

    let store = Store::new(folder.path());
    let path = Path::new("kept");
    store.save(path, version, &file, &table);
    version.identity = (1, 1);
    assert_eq!(store.load(path, version, &file), Some(table));
    for at in [100, file.len() - 100] {
        let mut edited = file.clone();
        edited[at] ^= 1;
        assert_eq!(store.load(path, version, &edited), None);
    }
    version.ctime.0 += 1;
    assert_eq!(store.load(path, version, &file), None);
}

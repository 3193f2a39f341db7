use std::num::NonZeroU64;
use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use fastrand::Rng;
use lzofs_format::cuts::{Cuts, SplitSize};
use lzofs_format::error::{Error, Outcome, Result};
use lzofs_samples::memory::MemoryStorage;
use lzofs_storage::Profile;
use lzofs_threads::sync::Mutex;

use super::{Access, Part, PartId, PartReader, Portion};
use crate::client::{Backlog, Client, Settings};
use crate::split::{Quote, SplitRules};
use crate::testing::*;

const REMOTE: Profile = Profile::network(64);
const MIB: usize = 1 << 20;

const THROUGH: Access = Access::Through(0..u64::MAX);

fn whole(client: &Arc<Client>, storage: &Arc<MemoryStorage>, access: Access) -> PartReader {
    Part::new(client, &open_in(client, storage), Portion::Whole)
        .open(access)
        .unwrap()
}

fn by_map(client: &Arc<Client>, storage: &Arc<MemoryStorage>) -> PartReader {
    let mut reader = whole(client, storage, THROUGH);
    reader.size().unwrap();
    reader
}

/// Checks that a block map and a stream agree, and returns the good bytes, the outcome and the words.
fn with_crc(file: &[u8], crc: &[u8], settings: &Settings) -> (Vec<u8>, Outcome, String) {
    let storage = stored(Profile::DISK, file);
    storage.write(".a.crc", crc);
    let client = Client::new(settings.clone());
    let stream = whole(&Client::new(settings.clone()), &storage, Access::Any);
    let [first, second] =
        [by_map(&client, &storage), stream].map(|mut reading| match read_all(&mut reading) {
            (bytes, Ok(())) => (
                bytes,
                reading.summary().outcome(),
                reading.summary().warnings(false).concat(),
            ),
            (bytes, Err(Error::Damaged(damage))) => (bytes, damage.outcome, damage.cause),
            (_, Err(error)) => panic!("{error}"),
        });
    assert!(
        first.0 == second.0 && first.1 == second.1,
        "{} / {}",
        first.2,
        second.2
    );
    first
}

#[test]
fn with_a_crc_no_flipped_bit_is_served() {
    let (content, settings) = (text(1, 20_000), Settings::for_threads(1));
    let mut rng = Rng::with_seed(1);
    for file in [
        member_with(0, content.chunks(3000)),
        deflate(content.chunks(3000), 2000),
    ] {
        let crc = crc_of(&file);
        assert!(with_crc(&file, &crc, &settings) == (content.clone(), Outcome::Ok, String::new()));
        for _ in 0..150 {
            let mut flipped = file.clone();
            flipped[rng.usize(..file.len())] ^= 1 << rng.u8(..8);
            let (bytes, outcome, _) = with_crc(&flipped, &crc, &settings);
            assert!(outcome > Outcome::Warning && content.starts_with(&bytes));
        }
    }
}

#[test]
fn a_crc_is_believed_only_as_far_as_it_fits_its_file() {
    let (content, settings) = (text(2, 20_000), Settings::for_threads(1));
    let file = deflate(content.chunks(2000), 2000);
    let (crc, between_groups) = (crc_of(&file), scan(&file, None).block(5).offset as usize);
    let check = |file: &[u8], crc: &[u8], len: usize, expected: Outcome, words: &str| {
        let (bytes, outcome, said) = with_crc(file, crc, &settings);
        assert!(
            bytes == content[..len] && outcome == expected,
            "{outcome:?} {said}"
        );
        assert!(
            said.contains(words) && said.contains("--ignore-crc"),
            "{said}"
        );
    };
    check(
        &file[..between_groups],
        &crc,
        10_000,
        Outcome::Truncated,
        "covers more",
    );
    check(
        &file,
        &crc[..8 + 4 * 3],
        20_000,
        Outcome::Warning,
        "only the first 1536",
    );
    check(
        &file,
        &crc_of(&content),
        20_000,
        Outcome::Warning,
        "another file",
    );
    check(
        &file,
        b"d41d8cd9  a\n",
        20_000,
        Outcome::Warning,
        "not in Hadoop's format",
    );
    check(b"", &crc, 0, Outcome::Truncated, "covers more");
    // One sum cannot show that it is another file's.
    check(
        &deflate([&content[..100]], 100),
        &crc_of(b"other"),
        0,
        Outcome::Corrupt,
        "do not match",
    );

    let ignoring = Settings {
        ignore_crc: true,
        ..settings.clone()
    };
    assert_eq!(
        with_crc(&file[..between_groups], &crc, &ignoring).1,
        Outcome::Ok
    );
    let checksummed = member(content.chunks(2000));
    assert_eq!(with_crc(&checksummed, &crc, &settings).1, Outcome::Ok);
}

#[test]
fn a_crc_that_comes_later_is_heeded_by_the_next_open() {
    let file = deflate(text(3, 9000).chunks(1000), 1000);
    let (client, storage) = (
        client(),
        stored(
            Profile::DISK,
            &file[..scan(&file, None).block(4).offset as usize],
        ),
    );
    assert!(read_all(&mut by_map(&client, &storage)).1.is_ok());
    storage.write(".a.crc", &crc_of(&file));
    assert!(read_all(&mut by_map(&client, &storage)).1.is_err());
}

fn in_parts(count: u64) -> SplitRules {
    SplitRules::lines(SplitSize::AtMostParts(NonZeroU64::new(count).unwrap()))
}

/// As a worker that shares nothing with the others would read it. Also says whether it scanned.
fn part(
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

fn uneven<'a>(rng: &mut Rng, mut bytes: &'a [u8], longest: usize) -> Vec<&'a [u8]> {
    let next = || bytes.split_off(..rng.usize(1..=longest).min(bytes.len()));
    std::iter::from_fn(next)
        .take_while(|block| !block.is_empty())
        .collect()
}

#[test]
fn parts_by_search_equal_parts_by_scan() {
    let mut rng = Rng::with_seed(4);
    let content = text(4, 9 * MIB);
    let mut noise = vec![0; 5 * MIB];
    rng.fill(&mut noise);
    let long_lines: Vec<u8> = (noise.iter().enumerate())
        .map(|(at, &byte)| {
            if at % (3 * MIB / 2) == 7 {
                b'\n'
            } else {
                byte | 16
            }
        })
        .collect();
    let nested = [
        member(content.chunks(9000)),
        member(noise[..MIB].chunks(3000)),
    ]
    .concat();
    let halves = content.split_at(4 * MIB);
    let files = [
        member(uneven(&mut rng, &content, 256 << 10)),
        member(nested.chunks(256 << 10)),
        member_with(0, uneven(&mut rng, &nested, 200_000)),
        member(long_lines.chunks(100_000)),
        content
            .chunks(700_000)
            .flat_map(|bytes| member(bytes.chunks(200_000)))
            .collect(),
        [
            member(halves.0.chunks(100_000)),
            member_with(CRC32, halves.1.chunks(100_000)),
        ]
        .concat(),
        [
            member_with(0, halves.0.chunks(100_000)),
            member(halves.1.chunks(100_000)),
        ]
        .concat(),
        deflate(uneven(&mut rng, &content, 245_693), 245_693),
        deflate(uneven(&mut rng, &content, 300_000), 245_693),
        deflate([&content[..]], 245_693),
    ];
    let mut searched = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let storage = stored(REMOTE, file);
        if number % 2 == 0 {
            storage.write(".a.crc", &crc_of(file));
        }
        searched.push(0);
        for (delimiter, header_lines) in [(Some(b'\n'), rng.u64(..2) * rng.u64(..40)), (None, 0)] {
            let size = SplitSize::Bytes(NonZeroU64::new(rng.u64(1 << 20..3 << 19)).unwrap());
            let rules = SplitRules {
                delimiter,
                header_lines,
                ..SplitRules::lines(size)
            };
            for range in 0..=Cuts::new(file.len() as u64, size).last_range {
                let (found, has_scanned) = part(&storage, rules, PartId::OfRange(range), false);
                let expected = part(&storage, rules, PartId::OfRange(range), true)
                    .0
                    .unwrap();
                assert!(
                    found.unwrap() == expected,
                    "file {number}, part {range}, {rules:?}"
                );
                searched[number] += usize::from(range > 0 && !has_scanned);
            }
        }
    }
    assert!(searched[..9].iter().all(|&count| count > 0), "{searched:?}");
}

/// Each part of `file`, which is the same by search and by scan, and how many took a scan.
fn parts_both_ways(file: &[u8], rules: SplitRules) -> (Vec<Vec<u8>>, usize) {
    let (storage, mut scans) = (stored(REMOTE, file), 0);
    let ranges = 0..=Cuts::new(file.len() as u64, rules.size).last_range;
    let parts = ranges.map(|range| {
        let (found, has_scanned) = part(&storage, rules, PartId::OfRange(range), false);
        let expected = part(&storage, rules, PartId::OfRange(range), true)
            .0
            .unwrap();
        assert!(found.unwrap() == expected, "part {range}");
        scans += usize::from(has_scanned);
        expected
    });
    (parts.collect(), scans)
}

#[test]
fn a_search_starts_no_part_inside_a_quoted_field_and_scans_only_ambiguous_text() {
    let mut rng = Rng::with_seed(13);
    let lines: Vec<u8> = text(13, MIB)
        .into_iter()
        .filter(|byte| !b"\"#".contains(byte))
        .collect();
    for (longest, header_lines) in [(300, 0), (250_000, 1), (0, 0)] {
        let header = &b"\"two\nlines\",b\n"[..];
        let mut content = header.to_vec();
        while content.len() < 8 * MIB {
            let mut lines = |longest| &lines[rng.usize(..MIB / 2)..][..rng.usize(..=longest)];
            let (field, plain) = (lines(longest), lines(40));
            let plain: Vec<u8> = plain.iter().map(|&byte| byte.max(b' ')).collect();
            content.extend([b"#", &plain[..], b",\"", field, b"\n\"\n"].concat());
        }
        let rules = SplitRules {
            quote: Quote::NearCuts,
            header_lines,
            ..in_parts(3)
        };
        let file = member(uneven(&mut rng, &content, 256 << 10));
        let (parts, scans) = parts_both_ways(&file, rules);
        assert_eq!((parts.len(), scans > 0), (3, longest == 0), "{longest}");
        let repeated = &header[..header.len() * header_lines as usize];
        let bodies = parts[1..]
            .iter()
            .map(|part| part.strip_prefix(repeated).unwrap());
        let bodies: Vec<&[u8]> = [&parts[0][..]].into_iter().chain(bodies).collect();
        assert!(bodies[1..].iter().all(|body| body[0] == b'#') && bodies.concat() == content);
    }
}

#[test]
fn remote_parts_of_utf16_are_whole_text() {
    let plain = String::from_utf8(text(14, 4 * MIB)).unwrap();
    let units = "\u{feff}".encode_utf16().chain(plain.encode_utf16());
    let content: Vec<u8> = units.flat_map(u16::to_le_bytes).collect();
    let file = member(content.chunks(100_001));
    assert!(file.len() > 2 * MIB);
    for header_lines in [0, 1] {
        let (parts, _) = parts_both_ways(
            &file,
            SplitRules {
                header_lines,
                ..in_parts(2)
            },
        );
        assert!(parts[0].ends_with(b"\n\0") && parts[1].starts_with(&content[..2]));
    }
}

#[test]
fn a_search_that_is_misled_fails_a_part_and_names_the_scan() {
    let mut noise = vec![0; 3 * MIB];
    Rng::with_seed(5).fill(&mut noise);
    let nested = member(noise.chunks(50_000));
    // The first block promises small ones, and the second holds a whole chain of false ones.
    let storage = stored(REMOTE, &member([&b"first\n"[..], &nested, b"last\n"]));
    let error = part(&storage, in_parts(2), PartId::Number(0), false)
        .0
        .unwrap_err();
    assert!(error.to_string().contains("--scan"), "{error}");
    for must_scan in [false, true] {
        let client = client();
        let open = || {
            let (id, rules) = (PartId::Number(0), in_parts(2));
            let portion = Portion::Named {
                id,
                rules,
                must_scan,
            };
            let part = Part::new(&client, &open_in(&client, &storage), portion);
            part.open(Access::Any).unwrap()
        };
        assert_eq!(open().size().is_ok(), must_scan);
        assert_eq!(open().slice_at(1).is_ok(), must_scan);
    }
    assert!(
        part(&storage, in_parts(2), PartId::Number(0), true)
            .0
            .is_ok()
    );
}

#[test]
fn ctrl_c_during_read_ahead_fails_no_later_read() {
    let content = text(15, 4 * MIB);
    let storage = stored(Profile::DISK, &member(content.chunks(50_000)));
    let has_struck = AtomicBool::new(false);
    storage.on_request(move |request| {
        let is_late = (request.range.as_ref()).is_some_and(|range| range.start > MIB as u64);
        match is_late && !has_struck.swap(true, Relaxed) {
            true => Err(Error::Interrupted),
            false => Ok(()),
        }
    });
    let client = client();
    let (bytes, end) = read_all(&mut whole(&client, &storage, Access::Any));
    assert!(bytes == content && end.is_ok(), "{end:?}");
    assert_eq!(client.counters.scanned.load(Relaxed), 1);
}

#[test]
fn a_searched_part_checks_a_later_member_against_the_crc() {
    let mut noise = vec![0; 3 * MIB];
    Rng::with_seed(9).fill(&mut noise);
    let mut file = [
        member(noise.chunks(100_000)),
        member_with(0, [&noise[..9000]]),
    ]
    .concat();
    let (crc, at) = (crc_of(&file), file.len() - 4000);
    file[at] ^= 1;
    let storage = stored(REMOTE, &file);
    storage.write(".a.crc", &crc);
    let (read, has_scanned) = part(&storage, in_parts(2), PartId::Number(1), false);
    assert!(matches!(read, Err(Error::Damaged(_))) && !has_scanned);
}

#[test]
fn remote_reading_pays_for_each_byte_about_once() {
    let content = text(6, 40 * MIB);
    let files = [
        member(content.chunks(256 << 10)),
        member(content.chunks(4000)),
        deflate(content.chunks(245_693), 245_693),
        deflate([&content[..]], 245_693),
    ];
    for (number, file) in files.iter().enumerate() {
        let (storage, size) = (stored(REMOTE, file), file.len() as u64);
        let cost = || {
            (
                storage.reads.swap(0, Relaxed),
                storage.bytes_read.swap(0, Relaxed),
            )
        };
        let client = Client::new(Settings {
            cache_size: 256 * MIB,
            ..Settings::for_threads(2)
        });
        let mut stream = whole(&client, &storage, THROUGH);
        assert!(read_all(&mut stream).0 == content);
        let (reads, bytes) = cost();
        // Where the reader and its read-ahead reach for the same pages, one request becomes two.
        assert!(
            reads <= size.div_ceil(2 << 20) + 6 && bytes == size,
            "{reads} reads of {bytes}"
        );

        assert!(read_all(&mut by_map(&client, &storage)).0 == content);
        let (_, bytes) = cost();
        assert!(bytes <= size * 13 / 10, "file {number}: {bytes} of {size}");

        if number < 3 {
            for (quote, header_lines) in [(Quote::Ignored, 0), (Quote::NearCuts, 1)] {
                let rules = SplitRules {
                    quote,
                    header_lines,
                    ..in_parts(8)
                };
                // An earlier reader's last requests may still be under way in the other storage.
                let storage = stored(REMOTE, file);
                assert!(!part(&storage, rules, PartId::Number(4), false).1);
                let extra = storage.bytes_read.load(Relaxed) - size / 8;
                assert!(extra <= 5 * MIB as u64, "file {number}: {extra}");
            }
        }
    }
}

#[test]
fn a_file_that_fits_the_spare_cache_is_fetched_once_in_few_requests() {
    let content = text(10, 20 * MIB);
    let file = member(content.chunks(256 << 10));
    for (cache_size, is_fetched_whole) in [(64 * MIB, true), (8 * MIB, false)] {
        let storage = stored(REMOTE, &file);
        let client = Client::new(Settings {
            cache_size,
            expects_reads: true,
            ..Settings::for_threads(2)
        });
        let mut reading = by_map(&client, &storage);
        assert_eq!(
            storage.bytes_read.load(Relaxed) > file.len() as u64 / 4,
            is_fetched_whole
        );
        assert!(read_all(&mut reading).0 == content);
        assert_eq!(
            storage.reads.load(Relaxed) == file.len().div_ceil(MIB) as u64,
            is_fetched_whole
        );
    }
}

#[test]
fn read_ahead_is_as_deep_as_the_latency_needs() {
    let content = text(7, 64 * MIB);
    let (client, storage) = (
        client(),
        stored(Profile::DISK, &member(content.chunks(256 << 10))),
    );
    let mut reading = by_map(&client, &storage);
    let [running, most] = [(); 2].map(|()| Arc::new(AtomicUsize::new(0)));
    let seen = Arc::clone(&most);
    storage.on_request(move |_| {
        most.fetch_max(running.fetch_add(1, Relaxed) + 1, Relaxed);
        std::thread::sleep(Duration::from_millis(100));
        running.fetch_sub(1, Relaxed);
        Ok(())
    });
    assert!(read_all(&mut reading).0 == content);
    assert!(seen.load(Relaxed) >= 8, "{seen:?} reads at once");
}

#[test]
fn opens_with_the_same_settings_share_a_client_and_scan_a_file_once() {
    let storage = stored(Profile::DISK, &member(text(8, 9000).chunks(100)));
    let clients = [7, 7, 9].map(|threads| Client::shared(&Settings::for_threads(threads)));
    clients
        .iter()
        .for_each(|client| drop(by_map(client, &storage)));
    assert!(Arc::ptr_eq(&clients[0], &clients[1]) && !Arc::ptr_eq(&clients[0], &clients[2]));
    assert_eq!(clients[0].counters.scanned.load(Relaxed), 1);
}

#[test]
fn a_first_line_costs_one_request_and_later_ones_grow() {
    let content = text(11, 40 * MIB);
    let file = member(content.chunks(256 << 10));
    let storage = stored(REMOTE, &file);
    let mut reader = whole(&client(), &storage, Access::Any);
    assert_eq!(reader.read_at(0, &mut [0; 100]).unwrap(), 100);
    assert!(storage.bytes_read.load(Relaxed) <= 4 * MIB as u64);
    assert!(read_all(&mut reader).0 == content);
    assert_eq!(storage.bytes_read.load(Relaxed), file.len() as u64);
    assert!(storage.reads.load(Relaxed) <= file.len() as u64 / (2 << 20) + 16);
}

#[test]
fn readers_that_take_turns_in_a_small_cache_fetch_little_twice() {
    let content = text(12, 12 * MIB);
    let file = member(content.chunks(256 << 10));
    let client = Client::new(Settings {
        cache_size: 16 * MIB,
        ..Settings::for_threads(2)
    });
    let storages = [(); 24].map(|()| stored(REMOTE, &file));
    let mut readers = storages
        .each_ref()
        .map(|storage| whole(&client, storage, Access::Any));
    for (number, block) in content.chunks(256 << 10).enumerate() {
        for reader in &mut readers {
            assert!(*reader.slice_at((number << 18) as u64).unwrap().unwrap() == *block);
        }
    }
    let fetched: u64 = storages
        .iter()
        .map(|storage| storage.bytes_read.load(Relaxed))
        .sum();
    assert!(
        fetched <= 24 * file.len() as u64 * 3 / 2,
        "{fetched} of {}",
        24 * file.len()
    );
}

#[test]
fn a_file_whose_open_hangs_takes_one_worker_however_often_it_is_listed() {
    let storage = stored(Profile::DISK, &member([&b"text"[..]]));
    let (gate, (arrival, arrivals)) = (Arc::new(Mutex::new(())), mpsc::channel());
    let (_closed, hung) = (gate.lock(), Arc::clone(&gate));
    storage.on_request(move |_| {
        _ = arrival.send(());
        drop(hung.lock());
        Ok(())
    });
    let backlog = Backlog::new(client(), storage.root());
    let list = || backlog.enqueue(&Path::new("").into(), vec![b"a"[..].into()]);
    list();
    arrivals.recv_timeout(PATIENCE).unwrap();
    list();
    let started = Instant::now();
    while backlog.unfinished() > 1 && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(1));
    }
    assert_eq!(
        (backlog.unfinished(), storage.requests.load(Relaxed)),
        (1, 1)
    );
}

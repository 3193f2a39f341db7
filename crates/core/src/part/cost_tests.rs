//! What reading costs in requests, bytes, scans and workers.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use lzofs_format::error::Error;
use lzofs_storage::Profile;

use super::{Access, PartId};
use crate::client::{Client, Settings};
use crate::split::{Quote, SplitRules};
use crate::testing::*;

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
    let client = client();
    let storage = stored(Profile::DISK, &member(content.chunks(256 << 10)));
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

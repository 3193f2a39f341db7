use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::{Engine, IndexedFile, ReadPattern, Slices};
use crate::testing::{member, open, random_bytes};

const BLOCK: usize = 64 << 10;

fn content(blocks: usize) -> Vec<u8> {
    random_bytes(&mut Rng::with_seed(1), b"abc\n", blocks * BLOCK)
}

fn read(
    engine: &Arc<Engine>,
    file: &Arc<IndexedFile>,
    pattern: &ReadPattern,
    range: Range<usize>,
) -> Vec<u8> {
    let mut slices = Slices::default();
    let range = range.start as u64..range.end as u64;
    engine.read(file, pattern, range, &mut slices).unwrap();
    slices
        .slices()
        .iter()
        .flat_map(|slice| slice.to_vec())
        .collect()
}

fn decoded(engine: &Engine) -> usize {
    engine.counters.blocks_decoded.load(Relaxed) as usize
}

#[test]
fn threads_that_want_the_same_blocks_decode_each_once() {
    let content = content(50);
    let file = open(&member(content.chunks(BLOCK)));
    let engine = Engine::new(64 << 20, 2);
    std::thread::scope(|scope| {
        for _ in 0..16 {
            scope.spawn(|| {
                for at in (0..content.len()).step_by(BLOCK) {
                    let bytes = read(&engine, &file, &ReadPattern::random(), at..at + 100);
                    assert_eq!(bytes, content[at..at + 100]);
                }
            });
        }
    });
    assert_eq!(decoded(&engine), 50);
}

#[test]
fn a_random_reader_gets_no_prefetch() {
    let content = content(200);
    let file = open(&member(content.chunks(BLOCK)));
    let engine = Engine::new(64 << 20, 2);
    let pattern = ReadPattern::new(content.len() as u64);
    let mut blocks: Vec<usize> = (0..200).step_by(2).collect();
    Rng::with_seed(2).shuffle(&mut blocks);
    for block in blocks {
        read(
            &engine,
            &file,
            &pattern,
            block * BLOCK..block * BLOCK + 4096,
        );
    }
    assert_eq!(decoded(&engine), 100);
}

#[test]
fn a_sequential_reader_gets_prefetch_up_to_its_limit() {
    let content = content(100);
    let file = open(&member(content.chunks(BLOCK)));
    let engine = Engine::new(64 << 20, 2);
    let pattern = ReadPattern::new(20 * BLOCK as u64);
    for at in (0..10 * BLOCK).step_by(BLOCK / 2) {
        read(&engine, &file, &pattern, at..at + BLOCK / 2);
    }
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(30);
    while decoded(&engine) < 19 {
        assert!(
            std::time::Instant::now() < deadline,
            "nothing was prefetched"
        );
        std::thread::yield_now();
    }
    read(&engine, &file, &pattern, 10 * BLOCK..20 * BLOCK);
    assert_eq!(decoded(&engine), 20);
}

#[test]
fn a_long_scan_leaves_other_blocks_in_the_cache() {
    let content = content(400);
    let file = open(&member(content.chunks(BLOCK)));
    let other = open(&member([&content[..BLOCK]]));
    let engine = Engine::new(16 << 20, 2);
    read(&engine, &other, &ReadPattern::random(), 0..1);
    let pattern = ReadPattern::new(content.len() as u64);
    for at in (0..content.len()).step_by(BLOCK) {
        read(&engine, &file, &pattern, at..at + BLOCK);
    }
    let misses = engine.counters.misses.load(Relaxed);
    read(&engine, &other, &ReadPattern::random(), 0..1);
    assert_eq!(engine.counters.misses.load(Relaxed), misses);
}

#[test]
fn any_cache_size_gives_the_right_bytes_to_many_readers() {
    let content = content(120);
    let mut rng = Rng::with_seed(3);
    let mut rest = &content[..];
    let blocks = std::iter::from_fn(|| {
        let len = [1, 700, 40_000, 300_000, 1_300_000][rng.usize(..5)];
        rest.split_off(..len.min(rest.len()))
            .filter(|block| !block.is_empty())
    });
    let file = open(&member(blocks));
    for cache_size in [0, 100_000, 5 << 20] {
        let engine = Engine::new(cache_size, 2);
        std::thread::scope(|scope| {
            for seed in 0..8 {
                let (engine, file, content) = (&engine, &file, &content);
                scope.spawn(move || {
                    let (mut rng, pattern) =
                        (Rng::with_seed(seed), ReadPattern::new(content.len() as u64));
                    let mut at = 0;
                    for _ in 0..8 {
                        at = if rng.bool() {
                            rng.usize(..content.len())
                        } else {
                            at
                        };
                        let end = (at + rng.usize(..1 << 20)).min(content.len());
                        assert!(read(engine, file, &pattern, at..end) == content[at..end]);
                        at = end;
                    }
                });
            }
        });
    }
}

#[test]
fn one_short_block_does_not_widen_the_window() {
    let content = content(400);
    let (even, rest) = content.split_at(16 * BLOCK);
    let (short, rest) = rest.split_at(100);
    let file = open(&member(
        even.chunks(BLOCK).chain([short]).chain(rest.chunks(BLOCK)),
    ));
    let engine = Engine::new(64 << 20, 2);
    let pattern = ReadPattern::sequential(content.len() as u64);
    read(&engine, &file, &pattern, 16 * BLOCK..16 * BLOCK + 100);
    // Each queued task holds the engine.
    while Arc::strong_count(&engine) > 1 {
        std::thread::yield_now();
    }
    assert!((2..=66).contains(&decoded(&engine)), "{}", decoded(&engine));
}

#[test]
fn a_wait_for_a_large_block_leaves_small_ones_in_the_cache() {
    let content = content(130);
    let (small, large) = content.split_at(2 * BLOCK);
    let file = open(&member(
        std::iter::once(small).chain(large.chunks(64 * BLOCK)),
    ));
    let engine = Engine::new(8 << 20, 2);
    let held = engine.block(&file, &ReadPattern::random(), 1).unwrap();
    engine.block(&file, &ReadPattern::random(), 0).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| engine.block(&file, &ReadPattern::random(), 2).unwrap());
        std::thread::sleep(std::time::Duration::from_millis(100));
        engine.block(&file, &ReadPattern::random(), 0).unwrap();
        drop(held);
    });
    assert_eq!(decoded(&engine), 3);
}

use std::ops::Range;

use fastrand::Rng;
use lzofs_samples::{ADLER32, CRC32, deflate, member, member_with, text};

use super::{Gap, Salvage, Saved};
use crate::error::Error;
use crate::{BlockMap, Pipe, STANDARD_BLOCK};

const BLOCK: usize = 4096;

/// Each block with its offset in the output, and the gaps.
fn salvage(file: &[u8]) -> (Vec<(u64, Vec<u8>)>, Vec<Gap>) {
    let (mut blocks, mut gaps, mut len) = (Vec::new(), Vec::new(), 0);
    let sink = |saved: Saved<'_>| {
        match saved {
            Saved::Content(content) => {
                blocks.push((len, content.to_vec()));
                len += content.len() as u64;
            }
            Saved::Gap(gap) => {
                assert_eq!(gap.in_output.start, len);
                len = gap.in_output.end;
                gaps.push(gap);
            }
        }
        Ok::<(), Error>(())
    };
    Salvage::default()
        .finish(&mut Pipe::new(file), sink)
        .unwrap();
    (blocks, gaps)
}

fn noise(rng: &mut Rng, len: usize) -> Vec<u8> {
    std::iter::repeat_with(|| rng.u8(..)).take(len).collect()
}

/// A file of up to three members, and its blocks. Some are stored and hold other `.lzo` files.
fn backup(rng: &mut Rng) -> (Vec<u8>, Vec<Vec<u8>>) {
    let (mut file, mut blocks) = (Vec::new(), Vec::new());
    for _ in 0..rng.usize(1..=3) {
        let mut content = Vec::new();
        for _ in 0..rng.usize(3..8) {
            let len = rng.usize(1000..3 * BLOCK);
            content.extend(match rng.u8(..3) {
                0 => text(rng.u64(..), len),
                1 => noise(rng, len),
                _ => member(noise(rng, len).chunks(rng.usize(700..1500))),
            });
        }
        let flags = if rng.bool() { ADLER32 } else { CRC32 };
        file.extend(member_with(flags, content.chunks(BLOCK)));
        blocks.extend(content.chunks(BLOCK).map(<[u8]>::to_vec));
    }
    (file, blocks)
}

/// Returns the bytes of the original that were touched.
fn damage(rng: &mut Rng, file: &mut Vec<u8>) -> Range<usize> {
    let start = if rng.u8(..8) == 0 {
        0
    } else {
        rng.usize(..file.len())
    };
    let len = rng
        .usize(1..1 << rng.clone().u8(1..15))
        .min(file.len() - start);
    let (removed, inserted) = match rng.u8(..5) {
        0 => (1, vec![file[start] ^ 1 << rng.u8(..8)]),
        1 => (len, vec![0; len]),
        2 => (len, noise(rng, len)),
        3 => (len, Vec::new()),
        _ => (0, noise(rng, len)),
    };
    file.splice(start..start + removed, inserted);
    start..start + removed
}

#[test]
fn salvage_invents_nothing_and_recovers_every_spared_block() {
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let (mut file, blocks) = backup(&mut rng);
        let map = BlockMap::of_pipe(&file[..]).unwrap().0;
        let touched = damage(&mut rng, &mut file);
        // Blocks that lie just before more damage cannot be told from nested ones.
        let is_damaged_twice = seed % 4 == 0 && !file.is_empty();
        if is_damaged_twice {
            damage(&mut rng, &mut file);
        }
        let (saved, gaps) = salvage(&file);
        let mut saved = saved.iter().peekable();
        let (mut true_offset, mut has_lost) = (0, false);
        for (content, block) in blocks.iter().zip(map.blocks()) {
            let (start, len) = (block.offset as usize, block.frame.total_len());
            if let Some((offset, _)) = saved.next_if(|saved| saved.1 == *content) {
                let mut before = gaps.iter().filter(|gap| gap.in_output.end <= *offset);
                let is_exact = before.all(|gap| gap.is_exact);
                assert!(!is_exact || *offset == true_offset, "seed {seed}: {gaps:?}");
            } else {
                has_lost = true;
                let is_spared = start + len <= touched.start || touched.end <= start;
                assert!(
                    is_damaged_twice || !is_spared,
                    "seed {seed}: lost the block at {start} to {touched:?}: {gaps:?}"
                );
            }
            true_offset += content.len() as u64;
        }
        assert!(saved.next().is_none(), "seed {seed}: invented a block");
        assert!(!has_lost || !gaps.is_empty(), "seed {seed}: a silent loss");
    }
}

#[test]
fn a_corrupt_block_leaves_a_gap_of_its_true_length() {
    let content = text(1, 5 * BLOCK);
    let sound = member(content.chunks(BLOCK));
    let map = BlockMap::of_pipe(&sound[..]).unwrap().0;
    let third = map.blocks().nth(2).unwrap();
    // In the decompressed length, the checksum and the payload.
    for place in [3, 9, 100] {
        let mut file = sound.clone();
        file[third.offset as usize + place] ^= 1;
        let expected = Gap {
            in_file: third.offset..third.offset + third.frame.total_len() as u64,
            in_output: 2 * BLOCK as u64..3 * BLOCK as u64,
            is_exact: true,
        };
        assert_eq!(salvage(&file).1, [expected]);
    }
}

#[test]
fn files_without_checksums_go_on_after_a_lost_start() {
    let content = text(2, 6 * BLOCK);
    let blocks = || content.chunks(BLOCK);
    for file in [member_with(0, blocks()), deflate(blocks(), BLOCK)] {
        assert_eq!(salvage(&file).1, []);
        let (saved, gaps) = salvage(&file[512..]);
        assert!(saved.iter().map(|block| &block.1[..]).eq(blocks().skip(1)));
        assert_eq!(gaps.len(), 1);
    }
}

/// Blocks as a disk has them: empty, nearly empty, of text, and of files that are compressed already.
fn disk_image(rng: &mut Rng) -> Vec<Vec<u8>> {
    let block = |kind: &u8| {
        let mut block = match kind {
            b'0' => Vec::new(),
            b'.' => noise(rng, 9000),
            b't' => text(rng.u64(..), STANDARD_BLOCK),
            b'n' => noise(rng, STANDARD_BLOCK),
            _ => {
                // The start of one `.lzo`, and the end of another with its filesystem's padding.
                let mut half_empty = noise(rng, 40_000);
                half_empty.resize(STANDARD_BLOCK, 0);
                let nested = member([&half_empty[..]; 2]);
                [&nested[..60_000], &noise(rng, 50_000), &nested[70_000..]].concat()
            }
        };
        block.resize(STANDARD_BLOCK, 0);
        block
    };
    b"t0n.t000n0zt.nnt".iter().map(block).collect()
}

#[test]
fn a_zeroed_sector_over_one_header_shifts_nothing() {
    let mut rng = Rng::with_seed(1);
    let blocks = disk_image(&mut rng);
    let sound = member(blocks.iter().map(Vec::as_slice));
    let map = BlockMap::of_pipe(&sound[..]).unwrap().0;
    let headers = Vec::from_iter(map.blocks().map(|block| block.offset as usize));
    for pair in headers.windows(2) {
        let (header, mut runs) = (pair[0], sound[pair[0]..pair[1]].split(|&byte| byte != 0));
        let has_zeros = runs.any(|run| run.len() > 400);
        for sector in [512, 4096] {
            let befores = [rng.usize(..sector), 0, sector - 3];
            let starts = befores.map(|before| header.saturating_sub(before));
            // The last starts inside the lengths, and leaves ones that look sound.
            for start in starts.into_iter().chain([header + 6]) {
                let mut file = sound.clone();
                file[start..start + sector].fill(0);
                let is_hit = |at: &&usize| **at + 8 > start && **at < start + sector;
                let (saved, gaps) = salvage(&file);
                let is_in_place = |(offset, content): &(u64, Vec<u8>)| {
                    blocks.get(*offset as usize / STANDARD_BLOCK) == Some(content)
                };
                let is_right = saved.iter().all(is_in_place)
                    && saved.last().unwrap().0 == map.block(headers.len() - 1).start;
                let is_exact = gaps.iter().all(|gap| gap.is_exact);
                let case = format!("{sector} bytes at {start}: {gaps:?}");
                assert!(
                    is_right || headers.iter().filter(is_hit).count() > 1,
                    "{case}"
                );
                assert!(is_right || !is_exact, "{case}");
                // A block's own long run of zeros could be a second bad sector.
                assert!(is_exact || sector > 512 || has_zeros, "{case}");
            }
        }
    }
}

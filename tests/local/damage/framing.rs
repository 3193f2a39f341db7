//! Damage to the fields that say where blocks lie.

use std::fs::File;

use super::readers::{Found, all_get_eio_after};
use super::{BLOCK_LEN, sample};
use support::data::{Assembled, noise, text};
use support::sources::{Sample, Sources, assert_errno, assert_one_line, read_range};
use support::{assert_same, read_until_error};

/// Compressed and stored blocks, with and without checksums. The last block is short.
fn every_kind() -> Vec<(String, Sample)> {
    let len = 8 * BLOCK_LEN - 30_000;
    let contents = [("compressed", text(3, len)), ("stored", noise(3, len))];
    let mut kinds = Vec::new();
    for (kind, content) in contents {
        for (checks, has_checksums) in [("checked", true), ("unchecked", false)] {
            let sample = Sample::of(content.clone(), BLOCK_LEN, has_checksums);
            kinds.push((format!("{kind}-{checks}"), sample));
        }
    }
    kinds
}

#[test]
fn a_wrong_length_fails_all_later_blocks_even_if_they_are_read_first() {
    let sources = Sources::new();
    let mount = sources.mount(&[]);
    for (kind, sample) in every_kind() {
        for (block, len) in [
            (0, BLOCK_LEN + 1),
            (3, BLOCK_LEN + 4096),
            (3, BLOCK_LEN - 1),
        ] {
            let (name, offset) = (format!("{kind}-{block}-{len}"), sample.file.offsets[block]);
            let bytes = sample.patched(offset, &(len as u32).to_be_bytes());
            let source = format!("{name}.lzo");
            sources.write(&source, &bytes);
            let file = File::open(mount.path(&name)).unwrap();
            for later in (block..8).rev() {
                let start = sample.span(later).start + 10_000;
                let read = read_range(&file, start..start + 1);
                // Where the scan sees the damage, the size ends just after it.
                if file.metadata().unwrap().len() > start as u64 {
                    assert_errno(read, libc::EIO, (&name, later));
                }
            }
            all_get_eio_after(&mount.path(&name), sample.before(block), Found::InDecoding);
            assert_one_line(&mount, &source, &[&format!("offset {offset}:"), "length"]);
        }
    }
}

#[test]
fn among_uneven_blocks_a_wrong_length_fails_the_later_ones_once_it_is_met() {
    let content = text(4, 1 << 20);
    let start = |block: usize| 20_000 * block + block * block;
    let blocks = (0..40).map(|n| &content[start(n)..start(n + 1)]);
    let mut file = Assembled::new(blocks, false);
    file.bytes[file.offsets[5] + 3] ^= 1;
    let sources = Sources::new();
    sources.write("uneven.lzo", &file.bytes);
    let mount = sources.mount(&[]);
    let path = mount.path("uneven");
    all_get_eio_after(&path, &content[..start(5)], Found::InDecoding);
    let file = File::open(&path).unwrap();
    for position in [130_000, 400_000, 800_000] {
        assert_errno(
            read_range(&file, position..position + 1),
            libc::EIO,
            position,
        );
    }
}

#[test]
fn impossible_lengths_end_the_good_bytes() {
    let (sources, sample) = (Sources::new(), sample());
    let offset = sample.file.offsets[3];
    let mount = sources.mount(&["--allow-truncated"]);
    for (field, value) in [(0, u32::MAX), (0, 1), (4, 0), (4, u32::MAX)] {
        let name = format!("{field}-{value}");
        let source = format!("{name}.lzo");
        sources.write(
            &source,
            &sample.patched(offset + field, &value.to_be_bytes()),
        );
        all_get_eio_after(&mount.path(&name), sample.before(3), Found::ByTheScan);
        assert_eq!(
            mount.read(format!("{source}.index")),
            sample.file.index()[..3 * 8]
        );
        assert_one_line(&mount, &source, &[&format!("corrupt at offset {offset}:")]);
    }
}

#[test]
fn zeros_over_a_length_are_not_taken_for_the_end() {
    let sources = Sources::new();
    let mount = sources.mount(&["--allow-truncated"]);
    for (kind, sample) in every_kind() {
        for (block, zeros) in [0, 4, 7]
            .into_iter()
            .flat_map(|b| [(b, 4), (b, 8), (b, 4096)])
        {
            let name = format!("{kind}-{block}-{zeros}");
            let bytes = sample.patched(sample.file.offsets[block], &vec![0; zeros]);
            sources.write(&format!("{name}.lzo"), &bytes);
            let (read, result) = read_until_error(&mount.path(&name));
            assert_errno(result, libc::EIO, &name);
            assert_same(&read, sample.before(block), &name);
        }
    }
}

#[test]
fn no_zeroed_sector_gives_a_wrong_byte_or_a_clean_end() {
    let sources = Sources::new();
    let mount = sources.mount(&["--allow-truncated"]);
    for (kind, content) in [
        ("compressed", text(5, 60_000)),
        ("stored", noise(5, 30_000)),
    ] {
        let sample = Sample::of(content, 4500, true);
        for sector in 0..sample.file.bytes.len() / 512 {
            let name = format!("{kind}-{sector}");
            sources.write(
                &format!("{name}.lzo"),
                &sample.patched(512 * sector, &[0; 512]),
            );
            let (read, result) = read_until_error(&mount.path(&name));
            assert_errno(result, libc::EIO, &name);
            assert!(sample.content.starts_with(&read), "{name}");
        }
    }
}

#[test]
fn a_member_behind_other_bytes_is_not_dropped_as_garbage() {
    let (sources, sample) = (Sources::new(), sample());
    let member = &sample.file.bytes[..];
    let mount = sources.mount(&[]);
    let tails = [
        ("text", [b"oops\n", member].concat()),
        ("padding", [&[0; 300_000], member].concat()),
        ("bad-magic", sample.patched(0, b"?")),
        ("bad-header", sample.patched(25, b"?")),
    ];
    for (name, tail) in tails {
        let source = format!("{name}.lzo");
        sources.write(&source, &[member, &tail].concat());
        all_get_eio_after(&mount.path(name), &sample.content, Found::ByTheScan);
        assert_eq!(mount.read(format!("{source}.index")), sample.file.index());
        assert_one_line(&mount, &source, &["corrupt"]);
    }
}

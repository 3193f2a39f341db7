//! Files at and past each limit, under a cap on the daemon's memory and processor time.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::thread;

use support::assert_same;
use support::data::{frame, header, text};
use support::mount::Mount;
use support::sources::{Sources, assert_errno, assert_one_line, read_range, size_of};

const MIB: usize = 1 << 20;
const END: &[u8] = &[0; 4];

/// The cap is on address space, of which each thread and each of glibc's arenas reserves much.
fn capped_mount(sources: &Sources, options: &[&str]) -> Mount {
    let caps = [
        "env",
        "MALLOC_ARENA_MAX=1",
        "prlimit",
        "--as=1000000000",
        "--cpu=60",
    ];
    let options = [options, &["--threads", "2", "--index-dir", "none"]].concat();
    Mount::start(sources.root(), &options, &caps, 240)
}

#[track_caller]
fn assert_peak_memory_below(mount: &Mount, mebibytes: usize) {
    let status = fs::read_to_string(format!("/proc/{}/status", mount.stat("pid"))).unwrap();
    let line = status
        .lines()
        .find(|line| line.starts_with("VmHWM:"))
        .unwrap();
    let kibibytes: usize = line.split_whitespace().nth(1).unwrap().parse().unwrap();
    assert!(kibibytes < mebibytes << 10, "{line}");
}

#[track_caller]
fn assert_refused(mount: &Mount, name: &str, cause: &str) {
    assert!(size_of(&mount.path(name)) > 0);
    assert_errno(
        read_range(&File::open(mount.path(name)).unwrap(), 0..1),
        libc::EIO,
        name,
    );
    assert_one_line(mount, &format!("{name}.lzo"), &[cause]);
}

fn of_tiny_blocks(count: usize) -> Vec<u8> {
    [&header(0), &frame(b"\n", false).repeat(count), END].concat()
}

#[test]
fn a_block_past_64_mib_is_refused_before_it_is_read() {
    let sources = Sources::new();
    let mount = capped_mount(&sources, &[]);
    for len in [(64 << 20) + 1, u32::MAX] {
        let source = format!("{len}.lzo");
        let lengths = [len.to_be_bytes(); 2];
        sources.write(&source, &[&header(0), lengths.as_flattened()].concat());
        let sparse = File::options().write(true).open(sources.path(&source));
        sparse.unwrap().set_len(u64::from(len) + 100).unwrap();
        assert_refused(&mount, &len.to_string(), "past the limit of 64 MiB");
    }
    assert_peak_memory_below(&mount, 48);
}

#[test]
fn a_header_may_have_an_extra_field_of_1_mib() {
    let sources = Sources::new();
    for (name, claimed) in [
        ("at", MIB as u32),
        ("past", MIB as u32 + 1),
        ("far", u32::MAX),
    ] {
        let mut field = claimed.to_be_bytes().to_vec();
        field.resize(4 + (claimed as usize).min(2 * MIB), b'x');
        field.extend(simd_adler32::adler32(&&field[..]).to_be_bytes());
        let file = [&header(0x40), &field, &frame(b"content", false), END].concat();
        sources.write(&format!("{name}.lzo"), &file);
    }
    let mount = capped_mount(&sources, &[]);
    assert_eq!(mount.read("at"), b"content");
    assert_refused(&mount, "past", "past the limit of 1 MiB");
    assert_refused(&mount, "far", "past the limit of 1 MiB");
    assert_peak_memory_below(&mount, 48);
}

#[test]
fn a_file_may_have_2_to_the_23_blocks() {
    let sources = Sources::new();
    sources.write("at.lzo", &of_tiny_blocks(1 << 23));
    sources.write("past.lzo", &of_tiny_blocks((1 << 23) + 1));
    let mount = capped_mount(&sources, &[]);
    assert_refused(&mount, "past", "past the limit of 8388608 blocks");
    assert_peak_memory_below(&mount, 48);
    assert_eq!(size_of(&mount.path("at")), 1 << 23);
    assert_peak_memory_below(&mount, 192 + 64);
}

#[test]
fn a_file_may_have_2_to_the_20_members() {
    let (sources, member) = (Sources::new(), of_tiny_blocks(1));
    sources.write("at.lzo", &member.repeat(1 << 20));
    sources.write("past.lzo", &member.repeat((1 << 20) + 1));
    let mount = capped_mount(&sources, &[]);
    assert_refused(&mount, "past", "past the limit of 1048576 members");
    assert_eq!(size_of(&mount.path("at")), 1 << 20);
    assert_peak_memory_below(&mount, 128);
}

#[test]
fn a_file_may_have_a_million_parts() {
    let sources = Sources::new();
    // The header makes a part of its own.
    sources.write("at.lzo", &of_tiny_blocks(999_999));
    sources.write("past.lzo", &of_tiny_blocks(1_000_000));
    let mount = capped_mount(
        &sources,
        &["--split-size", "1", "--record-delimiter", "none"],
    );
    let listing = fs::read_dir(mount.path("past.lzo.splits")).and_then(|mut d| d.next().unwrap());
    assert_errno(listing, libc::EFBIG, "the listing");
    assert_errno(
        mount.path("past.lzo.splits/part-00000").metadata(),
        libc::EFBIG,
        "a part",
    );
    assert_one_line(
        &mount,
        "past.lzo",
        &["more than 1000000 parts", "larger split size"],
    );
    assert_eq!(size_of(&mount.path("past")), 1_000_000);
    assert_peak_memory_below(&mount, 64);
    assert_eq!(mount.read("at.lzo.splits/part-999999"), b"\n");
}

#[test]
fn many_readers_of_64_mib_blocks_take_turns_within_the_cache() {
    const READERS: usize = 12;
    let block = text(1, 4096).repeat(16 << 10);
    let sources = Sources::new();
    sources.write(
        "a.lzo",
        &[&header(1), &frame(&block, true).repeat(READERS), END].concat(),
    );
    for (cache_size, peak) in [("256MiB", 256 + 64), ("1MiB", 64 + 64)] {
        let mount = capped_mount(&sources, &["--cache-size", cache_size]);
        let read_some_of = |number: usize| {
            let (file, mut bytes) = (File::open(mount.path("a")).unwrap(), vec![0; 128 << 10]);
            for at in (0..8 * MIB).step_by(bytes.len()) {
                file.read_exact_at(&mut bytes, (number * block.len() + at) as u64)
                    .unwrap();
                assert_same(&bytes, &block[at..][..bytes.len()], cache_size);
            }
        };
        thread::scope(|scope| {
            for number in 0..READERS {
                scope.spawn(move || read_some_of(number));
            }
        });
        assert_peak_memory_below(&mount, peak);
        // Thrashing would decode a block for each of a reader's 64 reads.
        let decoded = mount.stat("blocks_decoded");
        assert!(decoded <= 8 * READERS as u64, "{decoded} with {cache_size}");
    }
}

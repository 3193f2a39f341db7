//! Files that bypass the page cache: all under `--direct-io`, and damaged ones always.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use memmap2::Mmap;
use support::sources::{Sample, Sources, read_range};
use support::{assert_same, limited, succeed};

fn shared_map(path: &Path) -> Mmap {
    // SAFETY: nothing changes the file.
    unsafe { Mmap::map(&File::open(path).unwrap()).unwrap() }
}

#[test]
fn direct_io_asks_for_large_reads_and_caches_no_page() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 20, 256 << 10));
    sources.write("a.lzo", &sample.file.bytes);
    for (options, is_direct) in [(["-o", "direct_io"], true), (["-o", "ro"], false)] {
        let mount = sources.mount(&options);
        let plain = mount.path("a");
        assert_eq!(plain.metadata().unwrap().blksize() == 1 << 20, is_direct);
        assert_same(&succeed(limited("cat").arg(&plain)), &sample.content, "cat");
        let requests = || mount.stat("cache_hits") + mount.stat("cache_misses");
        let before = requests();
        succeed(limited("cat").arg(&plain));
        assert_eq!(requests() >= before + 20, is_direct);

        let bytes = read_range(&File::open(&plain).unwrap(), 262_143..262_146);
        assert_eq!(bytes.unwrap(), sample.content[262_143..262_146]);
        assert_same(&mount.read("a.lzo"), &sample.file.bytes, "the source");
        assert_same(&shared_map(&plain), &sample.content, "mmap");
        assert_same(
            &shared_map(&mount.path("a.lzo")),
            &sample.file.bytes,
            "mmap",
        );
    }
}

#[test]
fn the_view_of_a_truncated_file_can_be_mapped() {
    let (sources, sample) = (Sources::new(), Sample::text(1, 4, 64 << 10));
    sources.write("a.lzo", &sample.file.bytes[..sample.file.bytes.len() - 100]);
    let mount = sources.mount(&[]);
    let whole_blocks = sample.before(3);
    let map = shared_map(&mount.path("a"));
    assert_same(&map[..whole_blocks.len()], whole_blocks, "mmap");
}

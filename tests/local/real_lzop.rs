//! Files from the real lzop, read back through a mount in every way that programs read.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;

use support::data::{BLOCK, lzop, noise, text};
use support::mount::{Mount, folder};
use support::{assert_same, limited, succeed};

const OPTIONS: [&[&str]; 10] = [
    &[],
    &["-1"],
    &["-9"],
    &["-F"],
    &["-CC"],
    &["--crc32"],
    &["--crc32", "-CC"],
    &["--filter=1"],
    &["--filter=4", "-CC"],
    &["--filter=16", "-F"],
];

/// Compressed, stored and highly repetitive blocks, and a short last one.
fn sample() -> Vec<u8> {
    [
        text(1, 3 * BLOCK + 17),
        noise(2, 2 * BLOCK),
        vec![0; BLOCK],
        text(3, 1234),
    ]
    .concat()
}

/// What lzop makes of the sample with each set of options, from a file and from a pipe.
static VARIANTS: LazyLock<Vec<(String, Vec<u8>)>> = LazyLock::new(|| {
    let (scratch, content) = (folder(), sample());
    let input = scratch.path().join("input");
    fs::write(&input, &content).unwrap();
    let variants = OPTIONS.into_iter().flat_map(|options| {
        let from_file = succeed(limited("lzop").args(options).arg("-c").arg(&input));
        [("file", from_file), ("pipe", lzop(&content, options))]
            .map(|(way, bytes)| (format!("{way}{}", options.concat()), bytes))
    });
    variants.collect()
});

/// Runs `check` on the plain view of each variant, on a mount that has read nothing yet.
fn for_each_variant(check: impl Fn(&File, &[u8], &str)) {
    let (source, content) = (folder(), sample());
    for (name, bytes) in &*VARIANTS {
        fs::write(source.path().join(format!("{name}.lzo")), bytes).unwrap();
    }
    let mount = Mount::new(&source, &[]);
    for (name, _) in &*VARIANTS {
        let file = File::open(mount.path(name)).unwrap();
        assert_eq!(
            file.metadata().unwrap().len(),
            content.len() as u64,
            "{name}"
        );
        check(&file, &content, name);
    }
    assert_eq!(mount.stat("errors"), 0);
}

fn read_at_random(file: &File, content: &[u8], name: &str, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..20 {
        let start = rng.usize(..content.len());
        let expected = &content[start..content.len().min(start + rng.usize(..BLOCK / 2))];
        let mut bytes = vec![0; expected.len()];
        file.read_exact_at(&mut bytes, start as u64).unwrap();
        assert_same(&bytes, expected, name);
    }
}

#[test]
fn sequentially() {
    for_each_variant(|mut file, content, name| {
        let mut bytes = Vec::new();
        std::io::copy(&mut file, &mut bytes).unwrap();
        assert_same(&bytes, content, name);
    });
}

#[test]
fn at_random_offsets() {
    for_each_variant(|file, content, name| read_at_random(file, content, name, 1));
}

#[test]
fn by_mmap() {
    for_each_variant(|file, content, name| {
        // SAFETY: nothing changes the source, so the view's bytes stay as they are.
        let map = unsafe { memmap2::Mmap::map(file) }.unwrap();
        assert_same(&map, content, name);
    });
}

#[test]
fn from_16_threads() {
    for_each_variant(|file, content, name| {
        std::thread::scope(|scope| {
            for seed in 0..16 {
                scope.spawn(move || read_at_random(file, content, name, seed));
            }
        });
    });
}

#[test]
fn members_with_different_options_join_up() {
    let (source, content) = (folder(), sample());
    let members = OPTIONS.map(|options| lzop(&content, options));
    fs::write(source.path().join("all.lzo"), members.concat()).unwrap();
    let mount = Mount::new(&source, &["--parts=7"]);
    let expected = content.repeat(OPTIONS.len());
    assert_same(&mount.read("all"), &expected, "the plain view");
    assert_same(&mount.parts("all.lzo").concat(), &expected, "the parts");
}

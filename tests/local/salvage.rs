//! `--salvage`, as the owner of a damaged backup would use it.

use std::fs;

use support::data::{BLOCK, lzop, text};
use support::sources::Sources;
use support::{assert_same, fail, json, limited, lzofs, succeed, with_input};

const FILES: usize = 40;
/// With its header, each takes a whole number of tar's blocks.
const FILE_LEN: usize = 100 * 512;

fn content(number: usize) -> Vec<u8> {
    text(number as u64, FILE_LEN)
}

fn tar() -> Vec<u8> {
    let files = Sources::new();
    let names: Vec<_> = (0..FILES).map(|number| number.to_string()).collect();
    (0..FILES).for_each(|number| files.write(&names[number], &content(number)));
    succeed(
        limited("tar")
            .args(["--format=ustar", "-cC"])
            .arg(files.root())
            .args(names),
    )
}

/// Where each block starts, and the end marker.
fn block_offsets(lzo: &[u8]) -> Vec<usize> {
    let number = |at: usize| u32::from_be_bytes(lzo[at..at + 4].try_into().unwrap()) as usize;
    let next = |&at: &usize| (number(at) > 0).then(|| at + 12 + number(at + 4));
    std::iter::successors(Some(38), next).collect()
}

#[test]
fn damage_costs_only_the_files_in_the_blocks_that_it_touched() {
    let sound = lzop(&tar(), &[]);
    let (offsets, middle) = (block_offsets(&sound), sound.len() / 2);
    for (touched, replacement) in [
        (middle..middle + 1, vec![sound[middle] ^ 4]),
        (middle..middle + (128 << 10), vec![0; 128 << 10]),
        (0..512, vec![0; 512]),
        (0..512, Vec::new()),
    ] {
        let (sources, restored, mut file) = (Sources::new(), Sources::new(), sound.clone());
        file.splice(touched.clone(), replacement);
        sources.write("a.tar.lzo", &file);
        let path = sources.path("a.tar.lzo");
        assert!(fail(lzofs().arg("cat").arg(&path), 1).contains("--salvage"));
        let saved = lzofs()
            .args(["cat", "--salvage"])
            .arg(&path)
            .output()
            .unwrap();
        assert_eq!(saved.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&saved.stderr).contains("later offsets"));
        let piped = with_input(lzofs().args(["cat", "--salvage"]), &file);
        assert_same(&piped.stdout, &saved.stdout, "from a pipe");

        let mut untar = limited("tar");
        with_input(
            untar.args(["--ignore-zeros", "-xC"]).arg(restored.root()),
            &saved.stdout,
        );
        let is_touched =
            |block: usize| offsets[block] < touched.end && touched.start < offsets[block + 1];
        for number in 0..FILES {
            let [start, end] = [number, number + 1].map(|number| number * (512 + FILE_LEN));
            let is_whole =
                fs::read(restored.path(&number.to_string())).ok() == Some(content(number));
            let may_be_lost = (start / BLOCK..=(end - 1) / BLOCK).any(is_touched);
            assert!(is_whole || may_be_lost, "{touched:?} cost file {number}");
        }

        let verified = lzofs()
            .args(["verify", "--salvage", "--json"])
            .arg(&path)
            .output()
            .unwrap();
        assert_eq!(verified.status.code(), Some(1));
        let gaps = &json(&verified.stdout)[0]["gaps"];
        assert_eq!(gaps.as_array().unwrap().len(), 1);
        // Many zeros may hide any number of headers, and bytes that are gone leave no trace.
        let is_countable = touched.len() <= 512 && file.len() == sound.len();
        assert_eq!(gaps[0]["exact"], is_countable);
    }
}

#[test]
fn a_sound_file_is_saved_whole() {
    let (sources, content) = (Sources::new(), text(1, 3 * BLOCK / 2));
    sources.write("a.lzo", &lzop(&content, &[]).repeat(2));
    let saved = succeed(
        lzofs()
            .args(["cat", "--salvage"])
            .arg(sources.path("a.lzo")),
    );
    assert_same(&saved, &content.repeat(2), "two members");
}

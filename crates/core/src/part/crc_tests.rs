//! Files that are held against a `.crc`.

use fastrand::Rng;
use lzofs_format::error::{Error, Outcome};
use lzofs_storage::Profile;

use super::{Access, PartId};
use crate::client::{Client, Settings};
use crate::testing::*;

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
                reading.summary().warnings(Default::default()).concat(),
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
    let client = client();
    let storage = stored(
        Profile::DISK,
        &file[..scan(&file, None).block(4).offset as usize],
    );
    assert!(read_all(&mut by_map(&client, &storage)).1.is_ok());
    storage.write(".a.crc", &crc_of(&file));
    assert!(read_all(&mut by_map(&client, &storage)).1.is_err());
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

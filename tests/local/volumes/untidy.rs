//! Sets as nightly jobs, interrupted copies and failing disks leave them.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use fastrand::Rng;
use support::data::{BLOCK, lzop, noise, text};
use support::operating::assert_says;
use support::sources::{Sources, assert_errno, assert_one_line};
use support::{assert_same, fail, json, lzofs, names_in, read_until_error, succeed};

/// A prefix, and the suffix of each volume.
#[derive(Clone, Copy)]
struct Style(&'static str, fn(usize) -> String);

fn letters(number: usize) -> String {
    String::from_iter([number / 26, number % 26].map(|digit| char::from(b'a' + digit as u8)))
}

const USUAL: Style = Style("x.lzo.", letters);
const NUMBERED: Style = Style("x.lzo.", |number| format!("{number:02}"));
const CLONEZILLA: Style = Style("x.", letters);
const STYLES: [Style; 9] = [
    USUAL,
    NUMBERED,
    Style("x.lzo.", |number| format!("a{}", letters(number))),
    Style("x.lzo.", |number| format!("{:03}", number + 1)),
    Style("x.lzo.", |number| format!("{number:02x}")),
    Style("x.lzo.part-", letters),
    Style("x.lzo_", letters),
    Style("x.lzo", letters),
    CLONEZILLA,
];

impl Style {
    fn name(self, number: usize) -> String {
        format!("{}{}", self.0, self.1(number))
    }

    fn write(self, sources: &Sources, lzo: &[u8], volume_len: usize) -> Vec<String> {
        let volumes = lzo.chunks(volume_len).enumerate().map(|(number, bytes)| {
            sources.write(&self.name(number), bytes);
            self.name(number)
        });
        volumes.collect()
    }
}

fn make_a_day_old(sources: &Sources) {
    for name in names_in(sources.root()) {
        let file = File::options().write(true).open(sources.path(&name));
        let yesterday = SystemTime::now() - Duration::from_secs(86_400);
        file.unwrap().set_modified(yesterday).unwrap();
    }
}

/// The exit code, the output and the messages of a command that is given one name.
fn run(sources: &Sources, arguments: &[&str], name: &str) -> (Option<i32>, Vec<u8>, String) {
    let output = lzofs().args(arguments).arg(sources.path(name)).output();
    let output = output.unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    (output.status.code(), output.stdout, said)
}

#[test]
fn the_volumes_of_an_older_backup_are_named_and_never_restored() {
    let (old, new) = (
        lzop(&noise(1, 3 * BLOCK), &[]),
        [text(2, 2 * BLOCK - 99), b"\n".into()].concat(),
    );
    let lzo = lzop(&new, &[]);
    let padded = [lzo.clone(), vec![0; 2 - lzo.len() % 2]].concat();
    // The last of the new volumes is short, is the only one, and is as long as all the others.
    for (lzo, len) in [
        (&lzo, 100_000),
        (&lzo, 350_000),
        (&padded, padded.len() / 2),
    ] {
        let sources = Sources::new();
        let old_names = USUAL.write(&sources, &old, len);
        let count = USUAL.write(&sources, lzo, len).len();
        let leftovers = [&*old_names[count], old_names.last().unwrap()];
        for (arguments, name) in [
            (&["cat"][..], "x.lzo.aa"),
            (&["cat", "--salvage"], "x.lzo"),
            (&["cat", "--table"], ""),
        ] {
            let (code, output, said) = run(&sources, arguments, name);
            assert_eq!(code, Some(0), "{said}");
            assert_same(&output, &new, &said);
            assert_says(&said, &leftovers);
        }
        let report = json(&succeed(
            lzofs().args(["verify", "--json"]).arg(sources.root()),
        ));
        assert_eq!(report[0]["outcome"], "warning");
        assert_says(&report[0]["warnings"].to_string(), &leftovers);
        let mount = sources.mount(&[]);
        assert_same(&mount.read("x"), &new, "the view");
        assert_one_line(&mount, "x.lzo", &leftovers);
    }
}

#[test]
fn salvage_of_a_backup_whose_end_is_lost_stops_before_the_older_one() {
    let (sources, new) = (Sources::new(), noise(2, 2 * BLOCK));
    USUAL.write(&sources, &lzop(&noise(1, 6 * BLOCK), &[]), 200_000);
    make_a_day_old(&sources);
    USUAL.write(&sources, &lzop(&new, &[])[..500_000], 200_000);
    let (code, saved, said) = run(&sources, &["cat", "--salvage"], "x.lzo.aa");
    assert_eq!(code, Some(1));
    assert!(saved[..BLOCK] == new[..BLOCK] && saved[BLOCK..].iter().all(|&byte| byte == 0));
    assert_says(&said, &["x.lzo.ad"]);
}

#[test]
fn a_name_that_two_sets_claim_fails_and_each_first_volume_reads_its_own() {
    let (sources, contents) = (Sources::new(), [1, 2].map(|seed| noise(seed, BLOCK)));
    let firsts = ["x.lzo.aa", "x.lzo.00"];
    for (style, content) in [USUAL, NUMBERED].iter().zip(&contents) {
        style.write(&sources, &lzop(content, &[]), 100_000);
    }
    for (first, content) in firsts.iter().zip(&contents) {
        assert_same(&run(&sources, &["cat"], first).1, content, first);
        assert_eq!(run(&sources, &["verify"], first).0, Some(0));
    }
    for (arguments, name) in [(&["cat"][..], "x.lzo"), (&["cat", "--table"], "")] {
        let said = fail(lzofs().args(arguments).arg(sources.path(name)), 1);
        assert_says(&said, &firsts);
    }
    assert_eq!(run(&sources, &["verify"], "").0, Some(1));
    let mount = sources.mount(&[]);
    assert_errno(fs::read(mount.path("x")), libc::EIO, "the view");
    assert_says(&mount.log(), &firsts);
}

#[test]
fn a_set_without_its_first_volume_fails_and_gives_no_rows() {
    let lzo = lzop(&text(1, 5 * BLOCK), &[]);
    for (style, lost) in [
        (USUAL, 1),
        (USUAL, 0),
        (USUAL, 30),
        (NUMBERED, 1),
        (CLONEZILLA, 1),
    ] {
        let sources = Sources::new();
        let names = style.write(&sources, &lzo, lzo.len() / 40);
        sources.write(&names[0], b"");
        (names[..lost].iter()).for_each(|name| fs::remove_file(sources.path(name)).unwrap());
        let (code, report, _) = run(&sources, &["verify"], "");
        assert_eq!(code, Some(1));
        assert_says(&String::from_utf8_lossy(&report), &[&names[0]]);
        let (code, rows, _) = run(&sources, &["cat", "--table"], "");
        assert_eq!((code, rows.len()), (Some(1), 0));
    }
    let sources = Sources::new();
    sources.write("x.lzo.ac", b"1,this piece looks like text\n");
    for name in ["", "x.lzo.ac"] {
        let (code, rows, _) = run(&sources, &["cat", "--table"], name);
        assert_eq!((code, rows.len()), (Some(1), 0));
    }
}

#[test]
fn a_sound_file_does_not_vouch_for_other_volumes_that_are_named_after_it() {
    let (sources, lzo) = (Sources::new(), lzop(&noise(1, BLOCK), &[]));
    sources.write("x.lzo", &lzop(b"an older backup", &[]));
    USUAL.write(&sources, &lzo, 100_000);
    assert_eq!(run(&sources, &["verify"], "").0, Some(0));
    for lost in ["x.lzo.ac", "x.lzo.aa"] {
        fs::remove_file(sources.path(lost)).unwrap();
        assert_eq!(run(&sources, &["verify"], "").0, Some(1));
        assert_eq!(run(&sources, &["cat", "--table"], "").0, Some(1));
    }
}

#[test]
fn without_its_last_volume_a_set_is_truncated() {
    let (sources, content) = (Sources::new(), noise(1, 3 * BLOCK));
    let names = USUAL.write(&sources, &lzop(&content, &[]), 300_000);
    fs::remove_file(sources.path(&names[2])).unwrap();
    let (code, good, said) = run(&sources, &["cat"], "x.lzo.aa");
    assert_eq!(code, Some(1));
    assert_same(&good, &content[..2 * BLOCK], "cat");
    assert_says(&said, &["truncated", "x.lzo.ac"]);
    let mount = sources.mount(&[]);
    let (bytes, end) = read_until_error(&mount.path("x"));
    assert_same(&bytes, &good, "the view");
    assert_errno(end, libc::EIO, "its end");
    assert_eq!(
        run(&sources, &["cat", "--allow-truncated"], "x.lzo").0,
        Some(0)
    );
}

#[test]
fn every_way_of_naming_volumes_gives_views_even_for_one_volume() {
    let content = text(1, BLOCK);
    let lzo = lzop(&content, &[]);
    let sources = Sources::new();
    let mount = sources.mount(&[]);
    for (number, style) in STYLES.into_iter().enumerate() {
        for count in [1, 20] {
            let (set, folder) = (Sources::new(), format!("{number}-{count}"));
            style.write(&set, &lzo, lzo.len().div_ceil(count));
            assert_same(&run(&set, &["cat"], &style.name(0)).1, &content, &folder);
            fs::rename(set.root(), sources.path(&folder)).unwrap();
            assert_same(&mount.read(format!("{folder}/x")), &content, &folder);
            assert!(names_in(&mount.path(&folder)).contains(&"x".into()));
        }
    }
    Style("x", letters).write(&sources, &lzo, 10_000);
    assert_same(&run(&sources, &["cat"], "xaa").1, &content, "xaa");
}

#[test]
fn files_that_only_look_like_volumes_keep_their_rows() {
    let (sources, mut all) = (Sources::new(), Vec::new());
    let compressed = "a.lzo a.lzo.01 a.lzo.02 a.lzo.bak b.lzo.1 c.00 c.01 d.lzo.aa d.lzo.ab";
    for name in compressed
        .split(' ')
        .chain(["e.aa", "e.ab", "f.ab", "g.01", "g.02"])
    {
        let rows = format!("1,{name}\n").into_bytes();
        match compressed.contains(name) {
            true => sources.write(name, &lzop(&rows, &[])),
            false => sources.write(name, &rows),
        }
        all.extend(rows);
    }
    let (code, rows, said) = run(&sources, &["cat", "--table"], "");
    assert_eq!((code, &*said), (Some(0), ""));
    assert_eq!(String::from_utf8(rows), String::from_utf8(all));
}

/// Does one thing to the `volumes` of a set, and says what.
fn disturb(rng: &mut Rng, sources: &Sources, style: Style, volumes: &[String]) -> String {
    let mut pick = || match rng.u8(..4) {
        0 => &volumes[0],
        1 => &volumes[volumes.len() - 1],
        _ => &volumes[rng.usize(..volumes.len())],
    };
    let (name, other) = (pick(), pick());
    let (Ok(mut bytes), Ok(others)) = (fs::read(sources.path(name)), fs::read(sources.path(other)))
    else {
        return "nothing".into();
    };
    let (at, len) = (
        rng.usize(..bytes.len().max(1)) * rng.usize(..4).min(1),
        bytes.len(),
    );
    // A backup that is gone altogether leaves nothing to find fault with.
    let kind = rng.usize(..if volumes.len() > 2 { 8 } else { 4 });
    match kind {
        0 => bytes
            .iter_mut()
            .skip(at)
            .take(1)
            .for_each(|byte| *byte ^= 4),
        1 => bytes[at..len.min(at + 4096)].fill(0),
        2 => bytes.truncate(at),
        3 => bytes = others,
        4 => sources.write(other, &std::mem::replace(&mut bytes, others)),
        5 => sources.write(&style.name(rng.usize(..volumes.len() + 12)), &bytes),
        _ => {}
    }
    match kind {
        ..5 => sources.write(name, &bytes),
        _ => fs::remove_file(sources.path(name)).unwrap(),
    }
    format!("{kind} to {name} at {at}, with {other}")
}

#[test]
fn verify_passes_a_folder_only_if_cat_gives_the_newest_backup_whole() {
    let contents = [
        text(1, 900),
        text(2, BLOCK),
        noise(3, 2 * BLOCK + 7),
        [text(4, BLOCK), vec![0; 3 * BLOCK], noise(4, BLOCK)].concat(),
        [noise(5, BLOCK), lzop(&text(5, BLOCK), &[]), noise(6, BLOCK)].concat(),
    ];
    let backups = contents.each_ref().map(|content| lzop(content, &[]));
    let mut passed = 0;
    for seed in 0..200 {
        let (mut rng, sources) = (Rng::with_seed(seed), Sources::new());
        let (newest, style) = (
            rng.usize(..backups.len()),
            STYLES[rng.usize(..STYLES.len())],
        );
        let lzo = &backups[newest];
        let volume_len = match rng.u8(..3) {
            0 => lzo.len().div_ceil(rng.usize(1..5)),
            _ => rng.usize(30_000..300_000),
        };
        let old_style = [None, Some(style), Some(STYLES[rng.usize(..8)])][rng.usize(..3)];
        if let Some(old_style) = old_style {
            let old = &backups[(newest + rng.usize(1..backups.len())) % backups.len()];
            old_style.write(&sources, old, volume_len.max(30_000));
            if rng.bool() {
                make_a_day_old(&sources);
            }
        }
        let volumes = style.write(&sources, lzo, volume_len);
        // Only their bytes say that Clonezilla's volumes are LZO, so one end must be left.
        let is_known_by_name = style.0 != CLONEZILLA.0;
        let most = if is_known_by_name {
            2
        } else {
            usize::from(newest > 1 && volumes.len() > 2)
        };
        let disturb = |_| disturb(&mut rng, &sources, style, &volumes);
        let done = Vec::from_iter((0..seed as usize % (most + 1)).map(disturb));
        let (code, report, _) = run(&sources, &["verify", "--index-dir=none"], "");
        let (names, report) = (names_in(sources.root()), String::from_utf8_lossy(&report));
        let case = format!("seed {seed}: {done:?} among {names:?}: {report}");
        if code == Some(0) {
            let (code, restored, _) = run(&sources, &["cat", "--index-dir=none"], "x.lzo");
            assert!(code == Some(0) && restored == contents[newest], "{case}");
            passed += 1;
        } else {
            let has_rival = old_style.is_some_and(|old| old.name(10) != style.name(10));
            assert!(code == Some(1) && (has_rival || !done.is_empty()), "{case}");
        }
    }
    assert!((40..160).contains(&passed), "{passed}");
}

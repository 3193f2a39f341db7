//! `lzofs index`.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;

use support::data::{Assembled, text};
use support::mount::folder;
use support::{binary, fail, json, limited, lzofs, names_in, succeed};

fn sample(seed: u64) -> Assembled {
    Assembled::new(text(seed, 20_000).chunks(3000), true)
}

/// The exit code, and each file's status in order of path.
fn index(root: &Path, options: &[&str]) -> (i32, Vec<String>) {
    let output = lzofs()
        .args(["index", "--json"])
        .args(options)
        .arg(root)
        .output()
        .unwrap();
    let files = json(&output.stdout).as_array().unwrap().clone();
    let statuses = files
        .iter()
        .map(|file| file["status"].as_str().unwrap().to_owned());
    (output.status.code().unwrap(), statuses.collect())
}

#[track_caller]
fn assert_run(root: &Path, options: &[&str], code: i32, statuses: &[&str]) {
    let (actual_code, actual_statuses) = index(root, options);
    assert_eq!(actual_statuses, statuses);
    assert_eq!(actual_code, code);
}

#[test]
fn a_tree_is_indexed_once_and_a_stale_index_is_replaced() {
    let root = folder();
    let path = |name: &str| root.path().join(name);
    fs::create_dir(path("sub")).unwrap();
    fs::write(path("a.lzo"), sample(1).bytes).unwrap();
    fs::set_permissions(path("a.lzo"), fs::Permissions::from_mode(0o640)).unwrap();
    fs::write(path("sub/B.LZO"), sample(2).bytes).unwrap();
    fs::write(path("notes.txt"), "not compressed").unwrap();

    assert_run(root.path(), &["--check"], 1, &["missing", "missing"]);
    assert_eq!(names_in(root.path()), ["a.lzo", "notes.txt", "sub"]);
    assert_run(root.path(), &[], 0, &["written", "written"]);
    assert_eq!(
        fs::read(path("sub/B.LZO.index")).unwrap(),
        sample(2).index()
    );
    let written = fs::metadata(path("a.lzo.index")).unwrap();
    assert_eq!(written.mode() & 0o777, 0o640);
    assert_run(root.path(), &[], 0, &["current", "current"]);
    assert_eq!(
        fs::metadata(path("a.lzo.index")).unwrap().ino(),
        written.ino()
    );

    fs::write(path("a.lzo"), sample(3).bytes).unwrap();
    fs::write(path(".a.lzo.index.crc"), "of the old index").unwrap();
    assert_run(root.path(), &["--check"], 1, &["stale", "current"]);
    assert_run(root.path(), &[], 0, &["replaced", "current"]);
    assert_eq!(fs::read(path("a.lzo.index")).unwrap(), sample(3).index());
    assert_eq!(
        names_in(root.path()),
        ["a.lzo", "a.lzo.index", "notes.txt", "sub"]
    );
    assert_run(root.path(), &["--check"], 0, &["current", "current"]);
}

#[test]
fn damaged_files_get_no_index_and_stop_no_other() {
    let (root, sound) = (folder(), sample(1));
    let write = |name: &str, bytes: &[u8]| fs::write(root.path().join(name), bytes).unwrap();
    let edited = |at: usize| {
        let mut bytes = sound.bytes.clone();
        bytes[at] ^= 0x40;
        bytes
    };
    write("1-framing.lzo", &edited(sound.offsets[2]));
    write("2-payload.lzo", &edited(sound.offsets[2] + 100));
    write("3-truncated.lzo", &sound.bytes[..sound.offsets[3] + 50]);
    write("4-text.lzo", b"hello");
    write("5-sound.lzo", &sound.bytes);

    assert_run(
        root.path(),
        &["--verify"],
        1,
        &["failed", "failed", "failed", "failed", "written"],
    );
    assert_eq!(names_in(root.path()).len(), 6);
    let lenient = ["failed", "written", "written", "failed", "current"];
    assert_run(root.path(), &["--allow-truncated"], 1, &lenient);
    let index = fs::read(root.path().join("3-truncated.lzo.index")).unwrap();
    assert_eq!(index, sound.index()[..24]);

    let message = fail(lzofs().arg("index").arg(root.path().join("absent.lzo")), 1);
    assert!(message.contains("absent.lzo: No such file"), "{message}");
}

#[test]
fn the_command_given_for_several_members_works_whatever_the_name() {
    let root = folder();
    let name = "-it's $(two) members.lzo";
    fs::write(
        root.path().join(name),
        [sample(1).bytes, sample(2).bytes].concat(),
    )
    .unwrap();
    let message = fail(lzofs().args(["index", "--", name]).current_dir(&root), 1);
    assert_eq!(names_in(root.path()).len(), 1);

    let (_, command) = message.split_once("as one: ").unwrap();
    let script = format!("lzofs() {{ \"$0\" \"$@\"; }}; {command}");
    succeed(
        limited("bash")
            .args(["-c", &script, binary()])
            .current_dir(&root),
    );
    let single = root.path().join(name).with_extension("single.lzo");
    assert_run(&single, &["--check"], 0, &["current"]);
    assert!(succeed(lzofs().arg("cat").arg(single)) == [text(1, 20_000), text(2, 20_000)].concat());
}

#[test]
fn runs_that_meet_leave_whole_indexes_and_nothing_else() {
    let (root, file) = (folder(), sample(1));
    for number in 0..40 {
        fs::write(root.path().join(format!("{number}.lzo")), &file.bytes).unwrap();
    }
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(index(root.path(), &[]).0, 0));
        }
    });
    assert_eq!(names_in(root.path()).len(), 80);
    assert_run(root.path(), &["--check"], 0, &["current"; 40]);
}

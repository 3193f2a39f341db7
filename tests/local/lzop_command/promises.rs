//! Where the stand-in does better than lzop, or otherwise.

use std::fs;
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

use support::data::{BLOCK, frame, lzop, noise, text};
use support::{assert_same, binary, lzofs, names_in, succeed};
use tempfile::TempDir;

use super::Stage;

/// Runs a script that must exit with `code` and say `message`, and returns its folder.
#[track_caller]
fn run(stage: &Stage, script: &str, code: i32, message: &str) -> TempDir {
    let (output, folder) = stage.run(script, true);
    let said = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(code), "{script}: {said}");
    assert!(said.contains(message), "{script}: {said}");
    folder
}

#[test]
fn damage_or_a_full_disk_leaves_no_output_and_deletes_no_input() {
    let stage = Stage::new();
    let corrupt = "printf XXXX | dd of=large.lzo bs=1 seek=400000 conv=notrunc status=none";
    let full = "trap '' XFSZ; ulimit -f 300";
    for (trouble, command, message) in [
        (corrupt, "lzop -dU large.lzo", "corrupt at offset"),
        (corrupt, "lzop -dFU large.lzo", "corrupt at offset"),
        (
            corrupt,
            "lzop -dUf -o a x.lzo large.lzo path.lzo",
            "corrupt",
        ),
        (
            "truncate -s -4 large.lzo",
            "lzop -dU large.lzo",
            "truncated",
        ),
        (full, "lzop -dU large.lzo", "large: File too large"),
        (full, "lzop -U big", "big.lzo: File too large"),
        (full, "lzop -Uf -o a b big", "a: File too large"),
        (":", "lzop -cfU a >/dev/full", "No space left"),
        (":", "lzop -fU -o a b a", "is also an input"),
        (":", "lzop -c a >>a", "is also an input"),
        (":", "lzop <a >>a", "is also an input"),
    ] {
        let folder = run(&stage, &format!("{trouble}; {command}"), 1, message);
        let [now, before] = [folder.path(), stage.samples.path()];
        assert_eq!(names_in(now), names_in(before), "{command}");
        let [now, before] = [now, before].map(|root| fs::read(root.join("a")).unwrap());
        assert_same(&now, &before, command);
    }
    let good_bytes = "lzop -dc large.lzo >z";
    let folder = run(&stage, &format!("{corrupt}; {good_bytes}"), 1, "corrupt");
    let [good, all] = ["z", "big"].map(|name| fs::read(folder.path().join(name)).unwrap());
    assert!(good.len() >= BLOCK && good.len() < all.len() && all.starts_with(&good));
}

#[test]
fn zeros_or_rows_that_stand_for_lost_data_are_a_warning_and_keep_the_input() {
    let stage = Stage::new();
    for (tail, code, message) in [
        ("head -c 99999 /dev/zero >>z.lzo", 2, "only zeros"),
        ("seq 9999 >>z.lzo", 2, "not LZO"),
        ("echo 1,a >>z.lzo", 2, "not LZO"),
        ("printf 1,a >>z.lzo", 2, "garbage"),
        ("truncate -s %10240 z.lzo", 0, ""),
    ] {
        let script = format!("head -c 262144 big | real >z.lzo; {tail}; lzop -dU z.lzo");
        let folder = run(&stage, &script, code, message);
        assert_eq!(folder.path().join("z.lzo").exists(), code == 2);
        assert_eq!(fs::read(folder.path().join("z")).unwrap().len(), BLOCK);
    }
}

#[test]
fn descriptors_and_hard_links_see_what_is_forced_into_a_file() {
    let stage = Stage::new();
    for script in [
        "cp big t; exec 3<t; lzop -f -o t a; real -dc <&3 | cmp - a",
        ": >t; exec 3<t; rm t; lzop -f -o /dev/fd/3 big; real -dc <&3 | cmp - big",
        "cp big a.lzo; ln a.lzo link; lzop -f a; real -dc <link | cmp - a",
        "echo old >large; ln large link; lzop -df large.lzo; cmp link big",
        ": >t; chmod 600 t; cat a | lzop -f -o t; test $(stat -c %a t) = 600",
    ] {
        run(&stage, &format!("set -e; {script}"), 0, "");
    }
}

#[test]
fn an_input_that_grows_meanwhile_is_not_deleted() {
    let script = "seq 2000000 >log
        lzop -cfU log | { head -c 1 >/dev/null; echo more >>log; cat >/dev/null; }";
    let folder = run(&Stage::new(), script, 2, "not deleted");
    assert!(folder.path().join("log").exists());
}

#[test]
fn a_killed_run_leaves_nothing() {
    let content = noise(1, 16 * BLOCK);
    for (mode, input) in [("-1", content.clone()), ("-d", lzop(&content, &[]))] {
        let folder = TempDir::new().unwrap();
        let mut command = Command::new(binary());
        command.args(["lzop", mode, "-o", "z"]).current_dir(&folder);
        let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
        child.stdin.as_ref().unwrap().write_all(&input).unwrap();
        child.kill().unwrap();
        child.wait().unwrap();
        assert!(names_in(folder.path()).is_empty());
    }
}

/// A member that stores `name`, flagged as a path.
fn member_named(name: &[u8]) -> Vec<u8> {
    let start = b"\x10\x40\x20\xa0\x10\x01\x01\x05\x03\x00\x20\x01\x00\x00\x81\xa4";
    let fields = [&start[..], &[0; 8], &[name.len() as u8], name].concat();
    let sum = simd_adler32::adler32(&fields.as_slice()).to_be_bytes();
    [
        &b"\x89LZO\x00\r\n\x1a\n"[..],
        &fields,
        &sum,
        &frame(b"new", true),
        &[0; 4],
    ]
    .concat()
}

#[test]
fn a_stored_name_never_leads_out_of_the_output_folder() {
    for (name, option, code, made) in [
        ("../outside/old", "-x", 1, None),
        ("sub/../../outside/old", "-x", 1, None),
        ("..", "-dNp", 1, None),
        ("folder-link/old", "-x", 1, None),
        ("folder-link/sub/new", "-x", 1, None),
        ("nul\0", "-x", 1, None),
        ("file-link", "-x", 0, Some("file-link")),
        ("../outside/old", "-dNp", 0, Some("old")),
        ("/made/./here", "-x", 0, Some("made/here")),
    ] {
        let root = TempDir::new().unwrap();
        let [inside, outside] = ["inside", "outside"].map(|name| root.path().join(name));
        let prepare = "mkdir inside outside; printf old >outside/old
            ln -s ../outside inside/folder-link; ln -s ../outside/old inside/file-link";
        succeed(&mut super::shell(root.path(), prepare));
        fs::write(inside.join("m.lzo"), member_named(name.as_bytes())).unwrap();
        support::fail(
            lzofs()
                .args(["lzop", "-ff", option, "m.lzo"])
                .current_dir(&inside),
            code,
        );
        assert_eq!(names_in(root.path()), ["inside", "outside"], "{name}");
        assert_eq!(names_in(&outside), ["old"], "{name}");
        assert_eq!(fs::read(outside.join("old")).unwrap(), b"old", "{name}");
        match made {
            Some(made) => assert_eq!(fs::read(inside.join(made)).unwrap(), b"new"),
            None => assert_eq!(names_in(&inside), ["file-link", "folder-link", "m.lzo"]),
        }
    }
}

#[test]
fn a_stored_name_cannot_fake_a_line_of_a_listing() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("m.lzo"), member_named(b"a\n\x1b[2Jb")).unwrap();
    let listing = succeed(lzofs().args(["lzop", "-lqN", "m.lzo"]).current_dir(&folder));
    assert_eq!(
        listing
            .iter()
            .filter(|byte| byte.is_ascii_control())
            .count(),
        1
    );
}

#[test]
fn zeros_become_holes() {
    let folder = TempDir::new().unwrap();
    let gap = || vec![0; 5 << 20];
    let content = [gap(), text(1, 5000), gap(), noise(2, BLOCK), gap()].concat();
    // A first member of odd length puts the blocks of the second across pages.
    let members = [lzop(&content[..77], &[]), lzop(&content[77..], &[])];
    fs::write(folder.path().join("a.lzo"), members.concat()).unwrap();
    succeed(
        lzofs()
            .args(["lzop", "-d", "--ignore-warn", "-o", "a", "a.lzo"])
            .current_dir(&folder),
    );
    let image = folder.path().join("a");
    assert_same(&fs::read(&image).unwrap(), &content, "the image");
    assert!(image.metadata().unwrap().blocks() * 512 < 2 * BLOCK as u64);
}

#[test]
fn the_high_levels_come_within_three_percent_of_lzop() {
    let source = concat!(
        include_str!("same_as_lzop.rs"),
        include_str!("../../../LICENSE")
    );
    for content in [&text(1, 2 * BLOCK)[..], source.as_bytes()] {
        let theirs = lzop(content, &["-9"]).len();
        for level in ["-7", "-8", "-9"] {
            let ours = support::with_input(lzofs().args(["lzop", level]), content).stdout;
            assert_same(&lzop(&ours, &["-d"]), content, level);
            assert!(
                ours.len() * 100 <= theirs * 103,
                "{level}: {} against {theirs}",
                ours.len()
            );
        }
    }
}

#[test]
fn it_answers_to_its_names_and_refuses_by_name_what_it_lacks() {
    let stage = Stage::new();
    let tar = "tar -I lzofs-lzop -cf t a big && tar -I 'lzofs lzop' -xOf t | cmp - <(cat a big)";
    run(&stage, tar, 0, "");
    let linked = "ln -s $LINKS/lzofs lzop && ./lzop -c a | real -dc | cmp - a";
    run(&stage, linked, 0, "");
    run(&stage, "lzofs decompress x.lzo", 2, "lzofs lzop -d");
    run(&stage, "lzop -CC --filter=1 a", 1, "-CC with --filter");
    run(&stage, "lzop -I", 1, "--sysinfo");
    run(&stage, "lzop --filter=1,2 a", 1, "--filter");
    run(
        &stage,
        "lzofs generate g && grep -q crc32 g/man/lzofs-lzop.1",
        0,
        "",
    );
}

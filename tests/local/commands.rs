//! `lzofs cat`, `verify` and `info`, and the manners that all commands share.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use support::data::{Assembled, BLOCK, frame, header, lzop, text};
use support::mount::folder;
use support::{assert_same, binary, fail, json, limited, lzofs, succeed, with_input};
use tempfile::TempDir;

fn saved(bytes: &[u8]) -> (PathBuf, TempDir) {
    let root = folder();
    let path = root.path().join("sample.lzo");
    fs::write(&path, bytes).unwrap();
    (path, root)
}

#[test]
fn cat_gives_any_range_of_a_file_or_a_pipe() {
    let content = text(1, 4 * BLOCK + 9);
    let packed = lzop(&content, &[]);
    let (path, _root) = saved(&packed);
    let end = content.len();
    for (offset, length) in [
        (0, end),
        (0, 0),
        (BLOCK - 1, 2),
        (BLOCK, BLOCK),
        (end - 3, 9),
        (end + 1, 9),
    ] {
        let options = [
            "cat".to_owned(),
            format!("--offset={offset}"),
            format!("--length={length}"),
        ];
        let expected = &content[offset.min(end)..(offset + length).min(end)];
        assert_same(
            &succeed(lzofs().args(&options).arg(&path)),
            expected,
            "a file",
        );
        for pipe in ["-", "/dev/stdin"] {
            let output = with_input(lzofs().args(&options).arg(pipe), &packed);
            assert!(output.status.success());
            assert_same(&output.stdout, expected, pipe);
        }
    }
    let twice = succeed(lzofs().arg("cat").args([&path, &path]));
    assert_same(&twice, &content.repeat(2), "two files");
    assert!(fail(lzofs().args(["cat", "--part=1"]).arg(&path), 1).contains("no part 1"));
}

#[test]
fn cat_gives_the_good_bytes_and_then_the_offset_and_cause() {
    let content = text(1, 10_000);
    let sound = Assembled::new(content.chunks(1000), true);
    let mut corrupt = sound.bytes.clone();
    corrupt[sound.offsets[5] + 8] ^= 1;
    let truncated = &sound.bytes[..sound.offsets[5] + 20];
    for (bytes, cause, may_pass) in [
        (&corrupt[..], "checksum", false),
        (truncated, "ends inside a block", true),
    ] {
        let (path, _root) = saved(bytes);
        for input in [path.as_os_str(), "-".as_ref()] {
            let strict = with_input(lzofs().arg("cat").arg(input), bytes);
            let message = String::from_utf8(strict.stderr).unwrap();
            assert_eq!(
                (strict.status.code(), &strict.stdout[..]),
                (Some(1), &content[..5000])
            );
            assert!(
                message.contains(&format!("offset {}", sound.offsets[5])),
                "{message}"
            );
            assert!(message.contains(cause), "{message}");

            let lenient = with_input(lzofs().args(["cat", "--allow-truncated"]).arg(input), bytes);
            assert_eq!(
                (lenient.status.success(), &lenient.stdout[..]),
                (may_pass, &content[..5000])
            );
        }
    }
    let (path, _root) = saved(truncated);
    fail(lzofs().args(["cat", "--offset=9000"]).arg(&path), 1);
    fail(lzofs().arg("splits").arg(&path), 1);
}

#[test]
fn a_closed_pipe_is_no_error_but_a_full_disk_is() {
    let (path, _root) = saved(&lzop(&text(1, 20 * BLOCK), &[]));
    for command in ["cat", "compress -o -", "splits", "info", "verify --json"] {
        let script = format!("set -o pipefail; \"$0\" {command} \"$1\" | true");
        assert_eq!(
            fail(
                limited("bash").args(["-c", &script, binary()]).arg(&path),
                0
            ),
            ""
        );
        let script = format!("\"$0\" {command} \"$1\" >/dev/full");
        let message = fail(
            limited("bash").args(["-c", &script, binary()]).arg(&path),
            1,
        );
        assert!(message.contains("No space left"), "{command}: {message}");
    }
}

#[test]
fn verify_and_info_say_what_weakens_a_file() {
    let content = text(1, 2 * BLOCK);
    let filtered = [
        lzop(&content, &["-F", "--filter=1"]),
        Assembled::new([&content[..]], false).bytes,
    ];
    let (path, _root) = saved(&filtered.concat());
    let said = |command: &str| String::from_utf8(succeed(lzofs().arg(command).arg(&path))).unwrap();
    let (verify, info) = (said("verify"), said("info"));
    assert!(
        verify.contains("no checksums") && verify.contains("2 members"),
        "{verify}"
    );
    for expected in [
        "none, so a flipped bit",
        "refuses a filter",
        "only the first member",
        "at least 524288",
    ] {
        assert!(info.contains(expected), "{info}");
    }
}

#[test]
fn any_file_name_stays_text_in_json_and_on_terminals() {
    let root = folder();
    let name = OsStr::from_bytes(b"a\n\x1b[31m\"\xff.lzo");
    fs::write(root.path().join(name), lzop(b"hello\n", &[])).unwrap();
    let run = |options: &[&str]| succeed(lzofs().args(options).arg(name).current_dir(&root));
    for command in ["index", "verify", "info", "splits"] {
        let report = json(&run(&[command, "--json"]));
        let report = report.get(0).unwrap_or(&report);
        assert_eq!(report["path"], *name.to_string_lossy());
        assert_eq!(report["path_hex"], "610a1b5b33316d22ff2e6c7a6f");
        assert!(!String::from_utf8(run(&[command])).unwrap().contains('\x1b'));
    }
    let message = fail(lzofs().arg("cat").arg(name), 1);
    assert!(
        !message.contains('\x1b') && message.lines().count() == 1,
        "{message}"
    );
}

#[test]
fn progress_shows_on_a_terminal_only() {
    let (path, root) = saved(&lzop(&text(1, 8 * BLOCK), &[]));
    assert_eq!(fail(lzofs().arg("verify").arg(&path), 0), "");
    let mut script = limited("script");
    script.args([
        "-qec",
        "stty cols 80 rows 24; \"$LZOFS\" verify sample.lzo",
        "/dev/null",
    ]);
    script
        .envs([("LZOFS", binary()), ("TERM", "xterm"), ("SHELL", "/bin/sh")])
        .env_remove("NO_COLOR");
    let screen = String::from_utf8(succeed(script.current_dir(&root))).unwrap();
    assert!(
        screen.contains(" left") && screen.contains("sample.lzo: ok"),
        "{screen}"
    );
}

#[test]
fn help_has_examples_and_bad_usage_exits_with_2() {
    for command in "mount unmount stats index splits cat compress verify info".split(' ') {
        let help = String::from_utf8(succeed(lzofs().args([command, "--help"]))).unwrap();
        assert!(
            help.split_once("Examples:")
                .unwrap()
                .1
                .contains(&format!("lzofs {command}"))
        );
    }
    for line in [
        "",
        "cat ftp://host/a.lzo",
        "cat --part=0 -",
        "splits --split-size=0 a",
        "splits --split-size=1M --parts=2 a",
        "splits --record-delimiter=none --header-lines=1 a",
        "splits --quote=ab a",
        "verify --threads=0 a",
        "mount --views=plain,bogus a b",
    ] {
        assert!(
            !fail(lzofs().args(line.split_whitespace()), 2).is_empty(),
            "{line}"
        );
    }
}

#[test]
fn a_command_that_is_done_or_has_failed_does_not_wait_for_an_idle_pipe() {
    let sound = Assembled::new(text(1, 3000).chunks(1000), true);
    let mut corrupt = sound.bytes.clone();
    corrupt[sound.offsets[0] + 8] ^= 1;
    let full_disk = "trap '' XFSZ; ulimit -f 1; exec \"$0\" compress --threads=4 -o out.lzo";
    for (script, input, code) in [
        ("exec \"$0\" cat --threads=4 --length=10 -", sound.bytes, 0),
        ("exec \"$0\" cat --threads=4 -", corrupt, 1),
        (full_disk, text(2, BLOCK + 1), 1),
    ] {
        let (root, (reader, mut writer)) = (folder(), std::io::pipe().unwrap());
        let mut command = limited("bash");
        command
            .args(["-c", script, binary()])
            .current_dir(&root)
            .stdin(reader);
        std::thread::scope(|scope| {
            scope.spawn(|| writer.write_all(&input).unwrap());
            fail(&mut command, code);
        });
    }
}

#[test]
fn many_threads_on_a_pipe_of_huge_blocks_stay_within_a_memory_cap() {
    let block = frame(&vec![b'x'; 64 << 20], false);
    let input = [header(0), block.repeat(10), vec![0; 4]].concat();
    let script = "set -o pipefail; (ulimit -d 250000; exec \"$0\" cat --threads=10 -) | wc -c";
    let output = with_input(limited("bash").args(["-c", script, binary()]), &input);
    assert_eq!(output.stdout, b"671088640\n");
}

//! `lzofs compress`, and the library's writer.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::{Command, Stdio};

use support::data::{BLOCK, lzop, noise, text};
use support::mount::folder;
use support::{assert_same, binary, fail, json, limited, lzofs, names_in, succeed, with_input};

#[test]
fn the_real_lzop_reads_what_is_written() {
    let mixed = [text(1, 5 * BLOCK), noise(2, 2 * BLOCK), text(3, 1)].concat();
    for content in [&[][..], b"x", &mixed[..BLOCK], &mixed] {
        let mut writer = lzofs::Writer::new(Vec::new()).unwrap();
        writer.write_all(content).unwrap();
        let from_library = writer.finish().unwrap();
        for threads in ["--threads=1", "--threads=5"] {
            let from_command = with_input(lzofs().args(["compress", threads]), content);
            assert!(from_command.status.success());
            assert_same(&from_command.stdout, &from_library, threads);
        }
        assert_same(&lzop(&from_library, &["-d"]), content, "lzop -d");
    }
}

#[test]
fn a_file_is_kept_and_its_copy_has_only_what_hadoop_reads() {
    let root = folder();
    let (input, output) = (root.path().join("a.csv"), root.path().join("a.csv.lzo"));
    fs::write(&input, [text(1, 2 * BLOCK), noise(2, BLOCK)].concat()).unwrap();
    fs::set_permissions(&input, fs::Permissions::from_mode(0o640)).unwrap();
    succeed(lzofs().args(["compress", "--index"]).arg(&input));
    assert_eq!(
        names_in(root.path()),
        ["a.csv", "a.csv.lzo", "a.csv.lzo.index"]
    );
    let (before, after) = (input.metadata().unwrap(), output.metadata().unwrap());
    assert_eq!(
        (after.mode(), after.mtime()),
        (before.mode(), before.mtime())
    );
    succeed(lzofs().args(["index", "--check"]).arg(&output));

    let info = &json(&succeed(lzofs().args(["info", "--json"]).arg(&output)))[0];
    let expected = serde_json::json!({
        "members": 1, "blocks": 3, "stored_blocks": 1, "largest_block": BLOCK,
        "checksums": ["adler32"], "hadoop_obstacles": [], "decompressed_size": 3 * BLOCK,
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(info[field], *value, "{field}");
    }
    assert_eq!(info["header"]["name"], "a.csv");
}

#[test]
fn nothing_is_overwritten_without_force_and_the_input_never() {
    let root = folder();
    let (input, output) = (root.path().join("a"), root.path().join("a.lzo"));
    fs::write(&input, text(1, 3 * BLOCK)).unwrap();
    succeed(lzofs().args(["compress", "--index"]).arg(&input));
    let first = fs::read(&output).unwrap();

    fs::write(&input, "shorter").unwrap();
    assert!(fail(lzofs().arg("compress").arg(&input), 1).contains("--force"));
    assert_same(&fs::read(&output).unwrap(), &first, "the kept output");
    succeed(lzofs().args(["compress", "--force"]).arg(&input));
    assert_eq!(succeed(lzofs().arg("cat").arg(&output)), b"shorter");
    succeed(lzofs().args(["index", "--check"]).arg(&output));

    fail(
        lzofs()
            .args(["compress", "--force", "-o"])
            .args([&input, &input]),
        1,
    );
    assert_eq!(fs::read(&input).unwrap(), b"shorter");
    fail(
        lzofs().args(["compress", "--index", "-o", "-"]).arg(&input),
        2,
    );
}

#[test]
fn an_output_that_is_no_plain_file_is_never_replaced() {
    let root = folder();
    let run = |script: &str, code| {
        fail(
            limited("bash")
                .args(["-c", script, binary()])
                .current_dir(&root),
            code,
        )
    };
    fs::write(root.path().join("a.lzo.index"), "the input").unwrap();
    run("\"$0\" compress -f -o a.lzo a.lzo.index", 1);
    run("\"$0\" compress -o - a.lzo.index >>a.lzo.index", 1);
    run("\"$0\" compress --index -o /dev/null a.lzo.index", 2);
    run(
        "ln -s /proc/self/fd/1 link && \"$0\" compress -f -o link a.lzo.index >out.lzo",
        0,
    );
    assert!(root.path().join("link").is_symlink());
    assert_eq!(
        succeed(lzofs().arg("cat").arg(root.path().join("out.lzo"))),
        b"the input"
    );
}

#[test]
fn a_failed_or_killed_run_leaves_no_output() {
    let root = folder();
    fs::write(root.path().join("a"), noise(1, 8 * BLOCK)).unwrap();
    let script = "trap '' XFSZ; ulimit -f 600; exec \"$0\" compress a";
    let message = fail(
        limited("bash")
            .args(["-c", script, binary()])
            .current_dir(&root),
        1,
    );
    assert!(message.contains("a.lzo: File too large"), "{message}");
    fail(lzofs().args(["compress", "."]).current_dir(&root), 1);

    let mut command = Command::new(binary());
    command.args(["compress", "-o", "b.lzo"]).current_dir(&root);
    let mut child = command.stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .as_ref()
        .unwrap()
        .write_all(&noise(2, 8 * BLOCK))
        .unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(names_in(root.path()), ["a"]);
}

#[test]
fn a_writer_that_is_dropped_leaves_a_file_that_reads_as_truncated() {
    let root = folder();
    let path = root.path().join("a.lzo");
    let mut writer = lzofs::Writer::new(fs::File::create(&path).unwrap()).unwrap();
    let content = text(1, 5 * BLOCK + 5);
    writer.write_all(&content[..3 * BLOCK]).unwrap();
    writer.flush().unwrap();
    writer.write_all(&content[3 * BLOCK..]).unwrap();
    drop(writer);
    let mut good = Vec::new();
    let end = std::io::copy(&mut lzofs::Reader::open(&path).unwrap(), &mut good);
    assert_eq!(end.unwrap_err().kind(), std::io::ErrorKind::UnexpectedEof);
    assert!(good.len() >= 3 * BLOCK && content.starts_with(&good));
    assert!(lzofs::Index::scan(&path).is_err());
}

#[test]
fn a_writer_keeps_the_order_of_many_blocks_and_of_flushes() {
    fn shareable(_: &(impl Send + Sync)) {}
    // Noise is packed sooner than text, so later blocks overtake earlier ones.
    let pieces = (0..40).flat_map(|seed| [text(seed, BLOCK + 7), noise(seed, BLOCK / 2)]);
    let (mut writer, mut content) = (lzofs::Writer::new(Vec::new()).unwrap(), Vec::new());
    shareable(&writer);
    for (number, piece) in pieces.enumerate() {
        writer.write_all(&piece).unwrap();
        content.extend(piece);
        if number % 50 == 49 {
            writer.flush().unwrap();
            writer.flush().unwrap();
        }
    }
    let written = writer.finish().unwrap();
    assert_same(&lzop(&written, &["-d"]), &content, "lzop -d");
}

#[test]
fn many_open_writers_hold_few_blocks_between_them() {
    let (root, content) = (folder(), noise(1, 8 * BLOCK + 1));
    let paths: Vec<_> = (0..40).map(|n| root.path().join(n.to_string())).collect();
    let fill = |path| {
        let mut writer = lzofs::Writer::new(fs::File::create(path).unwrap()).unwrap();
        writer.write_all(&content).unwrap();
        writer
    };
    let writers: Vec<_> = paths.iter().map(fill).collect();
    // Noise is stored as it is.
    let written = |path| fs::metadata(path).unwrap().len() as usize / BLOCK;
    assert!(paths.iter().map(|path| 8 - written(path)).sum::<usize>() <= 64);
    for (writer, path) in std::iter::zip(writers, &paths) {
        writer.finish().unwrap();
        assert_same(
            &lzop(&fs::read(path).unwrap(), &["-d"]),
            &content,
            "lzop -d",
        );
    }
}

#[test]
fn a_writer_whose_output_fails_once_never_finishes() {
    struct FailsOnce(usize);
    impl Write for FailsOnce {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0 += 1;
            match self.0 {
                3 => Err(std::io::ErrorKind::StorageFull.into()),
                _ => Ok(bytes.len()),
            }
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let mut writer = lzofs::Writer::new(FailsOnce(0)).unwrap();
    let written = writer.write_all(&text(1, 40 * BLOCK));
    assert_eq!(written.unwrap_err().kind(), std::io::ErrorKind::StorageFull);
    assert!(writer.write(b"x").is_err() && writer.flush().is_err());
    assert!(writer.finish().is_err());
}

/// Runs a line of shell in `root`, with the binary as `$0`, and returns its standard error.
#[track_caller]
fn shell(root: &std::path::Path, script: &str, code: i32) -> String {
    let mut command = limited("bash");
    fail(
        command.args(["-c", script, binary()]).current_dir(root),
        code,
    )
}

#[test]
fn several_files_each_get_their_own_output_even_if_one_fails() {
    let root = folder();
    let message = shell(
        root.path(),
        "seq 9 >a; seq 99999 >b; $0 compress --index a missing b",
        1,
    );
    assert!(message.contains("missing: No such file"), "{message}");
    let check = "$0 index --check a.lzo b.lzo && lzop -dc a.lzo b.lzo | cmp - <(cat a b)";
    shell(root.path(), check, 0);
    shell(root.path(), "$0 compress -o both.lzo a b", 2);
    shell(root.path(), "$0 compress -f a -", 2);
}

#[test]
fn lzop_keeps_private_what_came_from_a_pipe() {
    let root = folder();
    shell(
        root.path(),
        "umask 077; seq 9 | $0 compress >a.lzo; umask 022; lzop -d a.lzo",
        0,
    );
    let mode = root.path().join("a").metadata().unwrap().mode();
    assert_eq!(mode & 0o777, 0o600);
}

#[test]
fn standard_input_is_not_appended_to_itself() {
    let root = folder();
    let script = "ulimit -f 9000; seq 200000 >a; $0 compress <a >>a";
    assert!(shell(root.path(), script, 1).contains("is also the output"));
    shell(root.path(), "seq 200000 | cmp - a", 0);
    shell(root.path(), "$0 compress </dev/null >/dev/null", 0);
}

#[test]
fn force_removes_hadoops_checksums_of_the_old_file() {
    let root = folder();
    let script = "seq 9 >a; $0 compress --index a; touch .a.lzo.crc .a.lzo.index.crc .a.crc";
    shell(root.path(), script, 0);
    shell(root.path(), "$0 compress a", 1);
    assert!(root.path().join(".a.lzo.crc").exists());
    shell(root.path(), "$0 compress --force a", 0);
    assert_eq!(
        names_in(root.path()),
        [".a.crc", "a", "a.lzo", "a.lzo.index"]
    );
}

#[test]
fn outputs_belong_to_the_owner_of_the_input() {
    let root = folder();
    // Only root can give the input away.
    shell(
        root.path(),
        "seq 9 >a; chown 5:6 a; $0 compress --index a",
        0,
    );
    let owners = ["a", "a.lzo", "a.lzo.index"].map(|name| {
        let meta = root.path().join(name).metadata().unwrap();
        (meta.uid(), meta.gid())
    });
    assert_eq!(owners, [owners[0]; 3]);
}

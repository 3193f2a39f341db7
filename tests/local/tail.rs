//! `cat --tail`, against `tail`.

use support::data::{BLOCK, CHUNK, deflate, lzop, noise, text};
use support::sources::Sources;
use support::{assert_same, fail, limited, lzofs, succeed, with_input};

#[test]
fn the_last_lines_are_those_that_tail_gives() {
    let sources = Sources::new();
    let long = text(1, 24 * BLOCK);
    let nested = [lzop(&noise(1, 9 * BLOCK), &[]), b"\n".into()].concat();
    let cases = [&b""[..], b"\n", b"a\n\nb", &long, &nested];
    let files = cases.map(|content| (content, lzop(content, &[])));
    // No search can start inside a group, so this one takes a scan.
    let one_group = (&long[..], deflate([&long[..]], CHUNK).bytes);
    for (number, (content, file)) in files.into_iter().chain([one_group]).enumerate() {
        sources.write("a", content);
        sources.write("a.lzo", &file);
        for count in ["0", "1", "3", "90000", "9999999"] {
            let expected = succeed(limited("tail").args(["-n", count]).arg(sources.path("a")));
            let arguments = ["cat", "--tail", count];
            let case = format!("{count} of file {number}");
            let found = succeed(lzofs().args(arguments).arg(sources.path("a.lzo")));
            assert_same(&found, &expected, &case);
            assert_same(
                &with_input(lzofs().args(arguments), &file).stdout,
                &expected,
                &case,
            );
        }
    }
}

#[test]
fn the_last_lines_of_a_truncated_file_come_before_its_error() {
    let (sources, content) = (Sources::new(), noise(1, 12 * BLOCK));
    sources.write("a.lzo", &lzop(&content, &[])[..11 * BLOCK + 9000]);
    let mut tail = lzofs();
    tail.args(["cat", "--tail=2"]).arg(sources.path("a.lzo"));
    let output = tail.output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!output.stdout.is_empty() && content[..11 * BLOCK].ends_with(&output.stdout));
    assert_eq!(succeed(tail.arg("--allow-truncated")), output.stdout);
}

#[test]
fn cat_of_a_folder_or_a_glob_points_to_tables() {
    let sources = Sources::new();
    for name in ["", "*.lzo"] {
        assert!(fail(lzofs().arg("cat").arg(sources.path(name)), 1).contains("--table"));
    }
}

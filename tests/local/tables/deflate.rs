//! Hadoop's `LzoCodec` container through mounts and commands.

use std::fs::{self, File};

use support::data::{deflate, lzop, noise, text};
use support::sources::{Sources, assert_errno, assert_one_line, read_range, size_of};
use support::{assert_same, fail, json, lzofs, names_in, read_until_error, succeed, with_input};

#[test]
fn the_content_decides_the_container_and_the_name_decides_the_views() {
    let (sources, content) = (Sources::new(), [text(1, 50_000), noise(1, 20_000)].concat());
    let groups = deflate(content.chunks(9000), 4000).bytes;
    sources.write("a.csv.lzo_deflate", &groups);
    sources.write("b.lzo", &groups);
    sources.write("c.lzo_deflate", &lzop(&content, &[]));
    let mount = sources.mount(&[]);
    let expected = "a.csv a.csv.lzo_deflate a.csv.lzo_deflate.splits b b.lzo b.lzo.index \
                    b.lzo.splits c c.lzo_deflate c.lzo_deflate.splits";
    assert_eq!(names_in(mount.root()).join(" "), expected);
    assert_eq!(
        names_in(&mount.path("a.csv.lzo_deflate.splits")),
        ["part-00000.csv"]
    );
    assert_eq!(mount.read("b.lzo.index"), b"");
    for (plain, suffix, container) in [
        ("a.csv", "lzo_deflate", "hadoop"),
        ("b", "lzo", "hadoop"),
        ("c", "lzo_deflate", "lzop"),
    ] {
        let source = sources.path(&format!("{plain}.{suffix}"));
        assert_same(&mount.read(plain), &content, plain);
        assert_same(&succeed(lzofs().arg("cat").arg(&source)), &content, plain);
        assert_same(
            &with_input(lzofs().arg("cat"), &fs::read(&source).unwrap()).stdout,
            &content,
            plain,
        );
        let info = &json(&succeed(lzofs().args(["info", "--json"]).arg(&source)))[0];
        assert_eq!(info["container"], container);
        assert_eq!(
            info["hadoop_obstacles"] == serde_json::json!([]),
            plain == "a.csv"
        );
    }
    for path in [sources.root(), &sources.path("a.csv.lzo_deflate")] {
        assert!(fail(lzofs().arg("index").arg(path), 0).contains("no index"));
    }
    assert_eq!(names_in(sources.root()).len(), 3);
}

#[test]
fn splits_start_at_chunks_also_inside_one_group() {
    let (sources, content) = (Sources::new(), text(2, 200_000));
    for group_len in [5000, 12_000, content.len()] {
        let file = deflate(content.chunks(group_len), 5000);
        sources.write("a.lzo_deflate", &file.bytes);
        let splits = succeed(
            lzofs()
                .args(["splits", "--json", "--split-size=10000"])
                .arg(sources.path("a.lzo_deflate")),
        );
        let splits = json(&splits)["splits"].as_array().unwrap().clone();
        let first_from = |cut| file.offsets.iter().find(|&&offset| offset >= cut).unwrap();
        for (number, split) in splits.iter().enumerate() {
            assert_eq!(split["start"], *first_from(number * 10_000));
        }
        let mount = sources.mount(&["--split-size=10000"]);
        let parts = mount.parts("a.lzo_deflate");
        assert!(parts.len() == splits.len() && parts.len() > 4 && parts.concat() == content);
        assert!(
            parts[..parts.len() - 1]
                .iter()
                .all(|part| part.ends_with(b"\n"))
        );
        let file = File::open(mount.path("a")).unwrap();
        assert_eq!(
            read_range(&file, 123_456..134_567).unwrap(),
            content[123_456..134_567]
        );
    }
}

#[test]
fn damage_gives_the_good_bytes_and_then_an_error() {
    let (sources, content) = (Sources::new(), text(3, 40_000));
    let file = deflate(content.chunks(10_000), 5000);
    let patched = |at: usize, bytes: &[u8]| {
        let mut patched = file.bytes.clone();
        patched[at..][..bytes.len()].copy_from_slice(bytes);
        patched
    };
    let cases = [
        (
            "cut-in-chunk",
            file.bytes[..file.offsets[4] + 100].to_vec(),
            4,
            "truncated",
        ),
        (
            "cut-in-group",
            file.bytes[..file.offsets[3]].to_vec(),
            3,
            "truncated",
        ),
        (
            "zeroed-total",
            patched(file.offsets[2], &[0; 4]),
            2,
            "corrupt",
        ),
        (
            "zeroed-sector",
            patched(file.offsets[4], &[0; 512]),
            4,
            "corrupt",
        ),
        (
            "huge-chunk",
            patched(file.offsets[5], &[0x7f]),
            5,
            "corrupt",
        ),
        (
            "junk-after",
            [&file.bytes[..], b"some trailing text"].concat(),
            8,
            "corrupt",
        ),
    ];
    let (mount, lenient) = (sources.mount(&[]), sources.mount(&["--allow-truncated"]));
    for (name, bytes, good_chunks, outcome) in cases {
        let (source, good) = (
            format!("{name}.lzo_deflate"),
            &content[..good_chunks * 5000],
        );
        sources.write(&source, &bytes);
        let (read, end) = read_until_error(&mount.path(name));
        assert_errno(end, libc::EIO, name);
        assert_same(&read, good, name);
        assert!(size_of(&mount.path(name)) > good.len());
        assert_one_line(&mount, &source, &[outcome]);
        assert_eq!(fs::read(lenient.path(name)).is_ok(), outcome == "truncated");

        let piped = with_input(lzofs().args(["cat", "-"]), &bytes);
        assert!(
            piped.stdout == good && piped.status.code() == Some(1),
            "{name}"
        );
        let report = json(&with_input(lzofs().args(["verify", "--json", "-"]), &bytes).stdout);
        assert!(
            report[0]["outcome"] == outcome && report[0]["good_bytes"] == good.len(),
            "{name}"
        );
    }
}

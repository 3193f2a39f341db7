//! `lzofs ls`, and the warnings about what a table leaves out.

use std::fs;

use serde_json::json;
use support::data::lzop;
use support::sources::Sources;
use support::{fail, json, lzofs, succeed};

use super::rows;

fn sequence_file(class: &str, codec: &str) -> Vec<u8> {
    let text = |text: &str| [&[text.len() as u8], text.as_bytes()].concat();
    let flags = vec![u8::from(!codec.is_empty()), 0];
    [
        b"SEQ\x06".into(),
        text(class),
        text(class),
        flags,
        text(codec),
        vec![0; 20],
    ]
    .concat()
}

fn avro(codec: &str) -> Vec<u8> {
    // The schema, of 20,000 bytes, pushes the codec past the first read.
    let schema = [
        &b"Obj\x01\x04\x16avro.schema\xc0\xb8\x02"[..],
        &[b' '; 20_000],
    ]
    .concat();
    let codec = [
        &b"\x14avro.codec"[..],
        &[2 * codec.len() as u8],
        codec.as_bytes(),
    ]
    .concat();
    [&schema[..300], &[0], &schema[301..], &codec, &[0; 17]].concat()
}

fn warehouse() -> Sources {
    let (sources, lzo) = (Sources::new(), lzop(&rows(1), &[]));
    let (text, rc) = (
        "org.apache.hadoop.io.Text",
        "org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer",
    );
    for (name, bytes) in [
        ("a/dt=1/0.lzo", &lzo),
        ("a/dt=1/000001_0", &lzo),
        ("a/dt=2/base_0000002/0.lzo", &lzo),
        ("a/dt=2/delta_0000001_0000001/0.lzo", &lzo),
        ("a/dt=2/0.lzo", &lzo),
        ("a/dt=3/plain", &b"text\n".to_vec()),
        ("a/_SUCCESS", &Vec::new()),
        (
            "b/0",
            &sequence_file(text, "com.hadoop.compression.lzo.LzoCodec"),
        ),
        ("b/1", &sequence_file(text, "")),
        (
            "b/2",
            &sequence_file(rc, "org.apache.hadoop.io.compress.DefaultCodec"),
        ),
        ("b/3", &b"RCF\x01\x01\x0fx.y.SnappyCodec\0\0\0\0".to_vec()),
        ("b/4", &avro("zstandard")),
    ] {
        fs::create_dir_all(sources.path(name).parent().unwrap()).unwrap();
        sources.write(name, bytes);
    }
    sources
}

fn ls(sources: &Sources, arguments: &[&str]) -> String {
    let mut command = lzofs();
    String::from_utf8(succeed(
        command
            .current_dir(sources.root())
            .arg("ls")
            .args(arguments),
    ))
    .unwrap()
}

#[test]
fn ls_gives_each_data_file_with_its_format_and_codec() {
    let sources = warehouse();
    let columns = |line: &str| line.split_once('\t').unwrap().1.replace('\t', " ");
    let lines = |arguments| Vec::from_iter(ls(&sources, arguments).lines().map(columns));
    let containers = [
        "sequencefile lzo b/0",
        "sequencefile none b/1",
        "rcfile deflate b/2",
        "rcfile snappy b/3",
        "avro zstd b/4",
    ];
    assert_eq!(lines(&["b"]), containers);
    assert_eq!(lines(&["--lzo", "b", "b/0"]), containers[..1]);
    let file = json!({"path": "a/dt=3/plain", "size": 5, "partition": {"dt": "3"}, "format": "text", "codec": "none"});
    assert_eq!(
        json(ls(&sources, &["--json", "a/*3"]).as_bytes()),
        json!([file])
    );

    let all = json(ls(&sources, &["--all", "--json", "a"]).as_bytes());
    let left_out = all
        .as_array()
        .unwrap()
        .iter()
        .filter(|name| name["left_out"].is_string());
    let left_out = Vec::from_iter(left_out.map(|name| name["path"].as_str().unwrap()));
    assert_eq!(
        left_out,
        ["a/_SUCCESS", "a/dt=2/0.lzo", "a/dt=2/delta_0000001_0000001"]
    );

    sources.write("b/5", b"PAR1\x15\0 cut short");
    let said = fail(lzofs().arg("ls").arg(sources.path("b")), 1);
    assert!(said.contains("b/5") && said.contains("parquet"), "{said}");
}

#[test]
fn a_summary_has_a_line_for_each_table_format_and_codec() {
    let sources = warehouse();
    let size = |name| fs::metadata(sources.path(name)).unwrap().len();
    let (text, sequence) = (3 * size("a/dt=1/0.lzo"), size("b/0"));
    let expected = format!(
        "files\tpartitions\tbytes\tformat\tcodec\ttable\n\
         3\t2\t{text}\ttext\tlzo\t./a\n\
         1\t0\t{sequence}\tsequencefile\tlzo\t./b\n\
         4\t2\t{}\t-\t-\ttotal\n",
        text + sequence
    );
    assert_eq!(ls(&sources, &["--summary", "--lzo", "."]), expected);
    let summary = json(ls(&sources, &["--summary", "--json", "a/dt=1", "a/dt=3"]).as_bytes());
    assert_eq!(summary["tables"][1]["path"], "a");
    assert_eq!(summary["total"]["partitions"], 2);
}

#[test]
fn a_table_gets_one_warning_for_what_could_hold_rows_and_one_for_its_metastore() {
    let sources = warehouse();
    let table = sources.path("a");
    for command in [&["ls"][..], &["cat", "--table"], &["verify", "--table"]] {
        let said = fail(lzofs().args(command).arg(&table), 0);
        assert_eq!(said.matches("warning").count(), 2, "{said}");
        assert!(
            said.contains("left out 2 names") && said.contains("dt=2/0.lzo"),
            "{said}"
        );
        assert!(said.contains("metastore"), "{said}");
    }
    assert_eq!(
        fail(lzofs().arg("ls").arg("--exclude=dt=2").arg(&table), 0),
        ""
    );

    sources.write("a/dt=3/zlib.deflate", b"x\x9c\x03\0\0\0\0\x01");
    let mount = sources.mount(&["--table"]);
    (0..2).for_each(|_| drop(super::files_in(&mount)));
    mount.read("a/dt=3/zlib.deflate");
    for topic in ["left out 2 names", "metastore", "no engine outside Hadoop"] {
        assert_eq!(mount.log().matches(topic).count(), 1, "{}", mount.log());
    }
}

#[test]
fn index_passes_over_what_a_job_is_still_writing() {
    let sources = Sources::new();
    fs::create_dir(sources.path("_temporary")).unwrap();
    for name in ["a.lzo", "_temporary/b.lzo"] {
        sources.write(name, &lzop(&rows(1), &[]));
    }
    assert_eq!(super::reported(&["index"], sources.root()), ["a.lzo"]);
}

#[test]
fn a_name_that_only_starts_as_a_marker_does_is_warned_of() {
    for name in ["_logs_2024.csv", "_metadata_export", "_tmpl.csv"] {
        let sources = Sources::new();
        sources.write(name, b"a row\n");
        assert!(fail(lzofs().arg("ls").arg(sources.root()), 0).contains(name));
    }
}

#[test]
fn a_folder_that_a_shell_has_expanded_is_still_one_table() {
    let sources = warehouse();
    let names =
        ["0.lzo", "base_0000002", "delta_0000001_0000001"].map(|name| format!("a/dt=2/{name}"));
    let names = names.each_ref().map(String::as_str);
    assert_eq!(ls(&sources, &names), ls(&sources, &["a/dt=2"]));
    assert_eq!(ls(&sources, &[names[0], names[2]]).lines().count(), 2);
}

#[test]
fn a_file_of_only_a_byte_order_mark_does_not_take_the_headers_place() {
    let sources = Sources::new();
    sources.write("a.csv", b"\xef\xbb\xbf");
    sources.write("b.csv", b"id\n1\n");
    let rows = succeed(
        lzofs()
            .args(["cat", "--table", "--header-lines=1"])
            .arg(sources.root()),
    );
    assert_eq!(rows, b"id\n1\n");
}

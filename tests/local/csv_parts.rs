//! Parts of CSV files as spreadsheets save them, parsed by an independent CSV reader.

use std::fs;
use std::mem::take;

use csv_core::{ReadFieldResult, ReaderBuilder};
use support::data::Assembled;
use support::mount::{Mount, folder};
use support::{fail, json, lzofs, succeed};
use tempfile::TempDir;

const BOM: &str = "\u{feff}";

/// Small blocks put boundaries inside fields, doubled quotes and CRLF pairs.
fn source_with(files: &[(&str, &[u8])]) -> TempDir {
    let source = folder();
    for (name, content) in files {
        let file = Assembled::new(content.chunks(37), true);
        fs::write(source.path().join(name), file.bytes).unwrap();
    }
    source
}

fn spreadsheet(top: &str, separator: char, line_end: &str) -> Vec<u8> {
    let mut rng = fastrand::Rng::with_seed(1);
    let fields = [
        "plain".to_owned(),
        String::new(),
        "5\" disk".to_owned(),
        "\"two\nlines\"".to_owned(),
        format!("\"ends in a break{line_end}\""),
        format!("\"say \"\"hi\"\"{separator}\"\"\n\"\"\""),
        "\"\"".to_owned(),
        format!("\"{}\"", "long\r\n".repeat(30)),
        "größe 東京".to_owned(),
    ];
    let mut csv = top.replace(',', &separator.to_string());
    for row in 0..300 {
        let [a, b] = [(); 2].map(|()| &fields[rng.usize(..fields.len())]);
        csv += &format!("{a}{separator}{row}{separator}{b}{line_end}");
    }
    csv.into_bytes()
}

fn records(mut bytes: &[u8], separator: char) -> Vec<Vec<Vec<u8>>> {
    let mut reader = ReaderBuilder::new().delimiter(separator as u8).build();
    let (mut records, mut record) = (Vec::new(), Vec::new());
    let (mut field, mut len) = (vec![0; bytes.len() + 1], 0);
    loop {
        let (outcome, read, written) = reader.read_field(bytes, &mut field[len..]);
        (bytes, len) = (&bytes[read..], len + written);
        match outcome {
            ReadFieldResult::Field { record_end } => {
                record.push(field[..take(&mut len)].to_vec());
                records.extend(record_end.then(|| take(&mut record)));
            }
            ReadFieldResult::End => return records,
            ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => {}
        }
    }
}

#[test]
fn each_part_parses_alone_and_together_they_hold_each_record_once() {
    for (top, header_lines, separator, line_end) in [
        ("a,n,b\n".to_owned(), 1, ',', "\n"),
        (format!("{BOM}a,n,b\r\n"), 1, ',', "\r\n"),
        (
            format!("{BOM}\"a\r\nsecond line\",n,\"b \"\"x\"\"\"\r\n"),
            1,
            ';',
            "\r\n",
        ),
        (
            format!("{BOM}Sales in 2016, a title that is longer than a block,\r\na,n,b\r\n"),
            2,
            ',',
            "\r\n",
        ),
        ("a,n,b\r".to_owned(), 1, '\t', "\r"),
        ("a,n,b\n".to_owned(), 1, '|', "\n"),
    ] {
        let content = spreadsheet(&top, separator, line_end);
        let all = records(&content, separator);
        assert_eq!(all.len(), header_lines + 300);
        let source = source_with(&[("t.csv.lzo", &content)]);
        let header = format!("--header-lines={header_lines}");
        let delimiter = if line_end == "\r" {
            "--record-delimiter=cr"
        } else {
            "--record-delimiter=lf"
        };
        for more in [
            &["--split-size=1", "--quote=double"][..],
            &["--parts=5", "--quote=double"],
            &["--parts=40"],
        ] {
            let options = [more, &[&header, delimiter]].concat();
            let parts = Mount::new(&source, &options).parts("t.csv.lzo");
            assert!(parts.len() >= 5);
            let mut rows = Vec::new();
            for part in &parts {
                let parsed = records(part, separator);
                assert_eq!(parsed[..header_lines], all[..header_lines], "{top:?}");
                rows.extend_from_slice(&parsed[header_lines..]);
            }
            assert_eq!(rows, all[header_lines..], "{top:?}");

            let mut cat = lzofs();
            cat.args(["cat", "--part=3"])
                .args(options)
                .arg(source.path().join("t.csv.lzo"));
            assert_eq!(succeed(&mut cat), parts[3]);
        }
    }
}

#[test]
fn the_mount_and_the_library_heed_quotes_by_name_unless_told_not_to() {
    let content = spreadsheet("a,n,b\n", ',', "\n");
    let source = source_with(&[("t.CSV.lzo", &content), ("t.log.lzo", &content)]);
    let by_library = |ignore_quotes| -> Vec<Vec<u8>> {
        let mut options = lzofs::SplitOptions::default();
        (options.parts, options.ignore_quotes) = (Some(40), ignore_quotes);
        let archive = lzofs::Archive::open(source.path().join("t.CSV.lzo")).unwrap();
        let splits = archive.splits(&options).unwrap().into_iter();
        let bytes = |range: std::ops::Range<u64>| {
            content[range.start as usize..range.end as usize].to_vec()
        };
        splits.map(|split| bytes(split.decompressed)).collect()
    };
    let by_mount =
        |more: &[&str], name| Mount::new(&source, &[more, &["--parts=40"]].concat()).parts(name);
    let (rows, lines) = (
        by_mount(&["--quote=double"], "t.log.lzo"),
        by_mount(&[], "t.log.lzo"),
    );
    assert_ne!(rows, lines);
    assert!(by_mount(&[], "t.CSV.lzo") == rows && by_library(false) == rows);
    assert!(by_mount(&["--quote=none"], "t.CSV.lzo") == lines && by_library(true) == lines);
}

#[test]
fn each_part_of_utf16_is_utf16_with_its_mark() {
    let text = String::from_utf8(spreadsheet(BOM, ',', "\r\n")).unwrap();
    let content: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let source = source_with(&[("t.csv.lzo", &content)]);
    let mut rows = Vec::new();
    for part in Mount::new(&source, &["--parts=40"]).parts("t.csv.lzo") {
        let units = part
            .chunks(2)
            .map(|unit| u16::from_le_bytes([unit[0], unit[1]]));
        let part = String::from_utf16(&units.collect::<Vec<_>>()).unwrap();
        rows.extend(records(part.strip_prefix(BOM).unwrap().as_bytes(), ','));
    }
    assert_eq!(rows, records(text.as_bytes(), ','));
}

#[test]
fn the_ranges_of_splits_leave_the_repeated_header_out() {
    let content = spreadsheet("a,n,b\n", ',', "\n");
    let source = source_with(&[("t.csv.lzo", &content)]);
    let options = ["--parts=3", "--header-lines=1", "--quote=\""];
    let parts = Mount::new(&source, &options).parts("t.csv.lzo");
    let file = source.path().join("t.csv.lzo");
    let listed = json(&succeed(
        lzofs().args(["splits", "--json"]).args(options).arg(file),
    ));
    assert_eq!(listed["header_length"], 6);
    let field = |name: &str| listed["splits"][1][name].as_u64().unwrap() as usize;
    let body = &content[field("part_start")..][..field("part_length")];
    assert_eq!(parts[1], [b"a,n,b\n", body].concat());
}

#[test]
fn the_glob_limits_the_csv_options() {
    let content = format!("head\n'{}'\n", "line\n".repeat(100)).into_bytes();
    let source = source_with(&[("t.csv.lzo", &content), ("t.log.lzo", &content)]);
    let options = [
        "--parts=2",
        "--header-lines=1",
        "--quote=single",
        "--csv-glob=*.csv.lzo",
    ];
    let mount = Mount::new(&source, &options);
    assert_eq!(mount.parts("t.csv.lzo"), [&content[..], b"head\n"]);
    let log_parts = mount.parts("t.log.lzo");
    assert!(log_parts[1].starts_with(b"line\n") && log_parts.concat() == content);

    let mut cat = lzofs();
    cat.args(["cat", "--part=1"])
        .args(options)
        .arg(source.path().join("t.log.lzo"));
    assert_eq!(succeed(&mut cat), log_parts[1]);
}

#[test]
fn files_that_cannot_be_cut_as_asked_get_a_warning_that_names_the_cause() {
    let unclosed = format!("h\n1,\"open\n{}", "2,x\n".repeat(100)).into_bytes();
    for (content, cause) in [
        (unclosed, "the quote at decompressed offset 4 never closes"),
        (b"a,b\r".repeat(100), "--record-delimiter cr"),
    ] {
        let source = source_with(&[("t.csv.lzo", &content)]);
        let options = ["--parts=3", "--header-lines=1", "--quote=double"];
        let mount = Mount::new(&source, &options);
        assert_eq!(mount.parts("t.csv.lzo").len(), 3);
        assert_eq!(mount.log().matches(cause).count(), 1, "{}", mount.log());
        let warning = fail(
            lzofs()
                .arg("splits")
                .args(options)
                .arg(source.path().join("t.csv.lzo")),
            0,
        );
        assert!(
            warning.contains("t.csv.lzo: warning") && warning.contains(cause),
            "{warning}"
        );
    }
}

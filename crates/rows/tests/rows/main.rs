//! However a text arrives and is cut into chunks, its rows are the same. What the values mean is
//! tested through the Python package, against Hive and Spark.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_schema::{DataType, Field, Schema};
use lzofs_rows::{Content, Escape, ExtraFields, Format, Input, Result, RowOptions, Table};

type Row = Vec<Option<String>>;

/// A file in memory, which is given out `step` bytes at a time.
#[derive(Clone)]
struct Text {
    bytes: Arc<[u8]>,
    step: usize,
    position: usize,
    /// By all its readers.
    bytes_read: Arc<AtomicUsize>,
}

impl Text {
    fn new(bytes: impl AsRef<[u8]>, step: usize) -> Self {
        Self {
            bytes: bytes.as_ref().into(),
            step,
            position: 0,
            bytes_read: Arc::default(),
        }
    }

    fn batches(&self, options: &RowOptions) -> Result<Vec<RecordBatch>> {
        let inputs: Vec<Arc<dyn Input>> = vec![Arc::new(self.clone())];
        let table = Table::describe(options, &inputs, 3)?;
        let all = Vec::from_iter(0..table.schema().columns.fields().len());
        table.batches(inputs, &all)?.collect()
    }

    fn rows(&self, options: &RowOptions) -> Vec<Row> {
        let mut rows = Vec::new();
        for batch in self.batches(options).unwrap() {
            let columns = batch
                .columns()
                .iter()
                .map(|column| column.as_string::<i32>().iter());
            let mut columns: Vec<_> = columns.collect();
            let next_row = |_| {
                columns
                    .iter_mut()
                    .map(|values| values.next()?.map(String::from))
                    .collect()
            };
            rows.extend((0..batch.num_rows()).map(next_row));
        }
        rows
    }

    fn error(&self, options: &RowOptions) -> String {
        self.batches(options).unwrap_err().to_string()
    }
}

impl Input for Text {
    fn path(&self) -> PathBuf {
        "text".into()
    }

    fn partition(&self) -> &[(String, Option<String>)] {
        &[]
    }

    fn open(&self) -> lzofs_format::error::Result<Box<dyn Content>> {
        Ok(Box::new(self.clone()))
    }
}

impl Content for Text {
    fn read(&mut self, into: &mut Vec<u8>) -> lzofs_format::error::Result<bool> {
        let rest = &self.bytes[self.position..];
        let len = rest.len().min(self.step);
        into.extend_from_slice(&rest[..len]);
        self.position += len;
        self.bytes_read.fetch_add(len, Relaxed);
        Ok(len > 0)
    }
}

fn with_ddl(columns: &str, rest: &str) -> RowOptions {
    RowOptions {
        ddl: Some(
            format!("CREATE TABLE t ({columns}) {rest}")
                .parse()
                .unwrap(),
        ),
        ..RowOptions::default()
    }
}

/// So many columns make chunks of a few dozen rows.
fn many_strings() -> Arc<Schema> {
    let field = |at| Field::new(format!("c{at}"), DataType::Utf8, true);
    Arc::new(Schema::new(Vec::from_iter((0..3000).map(field))))
}

fn written(value: &str, escape: Option<Escape>) -> String {
    let is_special = |character| ",\"\r\n".contains(character);
    match escape {
        Some(Escape::Anywhere(_)) if !value.is_empty() => (value.chars())
            .flat_map(|one| {
                (is_special(one) || one == '\\')
                    .then_some('\\')
                    .into_iter()
                    .chain([one])
            })
            .collect(),
        _ if !value.is_empty() && !value.contains(is_special) => value.to_owned(),
        None => format!("\"{}\"", value.replace('"', "\"\"")),
        Some(_) => format!("\"{}\"", value.replace('\\', r"\\").replace('"', "\\\"")),
    }
}

#[test]
fn random_csv_reads_back_in_any_steps() {
    let mut random = fastrand::Rng::with_seed(5);
    for round in 0..36 {
        let escape = [
            None,
            Some(Escape::QuotedBackslash),
            Some(Escape::Anywhere(b'\\')),
        ][round % 3];
        let line_end = ["\n", "\r\n", "\r"][round / 3 % 3];
        let letters = Vec::from_iter(["abcé😀", "ab,\"\\\r\né😀"][usize::from(round > 8)].chars());
        let mut value = || {
            let text = (0..random.usize(..9)).map(|_| letters[random.usize(..letters.len())]);
            Some(text.collect::<String>()).filter(|_| random.u8(..9) > 0)
        };
        let rows: Vec<Row> = (0..250).map(|_| vec![value(), value(), value()]).collect();
        let mut text = format!("\u{feff}A title{line_end}c0,c1,c2");
        for row in &rows {
            let field = |value: &Option<String>| {
                value
                    .as_ref()
                    .map_or(String::new(), |value| written(value, escape))
            };
            text = text + line_end + &Vec::from_iter(row.iter().map(field)).join(",");
        }
        let bytes = match round % 2 {
            0 => text.into_bytes(),
            _ => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        };
        let options = RowOptions {
            schema: Some(many_strings()),
            skip_rows: Some(1),
            escape,
            ..RowOptions::default()
        };
        let found = Text::new(bytes, [1, 7, 500, 1 << 18][round % 4]).rows(&options);
        assert!(found.iter().map(|row| &row[..3]).eq(&rows), "round {round}");
    }
}

#[test]
fn a_header_and_a_footer_are_skipped_in_any_steps() {
    let skips = "TBLPROPERTIES ('skip.header.line.count'='2', 'skip.footer.line.count'='2')";
    for (count, step) in [(0, 1), (1, 1), (50, 3), (300_000, 99_999)] {
        let lines = Vec::from_iter((0..count + 4).map(|number| number.to_string()));
        let rows = Text::new(lines.join("\r\n"), step).rows(&with_ddl("a string", skips));
        assert!(rows.concat().iter().flatten().eq(&lines[2..count + 2]));
    }
}

#[test]
fn an_error_far_into_a_file_names_its_line() {
    let text = Text::new(
        "1\r\n".repeat(700_000) + "x\n" + &"y\n".repeat(700_000),
        100_001,
    );
    let error = text.error(&with_ddl("a int", ""));
    assert!(error.contains("line 700001: in column 'a', 'x'"), "{error}");
}

#[test]
fn a_long_row_is_refused_soon_after_it_passes_the_limit() {
    for (format, start) in [(Format::Lines, "a\n"), (Format::Csv, "a\n\"")] {
        let text = Text::new(start.to_owned() + &"x".repeat(20 << 20), 1 << 18);
        let options = RowOptions {
            format: Some(format),
            ..RowOptions::default()
        };
        let error = text.error(&options);
        assert!(
            error.contains("line 2: the row is longer than 1048576"),
            "{error}"
        );
        assert!(text.bytes_read.load(Relaxed) < 4 << 20);
    }
}

#[test]
fn short_rows_under_many_columns_make_small_batches() {
    let columns = Vec::from_iter((0..100).map(|at| format!("c{at} bigint")));
    let text = Text::new("1\x012\n".repeat(20_000), 1 << 18);
    let batches = text.batches(&with_ddl(&columns.join(","), "")).unwrap();
    assert_eq!(
        batches.iter().map(RecordBatch::num_rows).sum::<usize>(),
        20_000
    );
    assert!(
        batches
            .iter()
            .all(|batch| batch.get_array_memory_size() < 2 << 20)
    );
}

#[test]
fn extra_fields_can_be_bad_values_unless_they_are_empty() {
    let options = RowOptions {
        extra_fields: ExtraFields::Bad,
        ..with_ddl("a struct<b:int>", "")
    };
    assert!(Text::new("1\x02\x01\x01\\N\n", 9).batches(&options).is_ok());
    for text in ["1\x01\x012\n", "1\x022\n"] {
        assert!(
            Text::new(text, 9)
                .error(&options)
                .contains("'2' follows the last column")
        );
    }
}

#[test]
fn a_few_columns_of_wide_rows_have_the_values_that_they_have_among_all() {
    let mut rng = fastrand::Rng::with_seed(3);
    let columns = Vec::from_iter((0..90).map(|at| format!("c{at} string")));
    let options = with_ddl(&columns.join(", "), "");
    let mut text = String::new();
    for _ in 0..300 {
        let width = rng.choice([90, 90, 90, 1, 45, 140]).unwrap();
        let fields = (0..width).map(|_| rng.u32(..).to_string()[..1].repeat(rng.usize(..9)));
        text += &(Vec::from_iter(fields).join("\x01") + "\n");
    }
    let text = Text::new(text, usize::MAX);
    let all = text.batches(&options).unwrap();
    let inputs: Vec<Arc<dyn Input>> = vec![Arc::new(text)];
    let table = Table::describe(&options, &inputs, 1).unwrap();
    for first in 0..90 {
        let wanted = Vec::from_iter((first..90).step_by(rng.usize(1..120)).take(2));
        let batches = table.batches(inputs.clone(), &wanted).unwrap();
        let expected = all.iter().map(|batch| batch.project(&wanted).unwrap());
        assert!(batches.map(Result::unwrap).eq(expected), "{wanted:?}");
    }
}

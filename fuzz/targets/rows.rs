//! Typed rows. The first byte picks the options, and the rest is a file. Nothing may panic, every
//! batch must be valid Arrow, and Hive's text must be cut where a plain `split` cuts it.

#![no_main]

use std::path::PathBuf;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use lzofs_format::error::Result;
use lzofs_rows::{BadValues, Content, Ddl, Escape, Format, Infer, Input, RowOptions, Table};

const COLUMNS: &str = "(a string, b tinyint, c decimal(38,9), d timestamp, e binary, \
    f array<struct<x:double,y:map<date,array<char(2)>>>>, g map<string,boolean>, h float)";

#[derive(Clone)]
struct Text(Vec<u8>);

impl Input for Text {
    fn path(&self) -> PathBuf {
        PathBuf::new()
    }

    fn partition(&self) -> &[(String, Option<String>)] {
        &[]
    }

    fn open(&self) -> Result<Box<dyn Content>> {
        Ok(Box::new(self.clone()))
    }
}

impl Content for Text {
    fn read(&mut self, into: &mut Vec<u8>) -> Result<bool> {
        let len = self.0.len().div_ceil(2);
        into.extend(self.0.drain(..len));
        Ok(len > 0)
    }
}

fn read(text: &[u8], options: &RowOptions) -> lzofs_rows::Result<Vec<RecordBatch>> {
    let inputs: Vec<Arc<dyn Input>> = vec![Arc::new(Text(text.to_vec()))];
    let table = Table::describe(options, &inputs, 1)?;
    let all = Vec::from_iter(0..table.schema().columns.fields().len());
    let batches: Vec<_> = table
        .batches(inputs, &all)?
        .collect::<lzofs_rows::Result<_>>()?;
    for column in batches.iter().flat_map(RecordBatch::columns) {
        column.to_data().validate_full().unwrap();
    }
    Ok(batches)
}

fn ddl(rest: &str) -> Option<Ddl> {
    Some(format!("CREATE TABLE t {rest}").parse().unwrap())
}

fn check_cuts(text: &str) {
    let options = RowOptions {
        ddl: ddl("(a string, b string)"),
        ..RowOptions::default()
    };
    // A first row keeps the text from having a byte-order mark, or no delimiter.
    let text = format!("\x01\n{text}");
    let batches = read(text.as_bytes(), &options).unwrap();
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    for at in 0..2 {
        let ours = batches
            .iter()
            .flat_map(|batch| batch.column(at).as_string::<i32>());
        let fields = text.lines().map(|line| line.split('\x01').nth(at));
        assert!(ours.eq(fields.map(|field| field.filter(|&field| field != r"\N"))));
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, text)) = data.split_first() else {
        return;
    };
    let mut options = RowOptions {
        bad_values: [BadValues::Error, BadValues::Null][usize::from(choice >> 3 & 1)],
        infer: Infer::All,
        ..RowOptions::default()
    };
    match choice % 8 {
        0 => options.ddl = ddl(COLUMNS),
        1 => options.ddl = ddl(&format!(r"{COLUMNS} ROW FORMAT DELIMITED ESCAPED BY '\\'")),
        2 => options.ddl = ddl(&format!("{COLUMNS} STORED AS JSONFILE")),
        3 => options.format = Some(Format::Hive),
        4 => options.format = Some(Format::Json),
        5 => {
            let escapes = [
                None,
                Some(Escape::QuotedBackslash),
                Some(Escape::Anywhere(b'\\')),
            ];
            options.escape = escapes[usize::from(choice >> 4) % 3];
        }
        6 => return check_cuts(&String::from_utf8_lossy(text)),
        _ => return drop(String::from_utf8_lossy(text).parse::<Ddl>()),
    }
    if let Err(error) = read(text, &options) {
        // What was inferred from every row holds every row.
        assert!(
            !error.to_string().contains("inferred from a sample"),
            "{error}"
        );
    }
});

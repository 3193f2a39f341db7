//! The header of a CSV file: its delimiter, its names, and the signs that it is none.

use super::fields::Fields;
use super::{Syntax, is_blank, is_line_end};
use crate::dialect::Dialect;
use crate::error::{Faulty, quoted};
use crate::names::first_repeated;
use crate::text::encoding::NOT_TEXT;
use crate::{BadValues, Problem};

const OTHER_DELIMITERS: [u8; 3] = *b";\t|";
const TITLE: &str = "If it is a title, pass skip_rows. Else pass column_names or a schema";
/// How many lines below a header of one name are searched for a delimiter that it lacks.
const LINES_BELOW: usize = 20;

/// Whether `line` has `wanted` outside quotes.
fn separates(line: &[u8], wanted: u8, quote: Option<u8>) -> bool {
    let mut outside = line.split(|&byte| Some(byte) == quote).step_by(2);
    outside.any(|piece| piece.contains(&wanted))
}

/// The delimiter of the file that starts with `text`, whose first line is its header.
pub fn find_delimiter(text: &[u8], quote: Option<u8>) -> Result<u8, Problem> {
    let lines = text.split(|&byte| is_line_end(byte));
    let mut lines = lines.filter(|line| !is_blank(line));
    let header = lines.next().unwrap_or_default();
    if separates(header, b',', quote) {
        return Ok(b',');
    }
    let mut others = OTHER_DELIMITERS.into_iter();
    if let Some(delimiter) = others.find(|&other| separates(header, other, quote)) {
        if others.any(|other| separates(header, other, quote)) {
            let what = format!(
                "the header {} has several likely delimiters",
                quoted(header)
            );
            return Err(Problem::new(what, "Pass delimiter"));
        }
        return Ok(delimiter);
    }
    // Below a title, the true header and every row would pass for the values of one column.
    let below: Vec<_> = lines.take(LINES_BELOW).collect();
    let is_in_all = |&other: &u8| below.iter().all(|line| separates(line, other, quote));
    match OTHER_DELIMITERS.into_iter().find(is_in_all) {
        Some(other) if below.len() > 1 => {
            let (header, other) = (quoted(header), quoted([other]));
            let what = format!("the header {header} lacks the {other} that the lines below have");
            let remedy = r#"If it is a title, pass skip_rows. For one column, pass delimiter=",""#;
            Err(Problem::new(what, remedy))
        }
        _ => Ok(b','),
    }
}

/// The names in `text`, which is one row. A column that has none is named by its position.
pub fn names(text: &[u8], syntax: Syntax, dialect: &Dialect) -> Faulty<Vec<String>> {
    let mut fields = Fields::new(text, syntax, dialect.block_size);
    fields.advance_by(1)?;
    let Some(&row) = fields.rows.first() else {
        return Ok(Vec::new());
    };
    let header = quoted(fields.line(row));
    let refuse =
        |what: &str, remedy| Problem::new(format!("the header {header} {what}"), remedy).at(0);
    let mut names = Vec::new();
    for field in fields.of_row(row) {
        let name = syntax.unquoted(field).0;
        // UTF-16 with no byte-order mark is valid UTF-8, with a NUL in every other byte.
        if name.contains(&0) {
            return Err(refuse("looks like UTF-16", "Name the file's encoding"));
        } else if dialect.bad_values == BadValues::Error && str::from_utf8(&name).is_err() {
            return Err(refuse("is not UTF-8", NOT_TEXT));
        }
        names.push(String::from_utf8_lossy(&name).into_owned());
    }
    // A spreadsheet pads a title with delimiters, and leaves gaps in a heading over several columns.
    // A true header may lack its first names, as pandas writes an index, or end in a delimiter.
    let groups = names
        .split(|name| name.trim().is_empty())
        .filter(|group| !group.is_empty());
    let is_title = names.len() > 1 && names[1..].iter().all(|name| name.trim().is_empty());
    if dialect.is_inferred() && (is_title || groups.count() > 1) {
        return Err(refuse("leaves columns without a name", TITLE));
    }
    for (position, name) in names.iter_mut().enumerate() {
        if name.trim().is_empty() {
            *name = positional_name(position);
        }
    }
    if let Some(name) = first_repeated(&names) {
        let remedy = "Name the columns with column_names, and skip any header with skip_rows";
        return Err(refuse(&format!("has {} twice", quoted(name)), remedy));
    }
    Ok(names)
}

/// As in Hive and Spark.
pub fn positional_name(position: usize) -> String {
    format!("_c{position}")
}

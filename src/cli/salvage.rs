//! `--salvage`, for `cat` and `verify`.

use std::path::Path;

use lzofs_core::client::Client;
use lzofs_core::salvage;
use lzofs_format::error::{Damage, Error, Outcome};
use lzofs_format::salvage::{Gap, Saved};
use lzofs_storage::local::StoppableInput;
use serde_json::json;

use super::pipe;
use super::report::Finding;
use super::walk::Subject;

static ZEROS: [u8; 64 << 10] = [0; 64 << 10];

/// What salvage has to say about one file.
#[derive(Default)]
pub struct Salvaged {
    pub gaps: Vec<Gap>,
    pub warnings: Vec<String>,
    saved_bytes: u64,
    has_checksums: bool,
}

/// Gives `write` the content, with zeros for what is lost. `report` hears of each gap at once.
pub fn run<E: From<Error> + Send>(
    client: &Client,
    path: &Path,
    subject: Subject,
    mut write: impl FnMut(&[u8]) -> Result<(), E> + Send,
    report: impl Fn(&Gap) + Sync,
) -> Result<Salvaged, E> {
    let mut all = Salvaged::default();
    let sink = |saved: Saved<'_>| match saved {
        Saved::Content(content) => {
            all.saved_bytes += content.len() as u64;
            write(content)
        }
        Saved::Gap(gap) => {
            report(&gap);
            let zeros = gap.in_output.clone();
            all.gaps.push(gap);
            let mut starts = zeros.clone().step_by(ZEROS.len());
            starts.try_for_each(|at| {
                write(&ZEROS[..(zeros.end - at).min(ZEROS.len() as u64) as usize])
            })
        }
    };
    let salvage = match subject {
        Subject::File(source) => {
            let salvage = salvage::of_source(client, &source, sink)?;
            all.warnings = source.notes_on_volumes();
            salvage
        }
        Subject::StandardInput => {
            let input = StoppableInput::open(path).map_err(Error::from)?;
            let salvage = salvage::of_pipe(&input, sink)?;
            let mut ending = Default::default();
            pipe::refuse_if_empty(&input, salvage.has_read_anything().into(), &mut ending)?;
            if let Some(damage) = ending.damage() {
                return Err(Error::from(damage.clone()).into());
            }
            salvage
        }
    };
    all.has_checksums = !salvage.has_unchecked_blocks;
    if !all.has_checksums {
        let warning = "it has blocks with no checksums, so what was saved may hold wrong bytes";
        all.warnings.push(warning.into());
    }
    Ok(all)
}

impl Salvaged {
    pub fn finding(self) -> Finding {
        let (gaps, saved) = (&self.gaps, self.saved_bytes);
        let outcome = match gaps.is_empty() {
            true if self.has_checksums && !self.warnings.is_empty() => Outcome::Warning,
            true => Outcome::Ok,
            false if saved == 0 => Outcome::Unreadable,
            false => Outcome::Corrupt,
        };
        let mut lines = vec![format!("{}, {saved} bytes can be saved", outcome.name())];
        lines.extend(gaps.iter().map(Gap::to_string).chain(self.warnings.clone()));
        let as_json = |gap: &Gap| {
            json!({
                "offset": gap.in_file.start,
                "length": gap.in_file.end - gap.in_file.start,
                "output_offset": gap.in_output.start,
                "output_length": gap.in_output.end - gap.in_output.start,
                "exact": gap.is_exact,
            })
        };
        Finding {
            text: Some(lines.join("\n  ")),
            json: json!({
                "outcome": outcome.name(),
                "good_bytes": gaps.first().map_or(saved, |gap| gap.in_output.start),
                "saved_bytes": saved,
                "gaps": gaps.iter().map(as_json).collect::<Vec<_>>(),
                "has_checksums": self.has_checksums,
                "warnings": self.warnings,
            }),
            is_failure: !gaps.is_empty(),
            ..Finding::default()
        }
    }
}

/// What to add to a message about damage that more blocks may follow.
pub fn hint(damage: &Damage) -> &'static str {
    match damage.outcome {
        Outcome::Corrupt => "; `lzofs cat --salvage` gives what can be saved",
        Outcome::Unreadable => "; if only its start is lost, try `lzofs cat --salvage`",
        _ => "",
    }
}

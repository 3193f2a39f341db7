//! The README's chart: a bar for each headline ratio of this run.

use std::path::Path;
use std::sync::Mutex;

use crate::Outcome;
use crate::measure::Medians;

/// A piece of work, and the peer that it is measured against.
#[derive(Clone, Copy, PartialEq)]
pub struct Bar(&'static str, &'static str);

pub const DECODE: Bar = Bar("Decoding on one core", "liblzo2");
pub const CAT: Bar = Bar("lzofs cat", "lzop -dc");
pub const MOUNT: Bar = Bar("A first read through a mount", "lzop -dc");
pub const REMOTE: Bar = Bar("lzofs cat URL", "curl | lzop -dc");
pub const COMPRESS: Bar = Bar("lzofs compress", "lzop -c");
const BARS: [Bar; 5] = [CAT, REMOTE, DECODE, MOUNT, COMPRESS];

const LABELS_WIDTH: f64 = 230.0;
const LONGEST_BAR: f64 = 400.0;
const ROW_HEIGHT: usize = 48;

static RATIOS: Mutex<Vec<(Bar, f64)>> = Mutex::new(Vec::new());

/// Only a bar's first ratio is drawn: each group starts with the CSV under the default settings.
pub fn note(bar: Bar, medians: Medians) {
    RATIOS.lock().unwrap().push((bar, medians.ratio()));
}

/// Draws nothing unless this run has measured every bar.
pub fn draw(path: &Path) -> Outcome {
    let noted = RATIOS.lock()?;
    let first_of = |bar: &Bar| noted.iter().find(|one| one.0 == *bar).copied();
    let Some(bars) = BARS.iter().map(first_of).collect::<Option<Vec<_>>>() else {
        return Ok(());
    };
    let unit = LONGEST_BAR / bars.iter().map(|bar| bar.1).fold(1.0, f64::max);
    let height = 44 + ROW_HEIGHT * bars.len();
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="740" height="{height}" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="22" font-weight="bold">Speed on two cores, with the peer's as 1. Longer is faster.</text>
"##
    );
    for (row, (Bar(work, peer), ratio)) in bars.into_iter().enumerate() {
        let top = 40 + row * ROW_HEIGHT;
        svg += &format!("<text x=\"12\" y=\"{}\">{work}</text>\n", top + 22);
        let ours = (top, ratio, "#1a66c2", format!("lzofs, {ratio:.1}x"));
        for (y, speed, colour, label) in [ours, (top + 18, 1.0, "#aaa", peer.to_owned())] {
            let (width, baseline) = (speed * unit, y + 13);
            let after = LABELS_WIDTH + width + 6.0;
            svg += &format!(
                r#"<rect x="{LABELS_WIDTH}" y="{y}" width="{width:.0}" height="16" fill="{colour}"/>
<text x="{after:.0}" y="{baseline}">{label}</text>
"#
            );
        }
    }
    std::fs::write(path, svg + "</svg>\n")?;
    println!("\nThe chart for docs/speed.svg is in {}.", path.display());
    Ok(())
}

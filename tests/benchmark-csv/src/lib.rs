//! The rows that the demo and the benchmark count.

use std::io::{self, Write};

pub const DEFAULT_ROWS: u64 = 10_000_000;

const BRANDS: [&str; 8] = [
    "Apple", "Huawei", "Lenovo", "MI", "Meizu", "Nokia", "Oppo", "Samsung",
];
const DAYS_IN_MONTH: [u32; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
const CHUNK: usize = 64 * 1024;

/// Writes rows 1 to `rows` in large chunks, so `out` needs no buffer.
pub fn write_csv(mut out: impl Write, rows: u64) -> io::Result<()> {
    // Every column after the counter is a uniform pick from a list formatted once.
    let columns: [Vec<String>; 5] = [
        (0..100).map(|role| format!(",Role{role}")).collect(),
        (0..100).map(|number| format!(",{number}")).collect(),
        BRANDS.iter().map(|brand| format!(",{brand}")).collect(),
        (0..20).map(|number| format!(",{number}")).collect(),
        (1..)
            .zip(DAYS_IN_MONTH)
            .flat_map(|(month, days)| (1..=days).map(move |day| format!(",2016-{month}-{day}\n")))
            .collect(),
    ];
    let mut rng = fastrand::Rng::with_seed(2016);
    let mut chunk = Vec::new();
    for row in 1..=rows {
        write!(chunk, "{row}")?;
        for values in &columns {
            // Drawn as a u32 so that 32-bit machines write the same file.
            let pick = rng.u32(..values.len() as u32);
            chunk.extend_from_slice(values[pick as usize].as_bytes());
        }
        if chunk.len() >= CHUNK {
            out.write_all(&chunk)?;
            chunk.clear();
        }
    }
    out.write_all(&chunk)?;
    out.flush()
}

//! The LZO1X compressors. Each finds matches in its own way, and `writer.rs` encodes them.

mod best;
mod compare;
mod greedy;
mod instruction;
#[cfg(test)]
mod tests;
mod writer;

use best::Best;
use greedy::Greedy;
use writer::Writer;

/// How hard a [`Compressor`] looks for matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effort {
    /// Stands in for `lzop -1` to `-6`.
    Fast,
    /// Stands in for `lzop -7` to `-9`. Any other level counts as the nearest of those.
    Best(u8),
}

/// Turns blocks into LZO1X streams, reusing its memory from one to the next.
pub struct Compressor {
    search: Search,
    stream: Vec<u8>,
}

enum Search {
    Greedy(Greedy),
    Best(Best),
}

impl Compressor {
    pub fn new(effort: Effort) -> Self {
        let search = match effort {
            Effort::Fast => Search::Greedy(Greedy::new()),
            Effort::Best(level) => Search::Best(Best::new(level)),
        };
        Self {
            search,
            stream: Vec::new(),
        }
    }

    /// The stream for `input`, which may be the longer of the two. Earlier calls do not affect it.
    pub fn compress(&mut self, input: &[u8]) -> &[u8] {
        let mut writer = Writer::new(input, &mut self.stream);
        match &mut self.search {
            Search::Greedy(greedy) => greedy.compress(input, &mut writer),
            Search::Best(best) => best.compress(input, &mut writer),
        }
        writer.finish()
    }
}

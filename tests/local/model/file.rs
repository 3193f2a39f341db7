//! A source file, and what the spec says of its content, index and parts.

use fastrand::Rng;

use super::options::{Options, Size};
use support::data::Assembled;

#[derive(Clone, Default)]
pub struct SourceFile {
    pub bytes: Vec<u8>,
    pub content: Vec<u8>,
    pub index: Vec<u8>,
    /// Each block's offset in the file, and that of its first byte in the content.
    blocks: Vec<(usize, usize)>,
}

/// Dense in all that can end a record or open a quoted field; sometimes with no delimiter at all.
fn random_block(rng: &mut Rng, alphabet: &[u8], max_len: usize) -> Vec<u8> {
    let len = rng.usize(1..=max_len);
    let mut block = Vec::with_capacity(len);
    while block.len() < len {
        match rng.u8(..20) {
            0 => {
                block.extend_from_within(rng.usize(block.len().saturating_sub(40)..=block.len())..)
            }
            1..8 => block.push(rng.choice(alphabet).copied().unwrap()),
            _ => block.push(rng.alphanumeric() as u8),
        }
    }
    block
}

impl SourceFile {
    pub fn random(rng: &mut Rng) -> Self {
        let mut file = Self::default();
        if rng.u8(..20) > 0 {
            file.append_member(rng);
        }
        file
    }

    pub fn append_member(&mut self, rng: &mut Rng) {
        let alphabets: [&[u8]; 4] = [b"\n\r\0\"',;\t|", b"\n\"\",", b"\n\r\0'',    ", b" "];
        let alphabet = rng.choice(alphabets).unwrap();
        let max_len = rng.choice([3, 60, 60, 600, 9000]).unwrap();
        let count = rng.choice([0, 1, 3, 8, 20, 45]).unwrap();
        let blocks = Vec::from_iter((0..count).map(|_| random_block(rng, alphabet, max_len)));
        let member = Assembled::new(blocks.iter().map(Vec::as_slice), rng.bool());
        if self.bytes.is_empty() {
            self.index = member.index();
        }
        for (block, offset) in blocks.iter().zip(&member.offsets) {
            self.blocks
                .push((self.bytes.len() + offset, self.content.len()));
            self.content.extend(block);
        }
        self.bytes.extend(member.bytes);
    }

    /// Where in the content each split after the first begins.
    fn later_splits(&self, size: Size) -> Vec<usize> {
        let len = self.bytes.len();
        let size = match size {
            Size::Bytes(bytes) => bytes,
            Size::Parts(parts) => len.div_ceil(parts).max(1),
        };
        let mut edges = vec![0];
        while (len - edges[edges.len() - 1]) as f64 / size as f64 > 1.1 {
            edges.push(edges[edges.len() - 1] + size);
        }
        edges.push(len);
        let first_block = |range: &[usize]| {
            let mut blocks = self.blocks.iter();
            blocks.find(|block| (range[0]..range[1]).contains(&block.0))
        };
        let firsts = edges[1..].windows(2).filter_map(first_block);
        firsts.map(|block| block.1).collect()
    }

    pub fn parts(&self, options: &Options, is_csv: bool) -> Vec<Vec<u8>> {
        let content = &self.content;
        let mut starts = self.later_splits(options.size);
        let mut header_len = 0;
        if let Some(delimiter) = options.delimiter {
            let ends = match options.quote {
                None if is_csv => csv_record_ends(content, delimiter),
                quote => record_ends(content, delimiter, quote),
            };
            let end_number = |n: usize| ends.get(n).copied().unwrap_or(content.len());
            header_len = options.header_lines.checked_sub(1).map_or(0, end_number);
            for start in &mut starts {
                *start = end_number(ends.partition_point(|end| end <= start)).max(header_len);
            }
        }
        starts.push(content.len());
        let later = starts.windows(2);
        let later = later.map(|part| [&content[..header_len], &content[part[0]..part[1]]].concat());
        let first = content[..starts[0]].to_vec();
        [first].into_iter().chain(later).collect()
    }
}

/// The position after each delimiter that is not in a quoted field.
fn record_ends(content: &[u8], delimiter: u8, quote: Option<u8>) -> Vec<usize> {
    let (mut ends, mut at) = (Vec::new(), 0);
    while at < content.len() {
        // A doubled quote reads as a field that closes and at once opens again.
        while quote.is_some() && content.get(at).copied() == quote {
            let closing = content[at + 1..].iter().position(|&b| Some(b) == quote);
            at = closing.map_or(content.len(), |len| at + len + 2);
        }
        let ends_field = |byte: &u8| *byte == delimiter || b",;\t|".contains(byte);
        let Some(len) = content[at..].iter().position(ends_field) else {
            break;
        };
        at += len + 1;
        ends.extend((content[at - 1] == delimiter).then_some(at));
    }
    ends
}

/// The same by a pass from the top in which only a field that closes properly counts as quoted.
fn csv_record_ends(content: &[u8], delimiter: u8) -> Vec<usize> {
    let ends_line = |byte: u8| byte == delimiter || b"\r\n".contains(&byte);
    let ends_field = |byte: u8| ends_line(byte) || b",;\t|".contains(&byte);
    let field_end = |open: usize| {
        let before = content[..open].last().copied().unwrap_or(delimiter);
        if content[open] != b'"' || !ends_field(before) {
            return None;
        }
        let mut end = open;
        while content.get(end) == Some(&b'"') {
            end += content[end + 1..].iter().position(|&byte| byte == b'"')? + 2;
        }
        let after = content.get(end).copied().unwrap_or(delimiter);
        (ends_line(after) || after == before || ends_line(before) && ends_field(after))
            .then_some(end)
    };
    let (mut ends, mut at) = (Vec::new(), 0);
    while at < content.len() {
        at = field_end(at).unwrap_or(at + 1);
        ends.extend((content[at - 1] == delimiter).then_some(at));
    }
    ends
}

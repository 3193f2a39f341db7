//! Streams for the tests: a compressor's, made-up ones in every instruction form, and damaged ones.

use fastrand::Rng;

pub const END_MARKER: [u8; 3] = [17, 0, 0];

/// A valid stream and what it decodes to.
#[derive(Default)]
pub struct Sample {
    pub stream: Vec<u8>,
    pub plain: Vec<u8>,
}

/// Text, runs and noise, about `len` bytes in all, through minilzo's compressor.
pub fn compressed(rng: &mut Rng, len: usize) -> Sample {
    let mut plain = Vec::new();
    while plain.len() <= len {
        match rng.u8(..40) {
            0 => plain.resize(plain.len() + rng.usize(..600), rng.u8(..)),
            1 => plain.extend((0..rng.usize(..400)).map(|_| rng.u8(..))),
            _ => plain.extend(format!("{},Role{}\n", plain.len() / 50, rng.u8(..)).bytes()),
        }
    }
    let stream = minilzo_rs::LZO::init().unwrap().compress(&plain).unwrap();
    Sample { stream, plain }
}

/// At least `len` bytes from random instructions, including forms no compressor here would pick.
pub fn generated(rng: &mut Rng, len: usize) -> Sample {
    let mut sample = Sample::default();
    let mut literals = length(rng, 1);
    if literals < 4 || (literals <= 238 && rng.bool()) {
        sample.stream.push(17 + literals as u8);
    } else {
        sample.opcode(0, 15, literals - 3);
    }
    sample.literals(rng, literals);
    while sample.plain.len() < len {
        let next = if rng.bool() {
            rng.usize(..4)
        } else {
            length(rng, 0)
        };
        sample.some_match(rng, literals, if next < 4 { next } else { 0 });
        if next >= 4 {
            sample.opcode(0, 15, next - 3);
        }
        sample.literals(rng, next);
        literals = next;
    }
    // The end marker's length and spare bits mean nothing.
    sample.opcode(16, 7, length(rng, 1));
    sample.stream.extend([rng.u8(..4), 0]);
    sample
}

/// Mostly short, and often near 255, where lengths stop fitting in a byte.
fn length(rng: &mut Rng, least: usize) -> usize {
    match rng.u8(..32) {
        0 => rng.usize(least..800),
        1 | 2 => rng.usize(240..300),
        3..6 => rng.usize(least..140),
        6..14 => rng.usize(least..40),
        _ => rng.usize(least..10),
    }
}

/// Often at one end of the range, or near it.
fn distance(rng: &mut Rng, least: usize, most: usize) -> usize {
    match rng.u8(..16) {
        0 => least,
        1 => most,
        2..6 => most.min(least + length(rng, 0)),
        _ => rng.usize(least..=most),
    }
}

impl Sample {
    fn literals(&mut self, rng: &mut Rng, count: usize) {
        let start = self.plain.len();
        self.plain.resize(start + count, 0);
        rng.fill(&mut self.plain[start..]);
        self.stream.extend(&self.plain[start..]);
    }

    /// Writes an opcode with `value` in its length field, or after it if over `largest`.
    fn opcode(&mut self, bits: usize, largest: usize, value: usize) {
        if value <= largest {
            self.stream.push((bits | value) as u8);
        } else {
            let rest = value - largest - 1;
            self.stream.push(bits as u8);
            self.stream.resize(self.stream.len() + rest / 255, 0);
            self.stream.push((rest % 255 + 1) as u8);
        }
    }

    fn some_match(&mut self, rng: &mut Rng, last_literals: usize, trailing: usize) {
        let written = self.plain.len();
        let form = rng.u8(..8);
        let (len, back);
        if form == 0 && (1..4).contains(&last_literals) {
            (len, back) = (2, distance(rng, 1, written.min(1024)));
            self.two_bytes(trailing, back - 1, 2);
        } else if form == 0 && last_literals >= 4 && written > 2048 {
            (len, back) = (3, distance(rng, 2049, written.min(3072)));
            self.two_bytes(trailing, back - 2049, 2);
        } else if form < 3 {
            (len, back) = (rng.usize(3..=8), distance(rng, 1, written.min(2048)));
            self.two_bytes((len - 1) << 5 | trailing, back - 1, 3);
        } else if form < 6 || written <= 16384 {
            (len, back) = (length(rng, 3), distance(rng, 1, written.min(16384)));
            self.opcode(32, 31, len - 2);
            self.word(back - 1, trailing);
        } else {
            let least = if written >= 32768 && rng.bool() {
                32768
            } else {
                16385
            };
            (len, back) = (length(rng, 3), distance(rng, least, written.min(49151)));
            self.opcode(if back < 32768 { 16 } else { 24 }, 7, len - 2);
            self.word(back % 16384, trailing);
        }
        for at in written..written + len {
            self.plain.push(self.plain[at - back]);
        }
    }

    /// Writes an opcode that holds the `low_bits` lowest bits of `offset`, then the rest of them.
    fn two_bytes(&mut self, bits: usize, offset: usize, low_bits: u32) {
        let (low, high) = (offset % (1 << low_bits), offset >> low_bits);
        self.stream.extend([(bits | low << 2) as u8, high as u8]);
    }

    fn word(&mut self, offset: usize, trailing: usize) {
        self.stream
            .extend(((offset << 2 | trailing) as u16).to_le_bytes());
    }
}

/// A copy of `stream` with one random injury, which may happen to leave it valid.
pub fn damaged(rng: &mut Rng, stream: &[u8]) -> Vec<u8> {
    let mut stream = stream.to_vec();
    let at = rng.usize(..stream.len());
    let end = stream.len().min(at + length(rng, 1));
    match rng.u8(..8) {
        0 => stream.truncate(at),
        1 => stream.extend((at..end).map(|_| rng.u8(..))),
        2 => stream[at..end].fill(0),
        3 => rng.fill(&mut stream[at..end]),
        4 => drop(stream.drain(at..end)),
        5 => drop(stream.splice(at..at, END_MARKER)),
        _ => stream[at] ^= 1 << rng.u8(..8),
    }
    stream
}

/// A near match of 3 to 33 bytes from 64 bytes back, and up to three literals.
pub fn near_step(match_len: u8, literals: &[u8]) -> Vec<u8> {
    let header = [32 + match_len - 2, (63 << 2) + literals.len() as u8, 0];
    [&header, literals].concat()
}

/// One literal, and a match that repeats it up to `len` bytes.
pub fn opening_of(len: usize) -> Vec<u8> {
    let mut sample = Sample::default();
    sample.stream.extend([17 + 1, b'a']);
    sample.opcode(32, 31, len - 3);
    sample.word(0, 0);
    sample.stream
}

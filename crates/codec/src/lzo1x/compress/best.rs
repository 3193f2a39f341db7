//! The thorough compressor: finds the matches at each position that matters, and then the
//! cheapest way through them.

use super::compare::{bytes_at, common_len, hash};
use super::instruction::{MAX_DISTANCE, MIN_LEN, literal_cost, match_cost};
use super::writer::Writer;

/// The most positions that one path is chosen over, which bounds the memory.
const SPAN: usize = 16 << 10;

/// A match this long is taken at once. Weighing it would take long and save next to nothing.
const LONG_MATCH: usize = 256;

const HASH_BITS: u32 = 15;

/// Covers every distance, and lets a position's low 16 bits index it.
const HISTORY: usize = 1 << 16;

pub struct Best {
    finder: Finder,
    /// Indexed from the start of the span.
    arrivals: Vec<Arrival>,
    /// The ends of the chosen matches, last first.
    path: Vec<usize>,
}

/// The cheapest known way to reach a position.
#[derive(Clone, Copy)]
struct Arrival {
    cost: u32,
    /// Of the match that ends here, or 0 after a literal.
    len: u16,
    distance: u16,
}

impl Arrival {
    const NONE: Self = Self::by_literal(u32::MAX);

    const fn by_literal(cost: u32) -> Self {
        Self {
            cost,
            len: 0,
            distance: 0,
        }
    }
}

impl Best {
    pub fn new(level: u8) -> Self {
        let tries = match level {
            ..=7 => 24,
            8 => 40,
            9.. => 64,
        };
        Self {
            finder: Finder::new(tries),
            arrivals: Vec::new(),
            path: Vec::new(),
        }
    }

    pub fn compress(&mut self, input: &[u8], writer: &mut Writer<'_, '_>) {
        self.finder.reset();
        let mut position = 0;
        while position < input.len() {
            position = self.compress_span(input, position, writer);
        }
    }

    /// Returns where the next span starts.
    fn compress_span(&mut self, input: &[u8], base: usize, writer: &mut Writer<'_, '_>) -> usize {
        self.arrivals.clear();
        self.arrivals.resize(LONG_MATCH, Arrival::NONE);
        self.arrivals[0].cost = 0;
        let mut literals = writer.literals_before(base);
        let span = SPAN.min(input.len() - base);
        for index in 0..span {
            self.arrivals.push(Arrival::NONE);
            let ahead = &mut self.arrivals[index..];
            let here = ahead[0];
            if here.len > 0 {
                literals = 0;
            }
            literals += 1;
            // Where the next position costs no more, a match from here does as well from there.
            if ahead[1].cost <= here.cost && ahead[MIN_LEN].cost <= here.cost + 2 {
                continue;
            }
            let by_literal = here.cost + literal_cost(literals);
            if by_literal < ahead[1].cost {
                ahead[1] = Arrival::by_literal(by_literal);
            }

            let mut weighed = MIN_LEN - 1;
            for &(len, distance) in self.finder.matches(input, base + index) {
                if len >= LONG_MATCH {
                    self.write_path(base, index, writer);
                    writer.push(base + index, len, distance);
                    return base + index + len;
                }
                for (len, arrival) in std::iter::zip(weighed + 1.., &mut ahead[weighed + 1..=len]) {
                    let cost = here.cost + match_cost(len as u16, distance as u16);
                    if cost <= arrival.cost {
                        *arrival = Arrival {
                            cost,
                            len: len as u16,
                            distance: distance as u16,
                        };
                    }
                }
                weighed = len;
            }
        }
        self.write_path(base, span, writer);
        base + span
    }

    /// Writes the matches on the cheapest way to `index`.
    fn write_path(&mut self, base: usize, mut index: usize, writer: &mut Writer<'_, '_>) {
        while index > 0 {
            let len = usize::from(self.arrivals[index].len);
            if len > 0 {
                self.path.push(index);
            }
            index -= len.max(1);
        }
        for end in self.path.drain(..).rev() {
            let Arrival { len, distance, .. } = self.arrivals[end];
            writer.push(base + end - usize::from(len), len.into(), distance.into());
        }
    }
}

/// Remembers where each three and four bytes were seen.
///
/// Positions are kept modulo [`HISTORY`]. One that is out of date is only a bad guess, since the
/// bytes are always compared.
struct Finder {
    /// How many earlier positions a search compares at most.
    tries: usize,
    last_triple: Box<[u16; 1 << HASH_BITS]>,
    last_quad: Box<[u16; 1 << HASH_BITS]>,
    /// For each position, the one before it whose four bytes have the same hash.
    previous: Box<[u16; HISTORY]>,
    /// Positions below this are in the tables.
    entered: usize,
    found: Vec<(usize, usize)>,
}

impl Finder {
    fn new(tries: usize) -> Self {
        Self {
            tries,
            last_triple: Box::new([0; _]),
            last_quad: Box::new([0; _]),
            previous: Box::new([0; _]),
            entered: 0,
            found: Vec::new(),
        }
    }

    /// `previous` can stay: a search reads it only at positions that it has entered.
    fn reset(&mut self) {
        self.last_triple.fill(0);
        self.last_quad.fill(0);
        self.entered = 0;
    }

    /// Enters `position`, and returns the last positions with its triple and its quad.
    #[inline(always)]
    fn enter(&mut self, input: &[u8], position: usize) -> [u16; 2] {
        let quad = u32::from_le_bytes(*bytes_at(input, position));
        let last = [
            &mut self.last_triple[hash(quad << 8, HASH_BITS)],
            &mut self.last_quad[hash(quad, HASH_BITS)],
        ]
        .map(|slot| std::mem::replace(slot, position as u16));
        self.previous[position % HISTORY] = last[1];
        last
    }

    /// The lengths and distances of matches at `position`, each longer and farther than the last.
    /// Positions must rise from call to call.
    #[inline(always)]
    fn matches(&mut self, input: &[u8], position: usize) -> &[(usize, usize)] {
        self.found.clear();
        let rest = &input[position..];
        if rest.len() < 4 {
            return &self.found;
        }
        for skipped in self.entered..position {
            self.enter(input, skipped);
        }
        let [triple, mut quad] = self.enter(input, position);
        self.entered = position + 1;

        let reach = position.min(MAX_DISTANCE);
        let distance_to = |source: u16| usize::from((position as u16).wrapping_sub(source));
        let mut longest = MIN_LEN;
        let distance = distance_to(triple);
        if (1..=reach).contains(&distance) {
            let len = common_len(&input[position - distance..], rest);
            if len >= MIN_LEN {
                self.found.push((len, distance));
                longest = len;
            }
        }

        let mut last_distance = 0;
        for _ in 0..self.tries {
            let distance = distance_to(quad);
            let enough = longest >= LONG_MATCH.min(rest.len());
            if enough || distance <= last_distance || distance > reach {
                break;
            }
            // A longer match must agree where the longest so far ends, and few do.
            let source = position - distance;
            if bytes_at::<4>(input, source + longest - 3) == bytes_at(rest, longest - 3) {
                let len = common_len(&input[source..], rest);
                if len > longest {
                    self.found.push((len, distance));
                    longest = len;
                }
            }
            last_distance = distance;
            quad = self.previous[usize::from(quad)];
        }
        &self.found
    }
}

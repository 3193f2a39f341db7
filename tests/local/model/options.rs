//! A random choice of mount options.

use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub enum Size {
    Bytes(usize),
    Parts(usize),
}

#[derive(Debug)]
pub struct Options {
    views: Vec<&'static str>,
    pub size: Size,
    pub delimiter: Option<u8>,
    pub header_lines: usize,
    pub quote: Option<u8>,
    cache_size: &'static str,
    threads: usize,
}

impl Options {
    pub fn random(rng: &mut Rng) -> Self {
        let mut views = vec!["lzo", "index", "plain", "splits"];
        rng.shuffle(&mut views);
        views.truncate(rng.choice([1, 2, 3, 3, 4, 4]).unwrap());
        let delimiters = [b'\n', b'\n', b'\n', b'\r', 0, b'|'];
        let delimiter = rng.choice(delimiters).filter(|_| rng.u8(..8) > 0);
        let header_lines = rng.choice([0, 0, 1, 2, 30]).unwrap();
        let quote = rng.choice([None, Some(b'"'), Some(b'"'), Some(b'\'')]);
        Self {
            views,
            size: match rng.u8(..3) {
                0 => Size::Parts(rng.usize(1..12)),
                1 => Size::Bytes(rng.usize(1..100)),
                _ => Size::Bytes(rng.usize(100..3000)),
            },
            delimiter,
            header_lines: delimiter.map_or(0, |_| header_lines),
            quote: delimiter.and(quote.unwrap()),
            cache_size: rng.choice(["0", "1", "20K", "64M"]).unwrap(),
            threads: rng.usize(1..4),
        }
    }

    pub fn shows(&self, view: &str) -> bool {
        self.views.contains(&view)
    }

    pub fn arguments(&self) -> Vec<String> {
        let delimiter = self.delimiter.map(|byte| format!("{byte:#04x}"));
        let mut arguments = vec![
            format!("--views={}", self.views.join(",")),
            match self.size {
                Size::Bytes(bytes) => format!("--split-size={bytes}"),
                Size::Parts(parts) => format!("--parts={parts}"),
            },
            format!(
                "--record-delimiter={}",
                delimiter.as_deref().unwrap_or("none")
            ),
            format!("--header-lines={}", self.header_lines),
            format!("--cache-size={}", self.cache_size),
            format!("--threads={}", self.threads),
        ];
        arguments.extend(self.quote.map(|byte| format!("--quote={}", byte as char)));
        arguments
    }
}

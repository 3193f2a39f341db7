//! What the split options say.

use std::path::Path;

use globset::GlobMatcher;
use lzofs_format::cuts::SplitSize;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitRules {
    pub size: SplitSize,
    /// `None` cuts at blocks.
    pub delimiter: Option<u8>,
    pub header_lines: u64,
    pub quote: Option<u8>,
    /// `None` stands for any of comma, semicolon, tab and bar.
    pub field_separator: Option<u8>,
    pub escape: Option<u8>,
}

impl SplitRules {
    /// Hadoop's: plain lines.
    pub const fn lines(size: SplitSize) -> Self {
        Self {
            size,
            delimiter: Some(b'\n'),
            header_lines: 0,
            quote: None,
            field_separator: None,
            escape: None,
        }
    }

    /// Whether a delimiter's meaning depends on all that comes before it.
    pub fn needs_context(&self) -> bool {
        self.quote.is_some() || self.escape.is_some()
    }

    /// Fails with the options that contradict each other.
    pub fn checked(mut self) -> Result<Self, String> {
        // Spark's way of saying that quotes are doubled, as they are without an escape.
        self.escape = self.escape.filter(|_| self.escape != self.quote);
        if self.delimiter.is_none() && (self.header_lines > 0 || self.needs_context()) {
            let options = match self.escape {
                Some(_) => "--header-lines, --quote and --escape",
                None => "--header-lines and --quote",
            };
            return Err(format!(
                "{options} need records, which --record-delimiter none turns off"
            ));
        }
        let bytes = [
            ("--quote", self.quote),
            ("--escape", self.escape),
            ("--field-separator", self.field_separator),
            ("--record-delimiter", self.delimiter),
        ];
        for (at, (first, byte)) in bytes.iter().enumerate() {
            if let Some((second, _)) = bytes[at + 1..]
                .iter()
                .find(|other| byte.is_some() && other.1 == *byte)
            {
                return Err(format!("{first} and {second} name the same byte"));
            }
        }
        Ok(self)
    }
}

/// Rules, with the CSV ones limited to some files.
#[derive(Clone, Debug)]
pub struct SplitPolicy {
    pub rules: SplitRules,
    pub csv_glob: Option<GlobMatcher>,
}

impl SplitPolicy {
    /// The glob may match any tail of `path`, down to the name alone, with or without `.lzo`.
    pub fn rules_for(&self, path: &Path) -> SplitRules {
        let matches = |glob: &GlobMatcher| {
            tails(path).any(|tail| glob.is_match(tail) || glob.is_match(tail.with_extension("")))
        };
        match self.csv_glob.as_ref().is_none_or(matches) {
            true => self.rules,
            false => SplitRules {
                delimiter: self.rules.delimiter,
                ..SplitRules::lines(self.rules.size)
            },
        }
    }
}

/// What a glob is held against: a path, and each of its tails.
pub fn tails(path: &Path) -> impl Iterator<Item = &Path> {
    let heads = path.ancestors();
    heads
        .filter_map(|head| path.strip_prefix(head).ok())
        .chain([path])
}

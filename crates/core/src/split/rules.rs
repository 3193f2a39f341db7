//! What the split options say.

use std::path::Path;

use globset::GlobMatcher;
use lzofs_format::cuts::SplitSize;

pub(super) const QUOTE: u8 = b'"';
const USUAL_SEPARATORS: &[u8] = b",;\t|";

/// What keeps a delimiter inside a quoted field from ending a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quote {
    /// Nothing, as in Hadoop.
    Ignored,
    /// A look at the double quotes near each cut. [`SplitRules::for_name`] limits it to CSV files.
    #[default]
    NearCuts,
    /// A pass over the file that follows this character.
    Followed(u8),
}

impl Quote {
    pub fn followed(self) -> Option<u8> {
        match self {
            Self::Followed(quote) => Some(quote),
            Self::Ignored | Self::NearCuts => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SplitRules {
    pub size: SplitSize,
    /// `None` cuts at blocks.
    pub delimiter: Option<u8>,
    pub header_lines: u64,
    pub quote: Quote,
    /// `None` stands for any of comma, semicolon, tab and bar.
    pub field_separator: Option<u8>,
    pub escape: Option<u8>,
    /// As Spark writes CSV: outside a quoted field, the escape is plain text.
    pub escapes_only_in_quotes: bool,
}

/// The value of `--escape`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Escape {
    pub byte: Option<u8>,
    pub is_only_in_quotes: bool,
}

impl SplitRules {
    /// Hadoop's: plain lines.
    pub const fn lines(size: SplitSize) -> Self {
        Self {
            size,
            delimiter: Some(b'\n'),
            header_lines: 0,
            quote: Quote::Ignored,
            field_separator: None,
            escape: None,
            escapes_only_in_quotes: false,
        }
    }

    /// Whether a delimiter's meaning depends on all that comes before it.
    pub fn needs_context(&self) -> bool {
        self.quote.followed().is_some() || self.escape.is_some()
    }

    /// Quotes mean something by default only where the plain name ends in `.csv` or `.tsv`.
    pub fn for_name(mut self, path: &Path) -> Self {
        let is_csv = [path, &path.with_extension("")].iter().any(|name| {
            let ending = name.extension().unwrap_or_default();
            ending.eq_ignore_ascii_case("csv") || ending.eq_ignore_ascii_case("tsv")
        });
        let has_quotes = is_csv && self.delimiter.is_some() && !self.names(QUOTE);
        if self.quote == Quote::NearCuts && !has_quotes {
            self.quote = Quote::Ignored;
        }
        self
    }

    /// Whether an option gives `byte` a meaning.
    pub(super) fn names(&self, byte: u8) -> bool {
        [
            self.delimiter,
            self.quote.followed(),
            self.field_separator,
            self.escape,
        ]
        .contains(&Some(byte))
    }

    pub(super) fn separates_fields(&self, byte: u8) -> bool {
        match self.field_separator {
            Some(separator) => byte == separator,
            None => USUAL_SEPARATORS.contains(&byte),
        }
    }

    /// Fails with the options that contradict each other.
    pub fn checked(mut self) -> Result<Self, String> {
        if self.escapes_only_in_quotes && self.quote == Quote::NearCuts {
            self.quote = Quote::Followed(QUOTE);
        }
        // Spark's way of saying that quotes are doubled, as they are without an escape.
        self.escape = self.escape.filter(|_| self.escape != self.quote.followed());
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
            ("--quote", self.quote.followed()),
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

/// What a glob is held against: a path, and each of its tails.
pub fn tails(path: &Path) -> impl Iterator<Item = &Path> {
    let heads = path.ancestors();
    heads
        .filter_map(|head| path.strip_prefix(head).ok())
        .chain([path])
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
        let rules = match self.csv_glob.as_ref().is_none_or(matches) {
            true => self.rules,
            false => SplitRules {
                delimiter: self.rules.delimiter,
                quote: Quote::default(),
                ..SplitRules::lines(self.rules.size)
            },
        };
        rules.for_name(path)
    }
}

//! A path or a URL, as a user gave it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{fmt, io};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scheme {
    S3,
    Hdfs,
    Google,
    Azure,
    Web,
}

const SCHEMES: [(&str, Scheme); 13] = [
    ("s3", Scheme::S3),
    ("s3a", Scheme::S3),
    ("s3n", Scheme::S3),
    ("hdfs", Scheme::Hdfs),
    ("viewfs", Scheme::Hdfs),
    ("gs", Scheme::Google),
    ("az", Scheme::Azure),
    ("abfss", Scheme::Azure),
    ("abfs", Scheme::Azure),
    ("wasbs", Scheme::Azure),
    ("wasb", Scheme::Azure),
    ("https", Scheme::Web),
    ("http", Scheme::Web),
];

impl Scheme {
    /// The first of its spellings.
    pub fn usual_name(self) -> &'static str {
        let known = SCHEMES.iter().find(|known| known.1 == self);
        known.map_or("", |known| known.0)
    }
}

#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub scheme: Scheme,
    /// As typed, so it may hold a secret.
    text: String,
}

impl Url {
    /// For requests, and for nothing else.
    pub fn with_secrets(&self) -> &str {
        &self.text
    }

    /// As typed, in lower case: one [`Scheme`] may have several.
    pub fn scheme_name(&self) -> &str {
        self.text.split_once("://").unwrap_or_default().0
    }

    /// The bucket or host, and the rest after its slash. Both are as typed.
    pub fn authority_and_key(&self) -> (&str, &str) {
        let rest = self.text.split_once("://").map_or("", |(_, rest)| rest);
        rest.split_once('/').unwrap_or((rest, ""))
    }
}

/// Leaves out a password, and a web URL's user and query string.
impl fmt::Display for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, mut rest) = self.text.split_once("://").unwrap_or_default();
        if self.scheme == Scheme::Web {
            rest = rest.split(['?', '#']).next().unwrap_or(rest);
        }
        let mut authority = rest.split('/').next().unwrap_or(rest);
        // No bucket has a colon, so this is a secret key, and those may hold slashes.
        if matches!(self.scheme, Scheme::S3 | Scheme::Google) && authority.contains(':') {
            authority = rest.find('@').map_or(authority, |at| &rest[..=at]);
        }
        // Azure's URLs have their container in the user's place.
        if let Some(at) = authority
            .rfind('@')
            .filter(|_| self.scheme != Scheme::Azure)
        {
            rest = &rest[at + 1..];
        }
        write!(formatter, "{scheme}://{rest}")
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    Path(PathBuf),
    Url(Url),
}

impl Location {
    /// What starts with `SCHEME://` is a URL, and anything else a path.
    pub fn parse(text: &OsStr) -> io::Result<Self> {
        let invalid = |message: String| io::Error::new(io::ErrorKind::InvalidInput, message);
        let bytes = text.as_bytes();
        let is_in_scheme = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        let (name, rest) = bytes.split_at(bytes.iter().take_while(is_in_scheme).count());
        let starts_as_scheme = name.first().is_some_and(u8::is_ascii_alphabetic);
        let Some(rest) = rest.strip_prefix(b"://").filter(|_| starts_as_scheme) else {
            return Ok(Self::Path(text.into()));
        };
        let name = String::from_utf8_lossy(name).to_ascii_lowercase();
        if name == "file" {
            let path = rest.strip_prefix(b"localhost").unwrap_or(rest);
            return match path.starts_with(b"/") {
                true => Ok(Self::Path(OsStr::from_bytes(path).into())),
                false => Err(invalid("a file URL is written file:///PATH".into())),
            };
        }
        let Some(&(_, scheme)) = SCHEMES.iter().find(|known| known.0 == name) else {
            let known = SCHEMES.map(|(name, _)| format!("{name}://")).join(", ");
            return Err(invalid(format!(
                "unknown URL scheme {name}://; those known are {known} and file://"
            )));
        };
        let rest = str::from_utf8(rest).map_err(|_| invalid("a URL must be UTF-8".into()))?;
        let text = format!("{name}://{rest}");
        Ok(Self::Url(Url { scheme, text }))
    }

    /// For messages and reports. Holds no secret.
    pub fn name(&self) -> PathBuf {
        match self {
            Self::Path(path) => path.clone(),
            Self::Url(url) => url.to_string().into(),
        }
    }

    /// The text that [`parse`](Self::parse) takes back.
    pub fn with_secrets(&self) -> &OsStr {
        match self {
            Self::Path(path) => path.as_os_str(),
            Self::Url(url) => url.with_secrets().as_ref(),
        }
    }

    /// Whether it is `-`, which stands for standard input or output.
    pub fn is_dash(&self) -> bool {
        self.as_path().is_some_and(|path| path == "-")
    }

    pub fn as_path(&self) -> Option<&Path> {
        match self {
            Self::Path(path) => Some(path),
            Self::Url(_) => None,
        }
    }

    /// The place at a relative path below this folder.
    pub fn join(&self, below: &Path) -> Self {
        let mut path = PathBuf::from(self.with_secrets());
        path.extend(below);
        self.with_text(&path)
    }

    /// The folder that holds it, unless it is a root, a bucket or a host.
    pub fn above(&self) -> Option<Self> {
        let is_root = matches!(self, Self::Url(url) if url.authority_and_key().1.is_empty());
        let above = Path::new(self.with_secrets()).parent();
        above.filter(|_| !is_root).map(|path| self.with_text(path))
    }

    fn with_text(&self, path: &Path) -> Self {
        match self {
            Self::Path(_) => Self::Path(path.to_owned()),
            Self::Url(url) => Self::Url(Url {
                scheme: url.scheme,
                text: path.to_string_lossy().into_owned(),
            }),
        }
    }

    /// The same place, whatever the working folder becomes.
    pub fn absolute(&self) -> io::Result<Self> {
        match self {
            Self::Path(path) => std::path::absolute(path).map(Self::Path),
            Self::Url(_) => Ok(self.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> String {
        let location = Location::parse(text.as_ref()).unwrap();
        location.name().display().to_string()
    }

    #[test]
    fn names_keep_keys_as_typed_and_drop_secrets() {
        for same in [
            "s3://b/a b%3A?#+é",
            "abfss://c@a.example/x",
            "./s3://b",
            "a:b",
        ] {
            assert_eq!(name(same), same);
        }
        assert_eq!(name("S3A://id:secret@b/k@2"), "s3a://b/k@2");
        assert_eq!(name("s3n://id:sec/ret@b/k"), "s3n://b/k");
        assert_eq!(name("https://u:p@host/a.lzo?sig=1#x"), "https://host/a.lzo");
        assert_eq!(name("file:///data/a b"), "/data/a b");
    }

    #[test]
    fn an_unknown_scheme_is_refused_with_the_known_ones() {
        let error = Location::parse("ftp://u:secret@host/a".as_ref()).unwrap_err();
        let message = error.to_string();
        assert!(message.contains("hdfs://") && !message.contains("secret"));
    }
}

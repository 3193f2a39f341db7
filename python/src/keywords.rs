//! The keywords, which `_options.py` has turned into switches, texts and lists of texts.

use std::ffi::OsString;
use std::fmt::Display;

use lzofs_core::client::Settings;
use lzofs_core::options;
use lzofs_core::split::{SplitPolicy, SplitRules};
use lzofs_format::cuts::SplitSize;
use lzofs_storage::{Location, RemoteOptions};
use lzofs_table::{Options, Selection, Views};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;

pub struct Keywords(pub Options);

pub struct Given<'py>(pub Bound<'py, PyDict>);

fn invalid(name: &str, text: &str, cause: impl Display) -> PyErr {
    PyValueError::new_err(format!("invalid value '{text}' for {name}: {cause}"))
}

impl<'py> Given<'py> {
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> PyResult<Option<T>> {
        let value = self.0.get_item(name)?;
        value
            .map(|value| value.extract().map_err(Into::into))
            .transpose()
    }

    pub fn parsed<T, E: Display>(
        &self,
        name: &str,
        parse: fn(&str) -> Result<T, E>,
    ) -> PyResult<Option<T>> {
        let text: Option<String> = self.get(name)?;
        text.map(|text| parse(&text).map_err(|cause| invalid(name, &text, cause)))
            .transpose()
    }

    fn refuse_both(&self, first: &str, second: &str) -> PyResult<()> {
        match self.0.contains(first)? && self.0.contains(second)? {
            true => Err(PyValueError::new_err(format!(
                "{first} cannot be used with {second}"
            ))),
            false => Ok(()),
        }
    }

    fn settings(&self) -> PyResult<Settings> {
        let threads = self.parsed("threads", options::count)?;
        let usual = threads.map_or_else(Settings::default, Settings::for_threads);
        let remote = RemoteOptions::default();
        let index_dir = self
            .get::<OsString>("index_dir")?
            .map(|dir| Location::parse(&dir))
            .transpose();
        let index_dir = index_dir.map_err(|error| PyValueError::new_err(error.to_string()))?;
        let cache_size = self.parsed("cache_size", options::size)?;
        Ok(Settings {
            cache_size: cache_size.map_or(usual.cache_size, |size| size as usize),
            index_dir: Settings::index_dir(index_dir.as_ref())?,
            index_dir_size: self
                .parsed("index_dir_size", options::size)?
                .unwrap_or(usual.index_dir_size),
            allow_truncated: self.0.contains("allow_truncated")?,
            allow_unterminated: self.0.contains("allow_unterminated")?,
            ignore_crc: self.0.contains("ignore_crc")?,
            remote: RemoteOptions {
                profile: self.get("profile")?,
                region: self.get("region")?,
                endpoint_url: self.get("endpoint_url")?,
                no_sign_request: self.0.contains("no_sign_request")?,
                connections: self
                    .parsed("connections", options::count)?
                    .unwrap_or(remote.connections),
                metadata_ttl: self
                    .parsed("metadata_ttl", humantime::parse_duration)?
                    .unwrap_or(remote.metadata_ttl),
            },
            connect: Some(lzofs_remote::connect),
            ..usual
        })
    }

    fn splits(&self) -> PyResult<SplitPolicy> {
        self.refuse_both("parts", "split_size")?;
        let bytes = self
            .parsed("split_size", options::positive_size)?
            .map(SplitSize::Bytes);
        let parts = self
            .parsed("parts", str::parse)?
            .map(SplitSize::AtMostParts);
        let lines = SplitRules::lines(parts.or(bytes).unwrap_or_default());
        let escape = self.parsed("escape", options::escape)?.unwrap_or_default();
        let rules = SplitRules {
            delimiter: self
                .parsed("record_delimiter", options::delimiter)?
                .map_or(lines.delimiter, |given| given.0),
            header_lines: self.parsed("header_lines", str::parse)?.unwrap_or(0),
            quote: self.parsed("quote", options::quote)?.unwrap_or_default(),
            field_separator: self.parsed("field_separator", options::character)?,
            escape: escape.byte,
            escapes_only_in_quotes: escape.is_only_in_quotes,
            ..lines
        };
        let as_keywords =
            |flags: String| PyValueError::new_err(flags.replace("--", "").replace('-', "_"));
        Ok(SplitPolicy {
            rules: rules.checked().map_err(as_keywords)?,
            csv_glob: self.parsed("csv_glob", options::glob)?,
        })
    }
}

impl<'py> FromPyObject<'_, 'py> for Keywords {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let given = Given(keywords.cast::<PyDict>()?.to_owned());
        given.refuse_both("table", "views")?;
        let globs = |name| {
            let texts: Vec<String> = given.get(name)?.unwrap_or_default();
            let glob =
                |text: &String| options::glob(text).map_err(|cause| invalid(name, text, cause));
            texts.iter().map(glob).collect::<PyResult<_>>()
        };
        Ok(Self(Options {
            settings: given.settings()?,
            splits: given.splits()?,
            must_scan: given.0.contains("scan")?,
            views: given.parsed("views", Views::parse)?,
            selection: Selection {
                excludes: globs("exclude")?,
                includes: globs("include")?,
            },
        }))
    }
}

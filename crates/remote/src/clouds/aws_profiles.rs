//! `~/.aws/config` and `~/.aws/credentials`, read as the AWS command line reads them.
//!
//! Its parser is Python's, which takes more than the parser of `aws-config` does: indented keys and
//! quoted names, for example. So the files are parsed here, and `aws-config` gets a tidy copy.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::io::ErrorKind;
use std::path::PathBuf;

use lzofs_format::error::Result;
use lzofs_storage::shown;

use crate::keys::{invalid, variable};

/// By key, in lower case. A nested key is written `s3.addressing_style`.
pub type Section = BTreeMap<String, String>;

pub struct Profiles {
    /// The name of the profile in use.
    pub chosen: String,
    /// By kind, such as `profile` or `services`, and name.
    sections: BTreeMap<(String, String), Section>,
}

impl Profiles {
    pub fn load(chosen: Option<&str>) -> Result<Self> {
        let chosen = (chosen.map(String::from))
            .or(variable("AWS_PROFILE"))
            .or(variable("AWS_DEFAULT_PROFILE"));
        let mut profiles = Self {
            chosen: chosen.unwrap_or("default".into()),
            sections: BTreeMap::new(),
        };
        for (title, section) in read("AWS_CONFIG_FILE", "config")? {
            match &words(&title)[..] {
                [name] if name == "default" => profiles.section("profile", name).extend(section),
                [kind, name] => profiles.section(kind, name).extend(section),
                _ => {}
            }
        }
        for (name, section) in read("AWS_SHARED_CREDENTIALS_FILE", "credentials")? {
            let profile = profiles.section("profile", &name);
            // Keys in this file come before a helper, and keys in the other file after it.
            let has_keys = section.contains_key("aws_access_key_id");
            profile.extend(section);
            profile.retain(|key, _| !has_keys || key != "credential_process");
        }
        match profiles.find("profile", &profiles.chosen) {
            None if profiles.chosen != "default" => Err(invalid(format!(
                "there is no AWS profile {:?}",
                profiles.chosen
            ))),
            _ => Ok(profiles),
        }
    }

    pub fn section(&mut self, kind: &str, name: &str) -> &mut Section {
        self.sections.entry((kind.into(), name.into())).or_default()
    }

    fn find(&self, kind: &str, name: &str) -> Option<&Section> {
        self.sections.get(&(kind.into(), name.into()))
    }

    /// Of the profile in use.
    pub fn get(&self, key: &str) -> Option<&str> {
        Some(self.find("profile", &self.chosen)?.get(key)?)
    }

    /// The variable, or else the key.
    pub fn setting(&self, name: &str, key: &str) -> Option<String> {
        variable(name).or(self.get(key).map(String::from))
    }

    /// Of the `[services]` section that the profile in use names.
    pub fn of_services(&self, key: &str) -> Result<Option<&str>> {
        let Some(name) = self.get("services") else {
            return Ok(None);
        };
        let missing = || invalid(format!("the AWS settings have no [services {name}]"));
        let section = self.find("services", name).ok_or_else(missing)?;
        Ok(section.get(key).map(String::as_str))
    }

    /// A config file for `aws-config`, in which profiles go by their [`tidy_name`].
    pub fn tidy_text(&self) -> String {
        let mut text = String::new();
        for ((kind, name), section) in &self.sections {
            let _ = match kind.as_str() {
                "profile" | "services" => writeln!(text, "[{kind} {}]", tidy_name(name)),
                "sso-session" => writeln!(text, "[{kind} {name}]"),
                _ => continue,
            };
            for (key, value) in section {
                let _ = match key.as_str() {
                    "source_profile" | "services" => writeln!(text, "{key} = {}", tidy_name(value)),
                    "credential_process" => writeln!(text, "{key} = {}", for_shell(value)),
                    key => match key.split_once('.') {
                        Some((outer, "endpoint_url")) => {
                            writeln!(text, "{outer} =\n  endpoint_url = {value}")
                        }
                        Some(_) => continue,
                        None => writeln!(text, "{key} = {value}"),
                    },
                };
            }
        }
        text
    }
}

/// `aws-config` ignores a profile with a space or the like in its name.
pub fn tidy_name(name: &str) -> String {
    let tidy = |byte: u8| match byte.is_ascii_alphanumeric() || b"_-.".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    name.bytes().map(tidy).collect()
}

/// The command line runs a helper's words as they are, while `aws-config` hands them to a shell,
/// and takes ` #` and ` ;` for comments. The helper must not eat the input of `lzofs compress`.
fn for_shell(command: &str) -> String {
    let quote = |c: char| match c {
        '\'' | '#' | ';' => format!("'\\{c}'"),
        c => c.into(),
    };
    let quoted = |word: &String| format!("'{}' ", String::from_iter(word.chars().map(quote)));
    format!(
        "{}</dev/null",
        String::from_iter(words(command).iter().map(quoted))
    )
}

/// Splits at spaces, heeding quotes and backslashes as a shell does.
fn words(text: &str) -> Vec<String> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        let is_escaped =
            |next: &char| quote.is_none() || quote == Some('"') && "\"\\".contains(*next);
        match (c, quote) {
            (c, None) if c.is_whitespace() => words.extend(word.take()),
            ('\'' | '"', None) => (quote, word) = (Some(c), word.or(Some(String::new()))),
            (c, Some(open)) if c == open => quote = None,
            ('\\', _) => {
                (word.get_or_insert_default()).push(chars.next_if(is_escaped).unwrap_or(c))
            }
            (c, _) => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// The sections of one file, by their titles.
fn read(name: &str, default: &str) -> Result<Vec<(String, Section)>> {
    let path = variable(name).unwrap_or(format!("~/.aws/{default}"));
    let path = match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => PathBuf::from(path),
    };
    let unusable = |why: String| invalid(format!("{}: {why}", shown(&path)));
    match std::fs::read(&path) {
        Ok(bytes) => parse(&String::from_utf8_lossy(&bytes)).map_err(|line| {
            unusable(format!(
                "line {line} is neither a [section] nor a setting in one"
            ))
        }),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(Vec::new())
        }
        Err(error) => Err(unusable(error.to_string())),
    }
}

/// Fails with the number of a line. The line itself may hold a secret.
fn parse(text: &str) -> std::result::Result<Vec<(String, Section)>, usize> {
    let mut sections: Vec<(String, Section)> = Vec::new();
    // The last key, how far it was indented, and whether it had no value.
    let mut outer: Option<(String, usize, bool)> = None;
    for (number, whole) in (1usize..).zip(text.trim_start_matches('\u{feff}').lines()) {
        let (line, indent) = (whole.trim(), whole.len() - whole.trim_start().len());
        if line.is_empty() || line.starts_with(['#', ';']) {
            continue;
        }
        let above = outer.as_ref().filter(|(_, depth, _)| indent > *depth);
        if let Some((title, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            sections.push((title.trim().into(), Section::new()));
            outer = None;
            continue;
        }
        let section = &mut sections.last_mut().ok_or(number)?.1;
        if let Some((key, _, false)) = above {
            (section.entry(key.clone()).or_default()).extend([" ", line]);
            continue;
        }
        let (key, value) = line.split_once(['=', ':']).ok_or(number)?;
        let (mut key, value) = (key.trim().to_lowercase(), value.trim());
        match above {
            Some((nest, ..)) => key = format!("{nest}.{key}"),
            None => outer = Some((key.clone(), indent, value.is_empty())),
        }
        if !value.is_empty() {
            section.insert(key, value.into());
        }
    }
    Ok(sections)
}

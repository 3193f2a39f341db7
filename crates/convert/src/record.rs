//! The record of a conversion: a JSON file for each output folder. Users keep these, so every later
//! release must read them. `docs/architecture.md` has the format.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use lzofs_format::error::{Error, Result};
use lzofs_storage::Folder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

const VERSION: u64 = 1;
const MAX_LEN: u64 = 1 << 30;

/// A name as JSON has it: text, or its bytes if it is not UTF-8.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "Spelled", into = "Spelled")]
pub struct Name(pub PathBuf);

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Spelled {
    Text(String),
    Bytes(Vec<u8>),
}

impl From<Spelled> for Name {
    fn from(spelled: Spelled) -> Self {
        Self(match spelled {
            Spelled::Text(text) => text.into(),
            Spelled::Bytes(bytes) => OsString::from_vec(bytes).into(),
        })
    }
}

impl From<Name> for Spelled {
    fn from(name: Name) -> Self {
        let text = name.0.into_os_string().into_string();
        text.map_or_else(|bytes| Self::Bytes(bytes.into_vec()), Self::Text)
    }
}

/// What all the folders of one destination have in common.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub source: Name,
    pub options: BTreeMap<String, String>,
    /// The names and types that the Parquet files of text store.
    pub columns: Vec<(String, String)>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Record {
    version: u64,
    pub folder: Name,
    #[serde(flatten)]
    pub settings: Settings,
    pub outputs: Vec<Entry>,
}

/// How an output is made from its source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Method {
    Text,
    Repack,
    Copy,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub name: Name,
    pub source: Name,
    pub method: Method,
    /// Set before the output is begun. A run that is killed leaves it set, and the next then knows
    /// a file of this name for its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_claimed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished: Option<Finished>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Finished {
    pub source_version: String,
    #[serde(flatten)]
    pub amount: Amount,
    pub size: u64,
    pub sha256: String,
}

/// What an output holds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Amount {
    Rows(u64),
    /// Of text that was compressed anew, or of a file that was copied.
    Bytes(u64),
}

/// Its start is for people, and its hash tells folders apart.
pub fn file_name(folder: &Path) -> OsString {
    let bytes = folder.as_os_str().as_bytes();
    let readable = bytes.iter().take(100).map(|&byte| match byte {
        b'=' | b'-' => char::from(byte),
        _ if byte.is_ascii_alphanumeric() => char::from(byte),
        _ => '_',
    });
    let hash = hex::encode(&Sha256::digest(bytes)[..8]);
    format!("folder-{}-{hash}.json", String::from_iter(readable)).into()
}

pub fn is_file_name(name: &OsStr) -> bool {
    name.as_bytes().starts_with(b"folder-") && name.as_bytes().ends_with(b".json")
}

impl Record {
    pub fn new(folder: &Path) -> Self {
        Self {
            version: VERSION,
            folder: Name(folder.into()),
            ..Self::default()
        }
    }

    pub fn read(records: &dyn Folder, name: &OsStr) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let bytes = match records.open(name)?.bytes_at(0, MAX_LEN) {
            // Another run has just written it.
            Err(Error::Changed) => {
                records.forget_names()?;
                records.open(name)?.bytes_at(0, MAX_LEN)?
            }
            bytes => bytes?,
        };
        let invalid = |cause| Error::failed(format_args!("it is no sound record: {cause}"));
        let Versioned { version } = serde_json::from_slice(&bytes).map_err(invalid)?;
        if version != VERSION {
            let cause = format!("a later lzofs wrote it, in version {version} of the format");
            return Err(Error::failed(cause));
        }
        let record: Self = serde_json::from_slice(&bytes).map_err(invalid)?;
        let is_plain = |entry: &Entry| entry.name.0.file_name() == Some(entry.name.0.as_ref());
        match file_name(&record.folder.0) == name && record.outputs.iter().all(is_plain) {
            true => Ok(record),
            false => Err(Error::failed("it is not the record that its name says")),
        }
    }

    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        serde_json::to_vec_pretty(self).map_err(Error::failed)
    }
}

pub fn write_whole(folder: &dyn Folder, name: &OsStr, bytes: &[u8]) -> Result<()> {
    let mut upload = folder.put(name, None)?;
    upload.write_all(bytes)?;
    upload.finish(true)
}

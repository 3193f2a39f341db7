//! Opening a listed file later, or in another process, without asking the storage about it again.
//!
//! A ticket is up to three lines: the version that was listed, the storage's receipt for the file, and
//! that for its `.crc`, which is empty if there is none. It holds no secret.

use std::ffi::OsStr;

use lzofs_format::error::{Error, Result};
use lzofs_storage::{Folder, Location, Status};

use lzofs_core::client::{Client, Source};
use lzofs_core::{compression, crc};

/// For the version of a file that has this `status`.
pub fn issue(folder: &dyn Folder, name: &OsStr, status: Status) -> Result<String> {
    let mut lines = vec![status.version.portable_tag(folder.profile())];
    if let Some(receipt) = folder.receipt(name)? {
        lines.push(receipt);
        lines.extend(match crc::find(folder, name)? {
            Some(_) => folder.receipt(&crc::name_for(name))?,
            None => Some(String::new()),
        });
    }
    Ok(lines.join("\n"))
}

/// Opens the file [as a table holds it](Client::recognize), or fails with `Changed`.
pub fn redeem(
    client: &Client,
    location: &Location,
    ticket: &str,
    is_read_from_start: bool,
) -> Result<Source> {
    let source = reopen(client, location, ticket)?;
    (client.recognize(source, is_read_from_start)?).map_err(compression::refusal)
}

/// The same, whatever the file holds.
pub fn reopen(client: &Client, location: &Location, ticket: &str) -> Result<Source> {
    let (folder, name) = location.to_read(&client.remotes())?;
    let mut lines = ticket.split('\n');
    let version = lines.next().unwrap_or_default();
    for (name, receipt) in [name.clone(), crc::name_for(&name)].iter().zip(lines) {
        // A name that cannot be a key is asked about when it is needed, and is then absent.
        let _ = folder.assume(name, Some(receipt).filter(|line| !line.is_empty()));
    }
    let source = client.open(&folder, &name)?;
    match source.known.status.version.portable_tag(folder.profile()) == version {
        true => Ok(source),
        false => Err(Error::Changed),
    }
}

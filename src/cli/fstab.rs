//! Options in fstab form, turned into the flags that they stand for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::Args;

use super::failure::Failure;

/// What mount(8) and mount.fuse3 pass along. None changes a mount that is always read-only,
/// `nosuid` and `nodev`, and that keeps no access times.
const GENERIC: &str = "defaults ro rw dev nodev suid nosuid auto noauto user users nouser \
    owner group nofail _netdev atime noatime diratime nodiratime relatime norelatime strictatime \
    nostrictatime lazytime nolazytime sync async dirsync mand nomand silent loud iversion \
    noiversion default_permissions comment";

pub fn to_flags(lists: &[OsString]) -> Result<Vec<OsString>, Failure> {
    let mount = super::mount::Args::augment_args(clap::Command::new("mount"));
    let options = lists
        .iter()
        .flat_map(|list| list.as_bytes().split(|&byte| byte == b','));
    let mut flags = Vec::new();
    for option in options.filter(|option| !option.is_empty()) {
        let name_len = option.iter().position(|&byte| byte == b'=');
        let (name, value) = option.split_at(name_len.unwrap_or(option.len()));
        let name = String::from_utf8_lossy(name);
        let long = name.replace('_', "-");
        if name == "exec" {
            flags.retain(|flag| flag != "--noexec");
        } else if mount
            .get_arguments()
            .any(|arg| arg.get_long() == Some(&long))
        {
            flags.push(OsString::from_iter([
                "--".as_ref(),
                long.as_ref(),
                OsStr::from_bytes(value),
            ]));
        } else if !GENERIC.split(' ').any(|generic| generic == name)
            && !name.to_ascii_lowercase().starts_with("x-")
        {
            let hint = match &*name {
                "lzo" | "index" | "plain" | "splits" => {
                    "; join lists with +, as in views=lzo+index"
                }
                _ => "; `lzofs mount --help` lists them",
            };
            return Err(Failure::usage(format!(
                "unknown mount option {name:?}{hint}"
            )));
        }
    }
    Ok(flags)
}

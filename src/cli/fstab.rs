//! Options in fstab form, turned into the flags that they stand for.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::Args;
use lzofs_fuse::mount::KernelOptions;
use lzofs_storage::shown;

use super::failure::Failure;

/// What mount(8) and mount.fuse3 pass along. None changes a mount that is always read-only,
/// `nosuid` and `nodev`, and that keeps no access times.
const GENERIC: &str = "defaults ro rw dev nodev suid nosuid auto noauto user users nouser \
    nousers owner noowner group nogroup nofail _netdev atime noatime diratime nodiratime relatime \
    norelatime strictatime nostrictatime lazytime nolazytime sync async dirsync mand nomand \
    silent loud iversion noiversion default_permissions comment helper uhelper seclabel";
const SELINUX_LABELS: [&str; 4] = ["context", "fscontext", "defcontext", "rootcontext"];

// The hidden ones are generic mount options, which reach here through -o.
#[derive(Args)]
pub struct KernelFlags {
    /// Bypass the page cache: faster for one pass in large reads, much slower for small reads
    #[arg(long)]
    direct_io: bool,

    #[arg(long, hide = true)]
    noexec: bool,

    #[arg(long, hide = true)]
    nosymfollow: bool,

    #[arg(long, hide = true)]
    selinux_label: Vec<String>,
}

impl From<KernelFlags> for KernelOptions {
    fn from(flags: KernelFlags) -> Self {
        Self {
            direct_io: flags.direct_io,
            no_exec: flags.noexec,
            no_symlinks: flags.nosymfollow,
            labels: flags.selinux_label,
        }
    }
}

/// `mount` is the command whose flags they are.
pub fn to_flags(lists: &[OsString], mount: &clap::Command) -> Result<Vec<OsString>, Failure> {
    let is_flag = |long: &str| mount.get_arguments().any(|a| a.get_long() == Some(long));
    let mut flags: Vec<OsString> = Vec::new();
    for list in lists {
        let mut rest = list.as_bytes();
        while !rest.is_empty() {
            let (name, value) = take_option(&mut rest)?;
            let long = name.replace('_', "-");
            if name == "exec" || name == "symfollow" {
                flags.retain(|flag| *flag != *format!("--no{name}"));
            } else if SELINUX_LABELS.contains(&&*name) {
                let label = value.unwrap_or_default().display();
                flags.push(format!("--selinux-label={name}=\"{label}\"").into());
            } else if is_flag(&long) {
                let mut flag = OsString::from(format!("--{long}"));
                flag.extend(value.into_iter().flat_map(|value| ["=".as_ref(), value]));
                flags.push(flag);
            } else if !changes_nothing(&name) {
                return Err(unknown(&name));
            }
        }
    }
    Ok(flags)
}

/// Takes one `name` or `name=value` off a list. A value in quotes may hold commas.
fn take_option<'a>(list: &mut &'a [u8]) -> Result<(String, Option<&'a OsStr>), Failure> {
    let mut take_until = |ends: &[u8]| {
        let len = list.iter().position(|byte| ends.contains(byte));
        list.split_off(..len.unwrap_or(list.len()))
    };
    let name = String::from_utf8_lossy(take_until(b"=,").unwrap_or_default()).into_owned();
    if list.split_off_first() != Some(&b'=') {
        return Ok((name, None));
    }
    let bare = list.split(|&byte| byte == b',').next().unwrap_or_default();
    let (value, len) = match in_quotes(list) {
        Some(value) => (value, value.len() + 2),
        // A quote by itself is the character, as in `quote="`.
        None if matches!(bare, [b'"' | b'\'', _, ..]) && !changes_nothing(&name) => {
            let name = shown(&name);
            let message = format!("the value of the mount option {name} has no closing quote");
            return Err(Failure::usage(message));
        }
        None => (bare, bare.len()),
    };
    *list = list.get(len + 1..).unwrap_or_default();
    Ok((name, Some(OsStr::from_bytes(value))))
}

/// What lies between a leading quote and the next, if the option ends there.
fn in_quotes(text: &[u8]) -> Option<&[u8]> {
    let [quote @ (b'"' | b'\''), rest @ ..] = text else {
        return None;
    };
    let (value, after) = rest.split_at(rest.iter().position(|byte| byte == quote)?);
    matches!(after, [_] | [_, b',', ..]).then_some(value)
}

fn changes_nothing(name: &str) -> bool {
    name.is_empty()
        || GENERIC.split(' ').any(|generic| generic == name)
        || name.to_ascii_lowercase().starts_with("x-")
}

fn unknown(name: &str) -> Failure {
    let hint = match name {
        "lzo" | "index" | "plain" | "splits" => "join lists with +, as in views=lzo+index",
        "remount" => "to change options, unmount and mount again",
        _ => "`lzofs mount --help` lists them",
    };
    Failure::usage(format!("unknown mount option {name:?}; {hint}"))
}

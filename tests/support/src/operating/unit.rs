//! The files under `systemd/`, read as systemd reads them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{binary, limited};

pub type Variables = HashMap<String, String>;

pub fn shipped(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../../systemd")
        .join(name)
}

/// The `NAME=value` lines of a unit or of an environment file.
#[track_caller]
pub fn settings(path: impl AsRef<Path>) -> Variables {
    let text = std::fs::read_to_string(path).unwrap();
    let lines = text.lines().filter(|line| !line.starts_with('#'));
    let pairs = lines.filter_map(|line| line.split_once('='));
    pairs.map(|(n, v)| (n.to_owned(), v.to_owned())).collect()
}

/// An `Exec` line with the built binary in it. `${NAME}` is one argument, `$NAME` one per word.
pub fn command(line: &str, variables: &Variables) -> Command {
    let mut words = line.split(' ');
    let program = words.next().unwrap().trim_start_matches('-');
    assert_eq!(program, "/usr/bin/lzofs");
    let mut command = limited(binary());
    for word in words {
        match word.strip_prefix('$') {
            Some(name) if name.starts_with('{') => {
                command.arg(&variables[name.trim_matches(['{', '}'])])
            }
            Some(name) => {
                let value = variables.get(name).map_or("", String::as_str);
                command.args(value.split_whitespace())
            }
            None => command.arg(word),
        };
    }
    command.envs(variables).current_dir("/");
    command
}

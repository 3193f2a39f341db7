use std::io;
use std::path::{Path, PathBuf};

use clap::Command;
use clap_complete::Shell;

use super::failure::Failure;

/// Write the man pages and shell completions, for packaging
#[derive(clap::Args)]
pub struct Args {
    /// Gets the folders man/ and completions/
    folder: PathBuf,
}

pub fn run(args: &Args, all: &Command) -> Result<(), Failure> {
    write_all(&args.folder, all).map_err(Failure::about(&args.folder))
}

fn write_all(folder: &Path, all: &Command) -> io::Result<()> {
    let (man, completions) = (folder.join("man"), folder.join("completions"));
    std::fs::create_dir_all(&man)?;
    std::fs::create_dir_all(&completions)?;
    clap_mangen::generate_to(all.clone(), man)?;
    for shell in [Shell::Bash, Shell::Fish, Shell::Zsh] {
        clap_complete::generate_to(
            shell,
            &mut without_hidden_commands(all),
            "lzofs",
            &completions,
        )?;
    }
    Ok(())
}

/// clap_complete offers hidden commands too.
fn without_hidden_commands(all: &Command) -> Command {
    let visible = all.get_subcommands().filter(|sub| !sub.is_hide_set());
    Command::new("lzofs")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommands(visible.cloned())
}

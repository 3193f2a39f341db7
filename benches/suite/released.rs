//! Against an earlier commit, on the same machine.

use std::path::Path;
use std::time::Duration;

use support::mount::{Mount, folder};
use support::{binary, succeed};

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{Medians, alternate, command, evict, print_header, print_row, time_commands};
use crate::reading::{random_read, source_of};

const ROUNDS: usize = 11;

/// `LZOFS_RELEASED` names a program, or a commit that is built once from the repository's history.
fn released_binary(datasets: &Datasets) -> Result<String, Box<dyn std::error::Error>> {
    let given = std::env::var("LZOFS_RELEASED").unwrap_or_default();
    if Path::new(&given).is_file() {
        return Ok(std::path::absolute(given)?.to_string_lossy().into());
    }
    let resolve = ["git", "rev-parse", "--verify", "--end-of-options"];
    let commit = succeed(&mut command(&resolve, given.as_ref()));
    let commit = str::from_utf8(&commit)?.trim();
    let target = datasets.folder.join(commit);
    let built = target.join("release/lzofs");
    if !built.exists() {
        // Inside the checkout it would get today's workspace and compiler flags.
        let sources = folder();
        let script = "git archive \"$0\" | tar -x -C \"$1\" && cd \"$1\" && \
                      cargo build --locked --release --target-dir \"$2\"";
        succeed(command(&["sh", "-c", script, commit], sources.path()).arg(&target));
    }
    Ok(built.to_str().ok_or("the path is not UTF-8")?.to_owned())
}

/// `work` gets each program in turn.
fn compare(released: &str, rounds: usize, work: impl Fn(&str) -> Duration) -> Medians {
    alternate(rounds, || work(binary()), || work(released))
}

fn mount_with(program: &str, source: &Path) -> Mount {
    let in_place_of_ours = ["sh", "-c", "shift; exec \"$0\" \"$@\"", program];
    Mount::start(source, &["--index-dir=none"], &in_place_of_ours, 600)
}

/// Reading, writing and indexing local files.
pub fn run(datasets: &Datasets) -> Outcome {
    let (released, csv) = (&released_binary(datasets)?, &datasets.csv);
    let row = |name: &str, rounds, work: &dyn Fn(&str) -> Duration| {
        print_row(name, compare(released, rounds, work), None, None);
    };
    print_header();
    for (reader, dataset, earlier_reads) in [
        (&["cat"][..], csv, 0),
        (&["cat"], &datasets.web_log, 0),
        (&["wc", "-l"], csv, 0),
        (&["cat"], csv, 1),
    ] {
        let (source, which) = (source_of(&dataset.lzo), ["First", "Second"][earlier_reads]);
        let name = format!("{which} `{}`: {}", reader.join(" "), dataset.name);
        row(&name, ROUNDS, &|program| {
            let mount = mount_with(program, source.path());
            let read = || time_commands([command(reader, &mount.path("data"))]);
            (0..earlier_reads).for_each(|_| _ = read());
            read()
        });
    }
    let source = source_of(&csv.lzo);
    row("An uncached random read of 4 KiB", ROUNDS, &|program| {
        random_read(&mount_with(program, source.path()))
    });
    row("`lzofs cat`", ROUNDS, &|program| {
        time_commands([command(&[program, "cat"], &csv.lzo)])
    });
    row("`lzofs compress`", ROUNDS, &|program| {
        time_commands([command(&[program, "compress", "-o", "-"], &csv.plain)])
    });
    let big = datasets.repeated_csv(49)?;
    let scan = |program: &str| {
        let (empty_store, mut info) = (folder(), command(&[program, "info"], &big));
        info.env("XDG_CACHE_HOME", empty_store.path());
        time_commands([info])
    };
    row("Indexing 7.5 GB, cold", 7, &|program| {
        evict(&big);
        scan(program)
    });
    row("Indexing 7.5 GB in the page cache", ROUNDS, &scan);
    Ok(())
}

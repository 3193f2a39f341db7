//! First listings of many small files, against the same tree on plain disk.

use std::path::Path;

use support::mount::Mount;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, peak_mib, print_header, print_row, time_commands};

const MEMORY_TARGET_MIB: f64 = 160.0;

pub fn run(datasets: &Datasets) -> Outcome {
    print_header();
    let mut peak = 0.0;
    for (program, options, (folders, files), rounds) in [
        ("find", "-size +0", (1, 10_000), 1),
        ("find", "-maxdepth 1 -size +0", (1, 100_000), 1),
        ("find", "-maxdepth 2 -size +0", (100, 100_000), 1),
        ("ls", "", (1, 100_000), 7),
        ("ls", "-l", (1, 100_000), 1),
    ] {
        let tree = datasets.tree(folders, files)?;
        let script = format!("{program} \"$0\" {options}");
        let list = |root: &Path| time_commands([command(&["sh", "-c", &script], root)]);
        // Neither side should pay for bringing the files into memory.
        time_commands([command(&["grep", "-rc", "x"], &tree)]);
        let through_a_mount = || {
            let mount = Mount::start(&tree, &["--index-dir=none"], &[], 600);
            let took = list(mount.root());
            peak = peak_mib(mount.stat("pid")).unwrap();
            took
        };
        let medians = alternate(rounds, through_a_mount, || list(&tree));
        let work = format!("{program} {options}");
        let work = format!(
            "First `{}`: {folders} x {} files",
            work.trim(),
            files / folders
        );
        print_row(&work, medians, None, None);
    }
    let verdict = if peak <= MEMORY_TARGET_MIB {
        "met"
    } else {
        "missed"
    };
    println!(
        "| Peak memory of that `ls -l` | {peak:.0} MiB | | | {MEMORY_TARGET_MIB} MiB | {verdict} |"
    );
    Ok(())
}

//! What Hadoop's container, its `.crc` files and `--table` cost.

use std::fs;
use std::path::Path;

use crate::Outcome;
use crate::commands::peak;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, peak_mib, print_header, print_row, time_commands};
use support::binary;
use support::data::{Assembled, CHUNK, crc, deflate};
use support::mount::Mount;

const ROUNDS: usize = 11;
const SMALL_FILES: usize = 10_000;

pub fn run(datasets: &Datasets) -> Outcome {
    let folder = tempfile::tempdir_in(&datasets.folder)?;
    let (path, csv) = (
        |name: &str| folder.path().join(name),
        fs::read(&datasets.csv.plain)?,
    );
    let lzop = Assembled::new(csv.chunks(CHUNK), false).bytes;
    fs::write(
        path("groups.lzo_deflate"),
        deflate(csv.chunks(CHUNK), CHUNK).bytes,
    )?;
    fs::write(path("bare.lzo"), &lzop)?;
    fs::write(path("checked.lzo"), &lzop)?;
    fs::write(path(".checked.lzo.crc"), crc(&lzop))?;

    print_header();
    let cat = |name| time_commands([command(&[binary(), "cat", "--index-dir=none"], &path(name))]);
    let mounted = |name: &str| {
        let mount = Mount::new(&folder, &["--index-dir=none"]);
        time_commands([command(&["cat"], &mount.path(name).with_extension(""))])
    };
    for (work, name, target) in [
        (
            "`.lzo_deflate` against `.lzo`",
            "groups.lzo_deflate",
            1.0 / 1.1,
        ),
        ("With a `.crc` against without", "checked.lzo", 1.0 / 1.15),
    ] {
        let target = (target * 100.0_f64).round() / 100.0;
        let medians = alternate(ROUNDS, || cat(name), || cat("bare.lzo"));
        print_row(&format!("{work}: `lzofs cat`"), medians, None, target);
        let medians = alternate(ROUNDS, || mounted(name), || mounted("bare.lzo"));
        print_row(&format!("{work}: a mount"), medians, None, target);
    }
    for len in [200, 20_000] {
        find(
            &path(&format!("of-{len}")),
            &Assembled::new([&csv[..len]], false).bytes,
        )?;
    }

    let one_group = path("one-group.lzo_deflate");
    fs::write(&one_group, deflate([&csv.repeat(3)[..]], CHUNK).bytes)?;
    println!("\n| One group of 1.08 GB | Peak memory |\n|---|---|");
    for words in [
        &["cat"][..],
        &["cat", "--offset=900M", "--length=1M"],
        &["splits", "--parts=16"],
    ] {
        let run = command(
            &[&[binary()], words, &["--index-dir=none"]].concat(),
            &one_group,
        );
        println!(
            "| `lzofs {}` | {:.1} MiB |",
            words.join(" "),
            peak(run, &[], 0)
        );
    }
    let mount = Mount::new(&one_group, &["--index-dir=none", "--parts=16"]);
    let parts = mount.part_paths("one-group.lzo_deflate");
    time_commands(parts.iter().map(|part| command(&["cat"], part)));
    let peak = peak_mib(mount.stat("pid")).ok_or("the daemon is gone")?;
    println!("| A mount's 16 parts at once | {peak:.1} MiB |");
    Ok(())
}

/// A table must open a file that is small enough to be an empty one.
fn find(folder: &Path, file: &[u8]) -> Outcome {
    fs::create_dir(folder)?;
    for number in 0..SMALL_FILES {
        fs::write(folder.join(format!("part-{number:05}.lzo")), file)?;
    }
    let find = |option| {
        let mount = Mount::new(folder, &["--index-dir=none", option]);
        time_commands([command(&["find"], mount.root())])
    };
    let work = format!(
        "`find` over 10,000 files of {} bytes, `--table` against `--views plain`",
        file.len()
    );
    print_row(
        &work,
        alternate(ROUNDS, || find("--table"), || find("--views=plain")),
        None,
        0.5,
    );
    Ok(())
}

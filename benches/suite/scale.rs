//! Whether ten times the job costs no more than ten times as much.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, evict, peak_mib, time, time_commands};
use crate::reading::fresh_mount;
use support::mount::{Mount, Unmounter, folder};
use support::{binary, succeed};

const ROUNDS: usize = 3;

pub fn run(datasets: &Datasets) -> Outcome {
    let trees = [datasets.tree(1, 10_000)?, datasets.tree(1, 100_000)?];
    println!("| Work | 10,000 files | 100,000 files | Growth |\n|---|---|---|---|");
    compare("Mounting", &trees, time_to_mount);
    let mut peaks = [0.0; 2];
    for ls in [&["ls"][..], &["ls", "--color=always"], &["ls", "-l"]] {
        let work = format!("First `{}`", ls.join(" "));
        compare(&work, &trees, |tree| {
            let mount = Mount::new(tree, &["--index-dir=none"]);
            let took = time_commands([command(ls, mount.root())]);
            peaks[usize::from(tree == trees[1])] = peak_mib(mount.stat("pid")).unwrap();
            took
        });
    }
    let [small, large] = peaks;
    println!(
        "| Peak memory of `ls -l` | {small:.0} MiB | {large:.0} MiB | {:.1}x |",
        large / small
    );

    let files = [datasets.repeated_csv(5)?, datasets.repeated_csv(49)?];
    println!("\n| Work | 0.77 GB | 7.5 GB | Growth |\n|---|---|---|---|");
    let store = folder();
    let store_option = format!("--index-dir={}", store.path().display());
    compare("First byte, cold", &files, |file| {
        first_byte(file, &fresh_mount(file, &[]).0)
    });
    compare("First byte, cold, with a stored table", &files, |file| {
        let (mount, source) = fresh_mount(file, &[&store_option]);
        first_byte(file, &mount);
        first_byte(file, &Mount::new(&source, &[&store_option]))
    });
    Ok(())
}

fn compare(work: &str, jobs: &[PathBuf; 2], measure: impl FnMut(&Path) -> Duration) {
    let measure = std::cell::RefCell::new(measure);
    let run = |job: &Path| measure.borrow_mut()(job);
    let medians = alternate(ROUNDS, || run(&jobs[0]), || run(&jobs[1]));
    let (small, large) = (medians.ours, medians.baseline);
    println!(
        "| {work} | {small:.1?} | {large:.1?} | {:.1}x |",
        medians.ratio()
    );
}

fn time_to_mount(tree: &Path) -> Duration {
    let scratch = folder();
    let mountpoint = Unmounter(scratch.path().join("mnt"));
    let mut mount = command(&[binary(), "mount", "--index-dir=none"], tree);
    time(|| drop(succeed(mount.arg(&mountpoint.0))))
}

fn first_byte(file: &Path, mount: &Mount) -> Duration {
    evict(file);
    time(|| {
        File::open(mount.path("data"))
            .unwrap()
            .read_exact(&mut [0])
            .unwrap()
    })
}

//! Whether ten times the job costs no more than ten times as much, and what listings cost.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Outcome;
use crate::datasets::Datasets;
use crate::measure::{
    alternate, command, evict, peak_mib, print_header, print_row, time, time_commands,
};
use crate::reading::fresh_mount;
use support::data::{lzop, text};
use support::mount::{Mount, Unmounter, folder};
use support::{binary, succeed};

const ROUNDS: usize = 3;
/// The commit of the first release.
const RELEASED: &str = "2f2db1e";
const LISTING_MIB: f64 = 160.0;

pub fn run(datasets: &Datasets) -> Outcome {
    let trees = [tree(datasets, 10_000)?, tree(datasets, 100_000)?];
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

/// Listings with sizes, against the first release.
pub fn listing(datasets: &Datasets) -> Outcome {
    let released = released_binary(datasets)?;
    let released = released.to_str().ok_or("the path is not UTF-8")?;
    let in_place_of_ours = ["sh", "-c", "shift; exec \"$0\" \"$@\"", released];
    let find = |options: &str| format!("find \"$0\" {options}");
    print_header();
    let mut peaks = [0.0; 2];
    for (work, script, files, target) in [
        ("`find -size +0`, parts too", find("-size +0"), 10_000, None),
        (
            "`find -maxdepth 1 -size +0`",
            find("-maxdepth 1 -size +0"),
            100_000,
            Some(3.0),
        ),
        ("`ls`", "ls \"$0\"".to_owned(), 100_000, None),
        ("`ls -l`", "ls -l \"$0\"".to_owned(), 100_000, Some(2.0)),
    ] {
        let tree = tree(datasets, files)?;
        // Neither should pay for bringing the files into memory.
        time_commands([command(&["grep", "-rc", "x"], &tree)]);
        let run = |wrapper: &[&str], peak: &mut f64| {
            let mount = Mount::start(&tree, &["--index-dir=none"], wrapper, 600);
            let took = time_commands([command(&["sh", "-c", &script], mount.root())]);
            *peak = peak_mib(mount.stat("pid")).unwrap();
            took
        };
        let [ours, theirs] = &mut peaks;
        let medians = alternate(1, || run(&[], ours), || run(&in_place_of_ours, theirs));
        print_row(
            &format!("First {work}: {files} files"),
            medians,
            None,
            target,
        );
    }
    let [ours, theirs] = peaks;
    let verdict = if ours <= LISTING_MIB { "met" } else { "missed" };
    println!(
        "| Peak memory of that `ls -l` | {ours:.0} MiB | {theirs:.0} MiB | {:.2}x | {LISTING_MIB} MiB | {verdict} |",
        theirs / ours
    );
    Ok(())
}

/// From `LZOFS_RELEASED`, or else built once from the repository's history.
fn released_binary(datasets: &Datasets) -> io::Result<PathBuf> {
    if let Some(given) = std::env::var_os("LZOFS_RELEASED") {
        return std::path::absolute(given);
    }
    let folder = datasets.folder.join(RELEASED);
    let built = folder.join("target/release/lzofs");
    if !built.exists() {
        fs::create_dir_all(&folder)?;
        let script = "git archive \"$0\" | tar -x -C \"$1\" && cd \"$1\" && \
                      cargo build --locked --release --target-dir target";
        succeed(&mut command(&["sh", "-c", script, RELEASED], &folder));
    }
    Ok(built)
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

/// One folder of small files.
fn tree(datasets: &Datasets, files: usize) -> io::Result<PathBuf> {
    let folder = datasets.folder.join(format!("tree-{files}"));
    let path = |number: usize| folder.join(format!("{number:06}.csv.lzo"));
    if !path(files - 1).exists() {
        fs::create_dir_all(&folder)?;
        let content = lzop(&text(1, 4000), &[]);
        (0..files).try_for_each(|number| fs::write(path(number), &content))?;
    }
    Ok(folder)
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

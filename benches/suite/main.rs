//! Every speed and memory figure, each against a baseline in the same run. `make bench` runs it.

mod backups;
mod chart;
mod commands;
mod datasets;
mod decode;
mod indexing;
mod jar;
mod listing;
mod lzop;
mod measure;
mod memory;
mod python;
mod reading;
mod released;
mod remote;
mod scale;
mod slow;
mod tables;

use std::error::Error;
use std::path::Path;

use datasets::Datasets;

type Outcome = Result<(), Box<dyn Error>>;
type Group = fn(&Datasets) -> Outcome;

const GROUPS: &[(&str, Group)] = &[
    ("decode", decode::run),
    ("mount", reading::run),
    ("commands", commands::run),
    ("lzop", lzop::run),
    ("backups", backups::run),
    ("index", indexing::run),
    ("slow", slow::run),
    ("tables", tables::run),
    ("memory", memory::run),
    ("remote", remote::run),
    ("scale", scale::run),
    ("listing", listing::run),
    ("released", released::run),
    ("python", python::run),
    ("dataset", python::run_tables),
    ("convert", python::run_convert),
    ("spark", python::run_spark),
    ("jar", jar::run),
];

fn main() -> Outcome {
    let only = std::env::args().skip(1).find(|arg| !arg.starts_with('-'));
    let wanted: Vec<&str> = only.iter().flat_map(|list| list.split(',')).collect();
    if let Some(name) = wanted
        .iter()
        .find(|name| GROUPS.iter().all(|group| group.0 != **name))
    {
        return Err(format!("there is no group called {name}").into());
    }
    let datasets = datasets::prepare(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("bench"))?;
    let builds: Vec<_> = lzofs_codec::lzo1x::decoders()
        .map(|build| build.0)
        .collect();
    println!(
        "This processor runs the decoder's builds {}.",
        builds.join(", ")
    );
    for &(name, run) in GROUPS {
        if wanted.is_empty() || wanted.contains(&name) {
            println!("\n## {name}\n");
            run(&datasets)?;
        }
    }
    chart::draw(&datasets.folder.join("speed.svg"))
}

//! Reading from a server that is slow in the way of a cloud: 30 ms to the first byte, and 40 MB/s
//! for each connection.

use std::path::Path;
use std::time::Duration;

use support::mount::Mount;
use support::proxy::{Proxy, Reply, Request};
use support::{binary, names_in};

use crate::Outcome;
use crate::chart;
use crate::commands::peak;
use crate::datasets::Datasets;
use crate::measure::{alternate, command, peak_mib, print_header, print_row, time_commands};

const ROUNDS: usize = 3;
const OBJECTS: usize = 10_000;
const PAGE: usize = 1000;
const CAT_MIB: f64 = 192.0;
const CACHE_MIB: f64 = 256.0;
const ALLOWANCE_MIB: f64 = 96.0;

pub fn run(datasets: &Datasets) -> Outcome {
    let tenfold = datasets.repeated_csv(10)?;
    let server = slow(Proxy::serving(&datasets.folder));
    let url = |file: &Path| format!("{}/{}", server.endpoint(), name_of(file));
    let csv = url(&datasets.csv.lzo);
    let cat = |url: &str, more: &[&str]| {
        let words = [&[binary(), "cat", "--index-dir=none"], more].concat();
        command(&words, url.as_ref())
    };
    let download = [
        "bash",
        "-o",
        "pipefail",
        "-c",
        "curl -sf --noproxy '*' \"$0\" | lzop -dc",
    ];
    let baseline = || time_commands([command(&download, csv.as_ref())]);
    let row = |work: &str, ours: &dyn Fn() -> Duration, target: f64| {
        let medians = alternate(ROUNDS, ours, baseline);
        print_row(work, medians, None, target);
        medians
    };
    print_header();
    let medians = row("`lzofs cat URL`", &|| time_commands([cat(&csv, &[])]), 6.0);
    chart::note(chart::REMOTE, medians);
    let through_mount = || {
        let mount = Mount::new(&csv, &["--index-dir=none"]);
        time_commands([command(&["cat"], &mount.path("benchmark.csv"))])
    };
    row("First `cat` through a mount", &through_mount, 3.0);
    let last_part = || time_commands([cat(&csv, &["--parts=16", "--part=15"])]);
    row("`cat --part` of the last of 16", &last_part, 8.0);

    println!("\n| Work | Measured | Target | Result |\n|---|---|---|---|");
    let (listings, others) = requests_for_a_listing();
    println!(
        "| Listing {OBJECTS} objects | {listings} list requests and {others} others | {} and 0 | {} |",
        OBJECTS / PAGE,
        verdict(listings == OBJECTS / PAGE && others == 0)
    );
    let memory = |work: &str, mib: f64, most: f64| {
        println!(
            "| {work} | {mib:.0} MiB | {most} MiB | {} |",
            verdict(mib <= most)
        );
    };
    memory(
        "`cat`, at ten times the size",
        peak(cat(&url(&tenfold), &[]), &[], 0),
        CAT_MIB,
    );
    let mount = Mount::new(url(&tenfold), &["--index-dir=none", "--cache-size=256M"]);
    let plain = mount.path(name_of(&tenfold).trim_end_matches(".lzo"));
    time_commands([command(&["cat"], &plain)]);
    let daemon = peak_mib(mount.stat("pid")).ok_or("the daemon is gone")?;
    memory(
        "The daemon, above its cache",
        daemon - CACHE_MIB,
        ALLOWANCE_MIB,
    );
    Ok(())
}

fn name_of(file: &Path) -> String {
    file.file_name().unwrap().to_string_lossy().into_owned()
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "missed" }
}

fn slow(server: Proxy) -> Proxy {
    server.slow_down(Duration::from_millis(30), 40_000_000);
    server
}

/// How many list requests and how many others `ls` costs, once the mount is up.
fn requests_for_a_listing() -> (usize, usize) {
    let server = slow(Proxy::over(|request| Ok(page_of_a_bucket(request))));
    let options = ["--no-sign-request", "--endpoint-url", &server.endpoint()];
    let dummies = [
        "env",
        "--unset=AWS_PROFILE",
        "AWS_ACCESS_KEY_ID=dummy",
        "AWS_SECRET_ACCESS_KEY=dummy",
        "AWS_EC2_METADATA_DISABLED=true",
    ];
    let mount = Mount::start("s3://bucket".as_ref(), &options, &dummies, 120);
    server.take_traffic();
    assert_eq!(names_in(mount.root()).len(), 4 * OBJECTS);
    let (requests, _) = server.take_traffic();
    let listings = requests
        .iter()
        .filter(|request| request.is_listing())
        .count();
    (listings, requests.len() - listings)
}

fn page_of_a_bucket(request: &Request) -> Reply {
    let token = request
        .target
        .split(['?', '&'])
        .find_map(|pair| pair.strip_prefix("continuation-token="));
    let first: usize = token.map_or(0, |token| token.parse().unwrap());
    let object = |number| {
        format!(
            "<Contents><Key>part-{number:05}.lzo</Key><Size>1000000</Size><ETag>1</ETag>\
             <LastModified>2024-01-01T00:00:00Z</LastModified></Contents>"
        )
    };
    let mut page: String = (first..first + PAGE).map(object).collect();
    if first + PAGE < OBJECTS {
        page += &format!(
            "<NextContinuationToken>{}</NextContinuationToken>",
            first + PAGE
        );
    }
    Reply::new(200, format!("<ListBucketResult>{page}</ListBucketResult>"))
}

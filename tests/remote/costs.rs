//! Each row of the table in docs/remote.md, as the server counts it.

use std::fs::{self, File};
use std::io::Read;
use std::process::Stdio;
use std::sync::LazyLock;
use std::time::Duration;

use support::data::{Assembled, BLOCK};
use support::mount::folder;
use support::proxy::Request;
use support::s3::Prefix;
use support::sources::{read_range, size_of};
use support::{assert_same, json, names_in, succeed};

use crate::rig::{MEDIUM, MIB, Rig, SMALL, Sample, lzofs};

/// Far more than the 8 MiB that a search may cost.
static LARGE: LazyLock<(Sample, Prefix)> = LazyLock::new(|| {
    let (sample, s3) = (Sample::new(3, 120 << 20), Prefix::new());
    s3.put("a.lzo", &sample.lzo);
    (sample, s3)
});

fn large() -> (&'static Sample, Rig) {
    (&LARGE.0, Rig::at(LARGE.1.clone()))
}

#[test]
fn listing_names_costs_the_list_requests_alone() {
    let rig = Rig::new();
    let lzo = Assembled::new([&b"one row\n"[..]], true).bytes;
    rig.s3.put_many("part-[0001-2100].lzo", &lzo);
    let mount = rig.mount(&[]);
    rig.proxy.take_traffic();
    assert_eq!(names_in(mount.root()).len(), 4 * 2100);
    for number in 1..=2100 {
        assert_eq!(
            size_of(&mount.path(format!("part-{number:04}.lzo"))),
            lzo.len()
        );
        assert!(!mount.path(format!("other-{number}")).exists());
    }
    assert_eq!(mount.stat("files_queued"), 0);
    let (requests, _) = rig.proxy.take_traffic();
    assert!(requests.iter().all(Request::is_listing), "{requests:?}");
    assert_eq!(requests.len(), 3);
}

#[test]
fn a_lookup_among_many_objects_lists_only_the_names_that_start_alike() {
    let rig = Rig::new();
    rig.s3.put_many("day.[0001-1100].csv.lzo", b"");
    rig.s3.put("day.2000.csv.lzo", &SMALL.lzo);
    rig.s3.put("other.csv.lzo", &SMALL.lzo);
    let mount = rig.mount(&[]);
    for (name, most) in [("other.csv", 2), ("day.2000.csv", 4)] {
        rig.proxy.take_traffic();
        assert_same(&mount.read(name), &SMALL.plain, name);
        let (mut requests, _) = rig.proxy.take_traffic();
        requests.retain(|request| !request.is_read());
        assert!(requests.len() <= most, "{requests:#?}");
    }
    // More than a page of keys starts with this whole name.
    assert!(!mount.path("day").exists());
    rig.s3.put("day", b"found");
    assert_eq!(rig.mount(&[]).read("day"), b"found");
}

#[test]
fn cat_and_verify_fetch_each_byte_once_in_large_requests() {
    let (sample, rig) = large();
    let size = sample.lzo.len() as u64;
    for command in ["cat", "verify"] {
        let output = succeed(&mut rig.lzofs(&[command], "a.lzo"));
        match command {
            "cat" => assert_same(&output, &sample.plain, command),
            _ => assert!(output.ends_with(b"ok, 125829120 bytes\n")),
        }
        let (requests, bytes) = rig.proxy.take_traffic();
        assert!(
            (size..=size + size / 20).contains(&bytes),
            "{bytes} of {size}"
        );
        assert!(
            requests.len() as u64 <= size / (2 * MIB) + 16,
            "{}",
            requests.len()
        );
    }
}

#[test]
fn a_small_part_costs_no_more_than_a_large_one() {
    let (sample, rig) = large();
    let local = folder();
    let copy = local.path().join("a.lzo");
    fs::write(&copy, &sample.lzo).unwrap();
    // The last two are smaller than a block may be, and so need the file's block map.
    for (size, part) in [
        ("600K", "1"),
        ("600K", "50"),
        ("150K", "300"),
        ("20K", "400"),
    ] {
        let arguments = ["cat", "--split-size", size, "--part", part];
        let output = succeed(&mut rig.lzofs(&arguments, "a.lzo"));
        assert_same(&output, &succeed(lzofs(&arguments).arg(&copy)), size);
        let (requests, bytes) = rig.proxy.take_traffic();
        assert!(bytes <= 8 * MIB, "{size}: {bytes}");
        assert!(size != "600K" || requests.len() < 16, "{}", requests.len());
    }
}

#[test]
fn the_first_or_the_last_lines_cost_at_most_8_mib() {
    let (sample, rig) = large();
    let lines = succeed(&mut rig.lzofs(&["cat", "--tail=1000"], "a.lzo"));
    assert!(sample.plain.ends_with(&lines));
    assert_eq!(lines.split_inclusive(|&byte| byte == b'\n').count(), 1000);
    let (requests, bytes) = rig.proxy.take_traffic();
    assert!(bytes <= 2 * MIB && requests.len() <= 4, "{bytes}");

    let mut cat = rig.lzofs(&["cat"], "a.lzo");
    let mut cat = cat.stdout(Stdio::piped()).spawn().unwrap();
    cat.stdout.take().unwrap().read_exact(&mut [0; 99]).unwrap();
    cat.wait().unwrap();
    let (_, bytes) = rig.proxy.take_traffic();
    assert!(bytes <= 8 * MIB, "{bytes}");
}

#[test]
fn a_part_with_no_index_costs_its_bytes_and_8_mib() {
    let (sample, rig) = large();
    let url = rig.s3.url("a.lzo");
    let splits = json(&succeed(&mut lzofs(&[
        "splits",
        "--parts=6",
        "--json",
        &url,
    ])));
    let splits = splits["splits"].as_array().unwrap();
    assert_eq!(splits.len(), 6);
    for (number, split) in splits.iter().enumerate() {
        let field = |name: &str| split[name].as_u64().unwrap();
        let part = format!("--part={number}");
        let output = succeed(&mut rig.lzofs(&["cat", "--parts=6", &part], "a.lzo"));
        let expected = &sample.plain[field("part_start") as usize..];
        assert_same(&output, &expected[..field("part_length") as usize], &part);
        let (_, bytes) = rig.proxy.take_traffic();
        assert!(bytes <= field("length") + 8 * MIB, "{part}: {bytes}");
    }
}

#[test]
fn a_first_size_and_a_first_read_share_their_bytes() {
    let (sample, rig) = large();
    let mount = rig.mount(&[]);
    assert_eq!(size_of(&mount.path("a")), sample.plain.len());
    assert_same(&mount.read("a"), &sample.plain, "the plain view");
    let (_, bytes) = rig.proxy.take_traffic();
    assert!(bytes <= sample.lzo.len() as u64 * 13 / 10, "{bytes}");
}

/// On a small file, since a request that stalls is counted differently at its two ends.
#[test]
fn stats_count_what_the_server_counts() {
    let rig = Rig::holding(&SMALL);
    let mount = rig.mount(&[]);
    assert_same(&mount.read("a"), &SMALL.plain, "the plain view");
    let counted = ["remote_requests", "remote_bytes"].map(|field| mount.stat(field));
    let (requests, bytes) = rig.proxy.take_traffic();
    assert_eq!(counted, [requests.len() as u64, bytes]);
}

#[test]
fn with_a_kept_table_a_size_is_free_and_a_small_read_is_one_block() {
    let ((sample, rig), store) = (large(), folder());
    let store = ["--index-dir", store.path().to_str().unwrap()];
    succeed(&mut rig.lzofs(&["info", store[0], store[1]], "a.lzo"));
    let mount = rig.mount(&store);
    rig.proxy.take_traffic();
    assert_eq!(size_of(&mount.path("a")), sample.plain.len());
    let file = File::open(mount.path("a")).unwrap();
    let (requests, _) = rig.proxy.take_traffic();
    assert!(requests.iter().all(Request::is_listing), "{requests:?}");

    for block in [311, 17, 402, 150, 88, 260] {
        let range = block * BLOCK + 8192..block * BLOCK + 8192 + 4096;
        assert_eq!(
            read_range(&file, range.clone()).unwrap(),
            sample.plain[range]
        );
        let (requests, bytes) = rig.proxy.take_traffic();
        assert_eq!(requests.len(), 1, "{requests:?}");
        assert!(bytes < BLOCK as u64 / 2, "{bytes}");
    }
}

#[test]
fn connections_bounds_the_requests_in_flight() {
    let rig = Rig::holding(&MEDIUM);
    rig.proxy.slow_down(Duration::from_millis(200), u64::MAX);
    MEDIUM.assert_is_output_of(&mut rig.lzofs(&["cat", "--connections=2"], "a.lzo"));
    assert_eq!(rig.proxy.most_waiting(), 2);
}

#[test]
fn listings_are_kept_for_the_ttl_and_no_longer() {
    let rig = Rig::holding(&SMALL);
    let mounts = ["1h", "0s"].map(|ttl| rig.mount(&["--views=lzo", "--metadata-ttl", ttl]));
    for mount in &mounts {
        assert_eq!(names_in(mount.root()), ["a.lzo"]);
    }
    rig.s3.put("b.lzo", &SMALL.lzo);
    assert_eq!(names_in(mounts[0].root()), ["a.lzo"]);
    assert_eq!(names_in(mounts[1].root()), ["a.lzo", "b.lzo"]);
    assert!(fs::exists(mounts[1].path("b.lzo")).unwrap());
}

#[test]
fn a_table_costs_one_request_for_each_object_and_a_walk_fetches_sizes_ahead() {
    let rig = Rig::new();
    let content = support::data::noise(1, 1000);
    let lzo = Assembled::new([&content[..]], false).bytes;
    rig.s3.put_many("t/day-[1-3]/events.[10-29].lzo", &lzo);
    let fetches = || {
        let (requests, _) = rig.proxy.take_traffic();
        let listings = requests
            .iter()
            .filter(|request| request.is_listing())
            .count();
        (requests.len() - listings, listings)
    };
    fetches();
    let cat = [
        "cat",
        "--table",
        "--record-delimiter=none",
        "--exclude=day-3",
    ];
    assert_same(
        &succeed(&mut rig.lzofs(&cat, "t")),
        &content.repeat(40),
        "rows",
    );
    let (objects, listings) = fetches();
    assert!(objects == 40 && listings <= 6, "{objects} {listings}");

    let mount = rig.mount(&["--table"]);
    let size = |number| size_of(&mount.path(format!("t/day-1/events.{number}")));
    assert_eq!((size(10), fetches().0), (1000, 1));
    assert!((11..30).all(|number| size(number) == 1000));
    support::eventually("the next folder is scanned", || {
        mount.stat("files_scanned") > 20
    });
    assert!(mount.stat("files_scanned") <= 40);
}

#[test]
fn a_command_lists_folders_at_once_and_reports_in_order() {
    let rig = Rig::new();
    rig.s3.put_many("t/day-[10-21]/_SUCCESS", b"-");
    rig.s3.put_many("t/day-[20-21]/a.lzo", &SMALL.lzo);
    rig.proxy.slow_down(Duration::from_millis(200), u64::MAX);
    let flags = [
        "verify",
        "--table",
        "--json",
        "--connections=8",
        "--metadata-ttl=0s",
    ];
    let output = rig.lzofs(&flags, "t").output().unwrap();
    let reports = json(&output.stdout);
    let path = |at: usize| reports[at]["path"].as_str().unwrap();
    assert!(path(0).ends_with("day-20/a.lzo") && path(1).ends_with("day-21/a.lzo"));
    assert_eq!(rig.proxy.most_waiting(), 8);
}

#[test]
fn small_folders_are_listed_many_at_a_time() {
    let rig = Rig::new();
    rig.s3.put_many("t/day-[10-21]/hr-[10-33]/a.lzo", &[1; 400]);
    rig.s3.put("t/day-21/hr-33/base_0000001/", b"");
    let files = json(&succeed(&mut rig.lzofs(&["ls", "--json"], "t")));
    assert_eq!(files.as_array().unwrap().len(), 12 * 24 - 1);
    assert!(rig.proxy.take_traffic().0.len() <= 12 * 24 / 20);
}

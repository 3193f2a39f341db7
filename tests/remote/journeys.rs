//! Whole jobs, on S3 and on HDFS.

use std::collections::BTreeMap;
use std::fs;
use std::io::Read;

use rustix::process::{Pid, WaitOptions, waitpid};
use support::data::{BLOCK, lzop};
use support::mount::{Mount, Unmounter, folder};
use support::s3::server_setting;
use support::{assert_same, json, limited, succeed};

use crate::rig::{SMALL, both_storages, lzofs};

fn count_per_brand(parts: &[Vec<u8>]) -> BTreeMap<&[u8], u64> {
    let mut counts = BTreeMap::new();
    for row in parts
        .iter()
        .flat_map(|part| part.split_inclusive(|&byte| byte == b'\n'))
    {
        *counts
            .entry(row.split(|&byte| byte == b',').nth(3).unwrap())
            .or_default() += 1;
    }
    counts
}

/// The offset of each block of a file that lzop wrote from a pipe.
fn hadoop_index(lzo: &[u8]) -> Vec<u8> {
    let number = |at: usize| u32::from_be_bytes(lzo[at..at + 4].try_into().unwrap()) as usize;
    let (mut index, mut offset) = (Vec::new(), 38);
    while number(offset) > 0 {
        index.extend((offset as u64).to_be_bytes());
        offset += 12 + number(offset + 4);
    }
    index
}

/// `LZOFS_ROWS=10000000` makes it the whole benchmark CSV, in splits of the default size.
#[test]
fn the_benchmark_csv_is_indexed_and_counted_in_two_parts() {
    let rows = std::env::var("LZOFS_ROWS").map_or(500_000, |rows| rows.parse().unwrap());
    let split_size = format!(
        "--split-size={}",
        (128 << 20) * rows / benchmark_csv::DEFAULT_ROWS
    );
    let mut csv = Vec::new();
    benchmark_csv::write_csv(&mut csv, rows).unwrap();
    let lzo = lzop(&csv, &[]);
    let by_lzop = [lzop(&lzo, &["-d"])];
    let (counts, index) = (count_per_brand(&by_lzop), hadoop_index(&lzo));
    assert_eq!(
        (counts.len(), index.len() / 8),
        (8, csv.len().div_ceil(BLOCK))
    );
    for storage in both_storages() {
        storage.put("phones.csv.lzo", &lzo);
        let url = storage.url("phones.csv.lzo");
        let by_cat =
            ["0", "1"].map(|n| succeed(&mut lzofs(&["cat", &split_size, "--part", n, &url])));
        assert_eq!(count_per_brand(&by_cat), counts);

        let report = json(&succeed(&mut lzofs(&["index", "--json", &url])));
        assert_eq!(report[0]["status"], "written");
        assert_eq!(storage.get("phones.csv.lzo.index").as_ref(), Some(&index));

        let by_mount = Mount::new(storage.url(""), &[&split_size]).parts("phones.csv.lzo");
        assert!(by_mount == by_cat);
    }
}

/// As mount.fuse3 runs it for a line of fstab: no subcommand, and nearly no environment.
#[test]
fn the_fstab_form_takes_a_url_and_its_options() {
    for storage in both_storages() {
        storage.put("a.lzo", &SMALL.lzo);
        let home = folder();
        fs::create_dir_all(home.path().join(".aws")).unwrap();
        let secret = server_setting("AWS_SECRET_ACCESS_KEY");
        let keys = format!("[boot]\naws_access_key_id=tester\naws_secret_access_key={secret}\n");
        fs::write(home.path().join(".aws/credentials"), keys).unwrap();
        let mountpoint = Unmounter(home.path().join("mnt"));
        fs::create_dir(&mountpoint.0).unwrap();
        let options = format!(
            "rw,_netdev,views=plain,profile=boot,endpoint-url={},metadata-ttl=5m,connections=8",
            support::s3::endpoint()
        );
        let mut mount = limited(support::binary());
        mount
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", home.path());
        mount.env("AWS_EC2_METADATA_DISABLED", "true");
        succeed(
            mount
                .arg(storage.url(""))
                .arg(&mountpoint.0)
                .args(["-o", &options]),
        );
        let plain = succeed(limited("cat").arg(mountpoint.0.join("a")));
        assert_same(&plain, &SMALL.plain, "the plain view");
        let source = succeed(
            limited("findmnt")
                .args(["-no", "SOURCE"])
                .arg(&mountpoint.0),
        );
        assert_eq!(source, format!("{}\n", storage.url("")).as_bytes());
    }
}

/// In a process of its own, since a fork would hold the other tests' pipes and ports open.
#[test]
fn the_library_reads_urls_before_and_after_a_fork() {
    if support::rerun_in_own_process() {
        return;
    }
    let urls = both_storages().map(|storage| {
        storage.put("a.lzo", &SMALL.lzo);
        storage.url("a.lzo")
    });
    let all_are_right = || {
        urls.iter().all(|url| {
            let mut plain = Vec::new();
            let read = lzofs::Reader::open(url).and_then(|mut file| file.read_to_end(&mut plain));
            read.is_ok() && plain == SMALL.plain
        })
    };
    assert!(all_are_right());
    // SAFETY: the other threads are idle, and the child leaves without running destructors.
    let child = unsafe {
        match libc::fork() {
            0 => libc::_exit(i32::from(!all_are_right())),
            child => Pid::from_raw(child).unwrap(),
        }
    };
    assert!(all_are_right());
    let (_, status) = waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap();
    assert_eq!(status.exit_status(), Some(0));
    assert!(all_are_right());
}

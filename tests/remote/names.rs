//! A tree gives the same answers from any storage.

use std::fs;
use std::os::unix::fs::MetadataExt;

use support::data::Assembled;
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::proxy::{Action, Reply, Request};
use support::{json, names_in, succeed};

use crate::rig::{Rig, SMALL, both_storages, inject, lzofs, tree_at};

const KEYS: [&str; 9] = [
    "two words.lzo",
    "100%.lzo",
    "dt=2024-01-01 10%3A00/part-0.lzo",
    "a+b.lzo",
    "why?not#1.lzo",
    "größe/日本語.csv.lzo",
    "<a> & 'b' ~[c]*.lzo",
    " edges /deep/er.lzo",
    "plain.txt",
];

#[test]
fn odd_keys_give_what_the_same_files_give_on_disk() {
    let disk = folder();
    let content = |key: &str| Assembled::new([key.as_bytes(), b"\nend\n"], true).bytes;
    for key in KEYS {
        let path = disk.path().join(key);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content(key)).unwrap();
    }
    let local = Mount::new(&disk, &[]);
    let expected = tree_at(local.root());
    assert_eq!(expected.len(), 8 * 4 + 1);
    for storage in both_storages() {
        for key in KEYS {
            storage.put(&format!("logs/{key}"), &content(key));
        }
        storage.put("logs2/other.lzo", &content("other"));
        for root in ["logs", "logs/"] {
            assert_eq!(tree_at(Mount::new(storage.url(root), &[]).root()), expected);
        }
        let report = json(&succeed(&mut lzofs(&[
            "index",
            "--json",
            &storage.url("logs"),
        ])));
        let mut paths: Vec<_> = (report.as_array().unwrap().iter())
            .map(|row| row["path"].as_str().unwrap())
            .collect();
        for key in KEYS.map(|key| format!("logs/{key}")).iter().take(8) {
            let url = storage.url(key);
            let output = succeed(&mut lzofs(&["cat", &url]));
            assert_eq!(output, format!("{}\nend\n", &key[5..]).as_bytes());
            let index = local.read(format!("{}.index", &key[5..]));
            assert_eq!(storage.get(&format!("{key}.index")), Some(index));
            paths.remove(paths.iter().position(|path| *path == url).unwrap());
        }
        assert!(paths.is_empty(), "{paths:?}");
    }
}

#[test]
fn objects_are_the_mounting_users_and_read_only() {
    for storage in both_storages() {
        storage.put("sub/a.lzo", &SMALL.lzo);
        let mount = Mount::new(storage.url(""), &[]);
        for (name, mode) in [("sub", 0o555), ("sub/a.lzo", 0o444), ("sub/a", 0o444)] {
            let about = fs::metadata(mount.path(name)).unwrap();
            let me = rustix::process::geteuid().as_raw();
            assert_eq!((about.mode() & 0o777, about.uid()), (mode, me), "{name}");
        }
    }
}

#[test]
fn folder_markers_are_never_files() {
    let rig = Rig::new();
    for key in [
        "empty/",
        "full/",
        "full/file",
        "full_$folder$",
        "old_$folder$",
    ] {
        rig.s3.put(key, b"");
    }
    let mount = rig.mount(&[]);
    assert!(!mount.path("old_$folder$").exists());
    assert_eq!(names_in(mount.root()), ["empty", "full"]);
    assert_eq!(names_in(&mount.path("full")), ["file"]);
    assert!(names_in(&mount.path("empty")).is_empty());
}

/// SeaweedFS keeps its keys as paths and so cannot hold these, which S3 can.
#[test]
fn keys_that_cannot_be_paths_cost_no_other_its_place() {
    let rig = Rig::new();
    rig.s3.put("good", b"good");
    let mount = rig.mount(&[]);
    let (root, long) = (&rig.s3.name, "x".repeat(256));
    let files = ["", "..", ".", "bell&#x7;", "both", "good", &long, "zebra"].map(|name| {
        format!(
            "<Contents><Key>{root}/{name}</Key><Size>4</Size>\
             <LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
        )
    });
    let folders = ["/", "../", "both/"]
        .map(|name| format!("<CommonPrefixes><Prefix>{root}/{name}</Prefix></CommonPrefixes>"));
    let listing = format!(
        "<ListBucketResult>{}{}</ListBucketResult>",
        files.concat(),
        folders.concat()
    );
    inject(&rig.proxy, Request::is_listing, move |_| {
        Action::Answer(Reply::new(200, listing.clone()))
    });
    assert!(mount.path("both").is_dir());
    assert_eq!(names_in(mount.root()), ["both", "good", "zebra"]);
    let log = mount.log();
    assert_says(
        &log,
        &[
            &format!("{root}//"),
            &format!("{root}/../"),
            &long,
            "bell\\u{7}",
        ],
    );
    assert_eq!(log.matches("cannot be a path").count(), 7, "{log}");
}

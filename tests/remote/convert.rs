//! `lzofs convert` between storages. `python/tests/test_convert.py` has its rules.

use support::data::{lzop, noise};
use support::mount::folder;
use support::s3::{Prefix, endpoint};
use support::{assert_same, fail, json, succeed};

use crate::rig::{SMALL, both_storages, lzofs};

/// Returns how many files the run has converted.
fn convert(arguments: &[&str]) -> u64 {
    let totals = json(&succeed(lzofs(&["convert", "--json"]).args(arguments)));
    totals["converted"].as_u64().unwrap()
}

#[test]
fn a_table_goes_from_any_storage_to_any_other() {
    // It takes an upload in parts.
    let large = noise(1, 9 << 20);
    let expected = [&SMALL.plain[..], &large].concat();
    let [s3, hdfs] = both_storages();
    let disk = folder();
    for (from, to) in [(&s3, &hdfs), (&hdfs, &s3)] {
        from.put("old/dt=1/a.lzo", &SMALL.lzo);
        from.put("old/dt=2/b.lzo", &lzop(&large, &[]));
        let on_disk = disk.path().join(from.url("")[..2].replace(':', ""));
        for destination in [&to.url("new"), on_disk.to_str().unwrap()] {
            let places = [&from.url("old"), destination];
            let to_zstd = [&["--to=zstd"], &places[..]].concat();
            assert_eq!([convert(&to_zstd), convert(&to_zstd)], [2, 0]);
            convert(&[&["--check"], &places[..]].concat());
            let cat = ["cat", "--table", "--record-delimiter=none", destination];
            assert_same(&succeed(&mut lzofs(&cat)), &expected, destination);
        }
        assert_eq!(to.get("new/_SUCCESS"), Some(Vec::new()));
        to.put("new/dt=1/a.zst", b"another's");
        let again = ["convert", "--to=zstd", &from.url("old"), &to.url("new")];
        assert!(fail(&mut lzofs(&again), 1).contains("lzofs did not write it"));
        assert_eq!(to.get("new/_SUCCESS"), None);
    }
}

#[test]
fn a_google_url_is_a_source_too() {
    let (bucket, disk) = (Prefix::public(), folder());
    bucket.put("old/a.lzo", &SMALL.lzo);
    let (source, new) = (
        bucket.url("old").replacen("s3", "gs", 1),
        disk.path().join("new"),
    );
    let storage = ["--no-sign-request", "--endpoint-url", &endpoint()];
    let places = ["--to=gzip", &source, new.to_str().unwrap()];
    assert_eq!(convert(&[places, storage].concat()), 1);
    SMALL.assert_is_output_of(&mut lzofs(&[
        "cat",
        "--table",
        "--record-delimiter=none",
        places[2],
    ]));
}

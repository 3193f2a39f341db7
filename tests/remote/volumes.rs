//! Sets of volumes in S3 and HDFS.

use support::data::{assert_tar_extracts, lzop, tar};
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::{assert_same, fail, succeed};

use crate::rig::{Rig, SMALL, both_storages, lzofs};

#[test]
fn tar_extracts_one_file_from_a_mounted_set() {
    let (rig, tar) = (Rig::new(), tar());
    for (number, volume) in lzop(&tar, &[]).chunks(200_000).enumerate() {
        rig.s3.put(&format!("home.tar.lzo.{number:03}"), volume);
    }
    let mount = rig.mount(&[]);
    assert_tar_extracts(&mount.path("home.tar"));
    for (arguments, key) in [
        (&["cat"][..], "home.tar.lzo.000"),
        (&["cat", "--salvage"], "home.tar.lzo"),
    ] {
        assert_same(&succeed(&mut rig.lzofs(arguments, key)), &tar, key);
    }
}

#[test]
fn leftovers_and_a_lost_start_are_seen_in_any_storage() {
    for storage in both_storages() {
        let put = |prefix: &str, lzo: &[u8]| {
            for (letter, volume) in ('a'..).zip(lzo.chunks(100_000)) {
                storage.put(&format!("{prefix}a{letter}"), volume);
            }
        };
        put("sda1.img.", &SMALL.lzo.repeat(2));
        put("sda1.img.", &SMALL.lzo);
        let mount = Mount::new(storage.url(""), &[]);
        assert_same(&mount.read("sda1.img"), &SMALL.plain, "the newer backup");
        assert_says(&mount.log(), &["left over"]);
        succeed(&mut lzofs(&["verify", &storage.url("")]));

        put("home.lzo_", &SMALL.lzo);
        storage.delete("home.lzo_aa");
        fail(&mut lzofs(&["verify", &storage.url("")]), 1);
        let said = fail(&mut lzofs(&["cat", &storage.url("home.lzo")]), 1);
        assert_says(&said, &["home.lzo_aa is missing"]);
    }
}

#[test]
fn looking_for_the_volumes_of_an_absent_file_takes_one_request() {
    for storage in both_storages() {
        storage.put("b.lzo", &SMALL.lzo);
        let mount = Mount::new(storage.url(""), &["--metadata-ttl=0s", "--views=lzo"]);
        let cost = |name| {
            let before = mount.stat("remote_requests");
            assert!(!mount.path(name).exists());
            mount.stat("remote_requests") - before
        };
        let (other, source) = (cost("a.txt"), cost("a.lzo"));
        assert!(source <= other + 2, "{source} against {other}");
    }
}

#[test]
fn opening_a_bucket_to_other_users_is_logged() {
    // The warning comes first, so a source that is absent spares this test the right to the option.
    let rig = Rig::new();
    let mut mount = rig.lzofs(&["mount", "-f", "--allow-other"], "absent");
    let said = fail(mount.arg(folder().path()), 1);
    assert_says(&said, &["WARN", "every local user"]);
}

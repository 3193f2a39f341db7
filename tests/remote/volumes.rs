//! A set of volumes in S3.

use support::data::{assert_tar_extracts, lzop, tar};
use support::{assert_same, succeed};

use crate::rig::Rig;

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

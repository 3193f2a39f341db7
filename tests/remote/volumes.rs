//! A set of volumes in S3.

use support::data::{BLOCK, lzop, text};
use support::sources::Sources;
use support::{assert_same, limited, succeed};

use crate::rig::Rig;

#[test]
fn tar_extracts_one_file_from_a_mounted_set() {
    let (rig, files) = (Rig::new(), Sources::new());
    for seed in 0..5 {
        files.write(&seed.to_string(), &text(seed, BLOCK));
    }
    let tar = succeed(limited("tar").arg("-cC").arg(files.root()).arg("."));
    for (number, volume) in lzop(&tar, &[]).chunks(200_000).enumerate() {
        rig.s3.put(&format!("home.tar.lzo.{number:03}"), volume);
    }
    let mount = rig.mount(&[]);
    let extracted = succeed(
        limited("tar")
            .arg("-xOf")
            .arg(mount.path("home.tar"))
            .arg("./3"),
    );
    assert_same(&extracted, &text(3, BLOCK), "the file");
    for (arguments, key) in [
        (&["cat"][..], "home.tar.lzo.000"),
        (&["cat", "--salvage"], "home.tar.lzo"),
    ] {
        assert_same(&succeed(&mut rig.lzofs(arguments, key)), &tar, key);
    }
}

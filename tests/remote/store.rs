//! An index store at a URL: one machine scans, and the others read its tables.

use support::mount::Mount;
use support::proxy::{Action, Reply};
use support::sources::size_of;
use support::{assert_same, eventually, succeed};

use crate::rig::{MEDIUM, Rig, SMALL, Sample, both_storages, inject, lzofs};

#[test]
fn one_scan_serves_every_reader_until_the_object_changes() {
    for storage in both_storages() {
        storage.put("logs/a.lzo", &MEDIUM.lzo);
        let (logs, tables) = (storage.url("logs"), storage.url("tables"));
        succeed(&mut lzofs(&["info", "--index-dir", &tables, &logs]));
        let check = |sample: &Sample, scans| {
            let mount = Mount::new(&logs, &["--index-dir", &tables]);
            assert_eq!(size_of(&mount.path("a")), sample.plain.len());
            assert_eq!(mount.stat("files_scanned"), scans);
            assert_same(&mount.read("a"), &sample.plain, &logs);
        };
        check(&MEDIUM, 0);
        storage.put("logs/a.lzo", &SMALL.lzo);
        check(&SMALL, 1);
        check(&SMALL, 0);
    }
}

#[test]
fn a_store_that_cannot_be_written_is_still_read() {
    let rig = Rig::holding(&SMALL);
    rig.s3.put("b.lzo", &SMALL.lzo);
    let tables = rig.s3.url("tables");
    succeed(&mut rig.lzofs(&["info", "--index-dir", &tables], "a.lzo"));
    let refusal = |_| Action::Answer(Reply::s3_error(403, "AccessDenied"));
    inject(&rig.proxy, |request| request.method == "PUT", refusal);
    let mount = rig.mount(&["--index-dir", &tables]);
    for (name, scans) in [("a", 0), ("b", 1)] {
        assert_same(&mount.read(name), &SMALL.plain, name);
        assert_eq!(mount.stat("files_scanned"), scans);
    }
    assert!(mount.log().contains("cannot keep block maps"));
}

#[test]
fn write_index_puts_the_index_beside_the_data() {
    for storage in both_storages() {
        storage.put("a.lzo", &SMALL.lzo);
        let mount = Mount::new(storage.url(""), &["--write-index"]);
        support::names_in(mount.root());
        eventually("the index is written", || {
            storage.get("a.lzo.index").is_some()
        });
        assert_eq!(
            storage.get("a.lzo.index").unwrap(),
            mount.read("a.lzo.index")
        );
    }
}

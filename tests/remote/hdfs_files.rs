//! Files of HDFS that are replaced, still being written, or not for everybody.

use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::process::Command;
use std::time::Duration;

use hdfs_native::WriteOptions;
use hdfs_native::acl::AclEntry;
use support::data::{Assembled, noise};
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::s3::server_setting;
use support::sources::{assert_errno, read_range, size_of};
use support::{assert_same, eventually, fail, limited, names_in, succeed, with_input};

use crate::faults::version;
use crate::hdfs::configuration;
use crate::rig::{Cluster, MEDIUM, MIB, SMALL, Storage, lzofs};

const FAR: std::ops::Range<usize> = 5 << 20..(5 << 20) + 4096;

fn dfs(arguments: &[&str]) -> Command {
    let mut dfs = limited(server_setting("LZOFS_TEST_HDFS_DFS"));
    dfs.args(arguments);
    dfs
}

/// As `-put -p -f` does: every version has one time.
fn put_keeping_time(hdfs: &Cluster, key: &str, bytes: &[u8]) {
    hdfs.put(key, bytes);
    let time = 1_700_000_000_000;
    hdfs.client.set_times(&hdfs.path(key), time, time).unwrap();
}

#[test]
fn the_next_reader_of_a_replaced_file_gets_all_of_it() {
    let hdfs = Cluster::new();
    let (old, new) = (noise(1, 880_000), noise(2, 1_320_000));
    hdfs.put("a.csv", &old);
    let mount = Mount::new(hdfs.url(""), &["--metadata-ttl=0s"]);
    let held = File::open(mount.path("a.csv")).unwrap();
    assert_same(&mount.read("a.csv"), &old, "the old version");
    hdfs.put("a.csv", &new);
    assert_same(&mount.read("a.csv"), &new, "the new version");
    match read_range(&held, 800_000..880_000) {
        Ok(bytes) => assert_same(&bytes, &old[800_000..], "the held version"),
        stale => assert_errno(stale, libc::ESTALE, "the held version"),
    }
}

#[test]
fn a_rewrite_of_the_same_size_and_time_is_another_version() {
    let (hdfs, store, old, new) = (Cluster::new(), folder(), version(1), version(2));
    put_keeping_time(&hdfs, "a.lzo", &old.1);
    let mount = Mount::new(hdfs.url(""), &[]);
    let held = File::open(mount.path("a.lzo")).unwrap();
    put_keeping_time(&hdfs, "a.lzo", &new.1);
    assert_errno(read_range(&held, FAR), libc::ESTALE, "the old version");
    assert_same(&mount.read("a"), &new.0, "the new version");

    // A stored block map serves its own version only. These two differ in their first cut.
    let options = ["--index-dir", store.path().to_str().unwrap()];
    let scans_for = |cut: usize| {
        let blocks = [&old.0[..cut], &old.0[cut..200_000]];
        let lzo = Assembled::new(blocks, false);
        if hdfs.get("b.lzo").as_ref() != Some(&lzo.bytes) {
            put_keeping_time(&hdfs, "b.lzo", &lzo.bytes);
        }
        let mount = Mount::new(hdfs.url("b.lzo"), &options);
        assert_eq!(mount.read("b.lzo.index"), lzo.index());
        mount.stat("files_scanned")
    };
    assert_eq!([90_000, 90_000, 110_000].map(scans_for), [1, 0, 1]);
}

#[test]
fn a_file_that_is_truncated_and_appended_to_is_never_mixed() {
    let (hdfs, old, new) = (Cluster::new(), noise(1, 6 << 20), noise(2, 7 << 20));
    hdfs.put_with("a.csv", &old, WriteOptions::default());
    let mount = Mount::new(hdfs.url(""), &[]);
    let held = File::open(mount.path("a.csv")).unwrap();
    assert_eq!(read_range(&held, 0..4096).unwrap(), old[..4096]);
    succeed(&mut dfs(&["-truncate", "-w", "1000", &hdfs.path("a.csv")]));
    let mut file = hdfs.client.append(&hdfs.path("a.csv")).unwrap();
    file.write_bytes(new[1000..].to_vec().into()).unwrap();
    file.close().unwrap();
    assert_errno(read_range(&held, FAR), libc::ESTALE, "the old version");
}

#[test]
fn an_open_view_survives_appends() {
    let hdfs = Cluster::new();
    hdfs.put_with("a.lzo", &MEDIUM.lzo, WriteOptions::default());
    let mount = Mount::new(hdfs.url(""), &["--cache-size=8M"]);
    let [plain, lzo] = ["a", "a.lzo"].map(|name| File::open(mount.path(name)).unwrap());
    let check = |range: std::ops::Range<usize>| {
        // The NameNode is asked again only after this long.
        std::thread::sleep(Duration::from_millis(300));
        for (file, bytes) in [(&plain, &MEDIUM.plain), (&lzo, &MEDIUM.lzo)] {
            let read = read_range(file, range.clone()).unwrap();
            assert_same(&read, &bytes[range.clone()], "the version that was opened");
        }
    };
    let mut file = hdfs.client.append(&hdfs.path("a.lzo")).unwrap();
    file.write_bytes(SMALL.lzo.clone().into()).unwrap();
    file.hsync().unwrap();
    check(FAR);
    file.close().unwrap();
    check(0..MEDIUM.lzo.len());
    assert_eq!(lzo.metadata().unwrap().len(), MEDIUM.lzo.len() as u64);
}

#[test]
fn a_file_that_is_being_written_reads_as_it_does_in_hadoop() {
    let (hdfs, local) = (Cluster::new(), folder());
    let options = WriteOptions::default().block_size(3 * MIB);
    let mut file = hdfs.client.create(&hdfs.path("a.lzo"), options).unwrap();
    // Nothing tells the NameNode of the bytes in the second block.
    file.write_bytes(MEDIUM.lzo[..5_000_000].to_vec().into())
        .unwrap();
    let mount = Mount::new(hdfs.url(""), &["--metadata-ttl=0s", "--views=lzo"]);
    eventually("the packets have arrived", || {
        std::thread::sleep(Duration::from_millis(100));
        size_of(&mount.path("a.lzo")) > 5_000_000 - 65_536
    });
    let by_hadoop = succeed(&mut dfs(&["-cat", &hdfs.path("a.lzo")]));
    assert_same(&mount.read("a.lzo"), &by_hadoop, "the compressed bytes");

    let copy = local.path().join("a.lzo");
    fs::write(&copy, &by_hadoop).unwrap();
    let on_disk = succeed(lzofs(&["cat", "--allow-truncated"]).arg(copy));
    let url = hdfs.url("a.lzo");
    let in_hdfs = succeed(&mut lzofs(&["cat", "--allow-truncated", &url]));
    assert!(on_disk.len() > 5_000_000);
    assert_same(&in_hdfs, &on_disk, "the good blocks");
    assert_says(&fail(&mut lzofs(&["cat", &url]), 1), &["truncated"]);

    // A reader keeps its version while the writer goes on, and after it has finished.
    let held = File::open(mount.path("a.lzo")).unwrap();
    file.write_bytes(MEDIUM.lzo[5_000_000..].to_vec().into())
        .unwrap();
    file.close().unwrap();
    let end = by_hadoop.len() - 4096..by_hadoop.len();
    assert_eq!(read_range(&held, end.clone()).unwrap(), by_hadoop[end]);
    MEDIUM.assert_is_output_of(&mut lzofs(&["cat", &url]));
}

#[test]
fn an_open_file_is_part_of_a_table() {
    let hdfs = Cluster::new();
    let create = |key| (hdfs.client.create(&hdfs.path(key), WriteOptions::default())).unwrap();
    let (mut file, _unwritten) = (create("a.lzo"), create("b.lzo"));
    file.write_bytes(SMALL.lzo.clone().into()).unwrap();
    file.hsync().unwrap();
    let mount = Mount::new(hdfs.url(""), &["--table"]);
    let parts = names_in(mount.root())
        .into_iter()
        .map(|name| mount.read(name));
    assert_same(
        &parts.collect::<Vec<_>>().concat(),
        &SMALL.plain,
        "the table",
    );
}

fn mode(hdfs: &Cluster, key: &str) -> u16 {
    hdfs.client
        .get_file_info(&hdfs.path(key))
        .unwrap()
        .permission
        & 0o777
}

#[test]
fn written_files_follow_the_umask_and_keep_the_rights_of_what_they_replace() {
    let hdfs = Cluster::new();
    let compress = |umask: &str, flag: &str| {
        let settings = configuration(&[("fs.permissions.umask-mode", umask)]);
        let mut compress = lzofs(&["compress", flag, "-o", &hdfs.url("x/y/a.lzo")]);
        let output = with_input(compress.env("HADOOP_CONF_DIR", settings.path()), b"secret");
        assert!(output.status.success(), "{output:?}");
    };
    compress("027", "--index");
    let modes = ["x", "x/y", "x/y/a.lzo", "x/y/a.lzo.index"].map(|key| mode(&hdfs, key));
    assert_eq!(modes, [0o750, 0o750, 0o640, 0o640]);

    let (client, path) = (&hdfs.client, hdfs.path("x/y/a.lzo"));
    client.set_owner(&path, Some("ann"), Some("sales")).unwrap();
    for kept in [0o600, 0o664] {
        client.set_permission(&path, kept).unwrap();
        compress("022", "--force");
        let now = client.get_file_info(&path).unwrap();
        assert_eq!(u32::from(now.permission), kept);
        assert_eq!((&*now.owner, &*now.group), ("ann", "sales"));
    }
    let shut_out = AclEntry::new("user", "access", "---", Some("bob".into()));
    client.modify_acl_entries(&path, vec![shut_out]).unwrap();
    let acl = || format!("{:?}", client.get_acl_status(&path).unwrap().entries);
    let before = acl();
    compress("022", "--force");
    assert_eq!(acl(), before);
}

#[test]
fn a_mount_gives_others_only_what_hdfs_gives_them() {
    let hdfs = Cluster::new();
    let modes = [
        ("all", 0o644),
        ("own", 0o640),
        ("not-group", 0o604),
        ("acl", 0o644),
    ];
    for (name, mode) in modes.into_iter().chain([("shut/open/a", 0o644)]) {
        let key = format!("{name}.lzo");
        hdfs.put_with(&key, &SMALL.lzo, WriteOptions::default().permission(mode));
    }
    let shut_out = AclEntry::new("user", "access", "---", Some("bob".into()));
    (hdfs
        .client
        .modify_acl_entries(&hdfs.path("acl.lzo"), vec![shut_out]))
    .unwrap();
    hdfs.client
        .set_permission(&hdfs.path("shut"), 0o750)
        .unwrap();

    let mount = Mount::new(hdfs.url(""), &[]);
    let shown = |mount: &Mount, name| fs::metadata(mount.path(name)).unwrap().mode() & 0o777;
    let names = [
        "all.lzo",
        "all",
        "own.lzo",
        "own",
        "not-group",
        "acl",
        ".",
        "shut",
        "own.lzo.splits",
    ];
    assert_eq!(
        names.map(|name| shown(&mount, name)),
        [
            0o444, 0o444, 0o400, 0o400, 0o400, 0o400, 0o555, 0o500, 0o500
        ]
    );
    // What shuts others out may be above the mounted folder.
    for source in ["shut/open", "shut/open/a.lzo"] {
        assert_eq!(shown(&Mount::new(hdfs.url(source), &[]), "."), 0o500);
    }
}

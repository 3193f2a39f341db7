//! What is particular to HDFS.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use hdfs_native::WriteOptions;
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::s3::server_setting;
use support::sources::read_range;
use support::{assert_same, fail, limited, succeed};
use tempfile::TempDir;

use crate::faults::version;
use crate::rig::{Cluster, MEDIUM, SMALL, Storage, lzofs};

fn name_node() -> String {
    server_setting("LZOFS_TEST_HDFS").replace("hdfs://", "")
}

pub fn configuration(settings: &[(&str, &str)]) -> TempDir {
    let property = |(name, value): &(&str, &str)| {
        format!("<property><name>{name}</name><value>{value}</value></property>")
    };
    let (folder, properties) = (folder(), String::from_iter(settings.iter().map(property)));
    let xml = format!("<configuration>{properties}</configuration>");
    fs::write(folder.path().join("core-site.xml"), xml).unwrap();
    folder
}

/// An address on which nothing listens.
fn dead_address() -> String {
    let listener = TcpListener::bind("127.0.0.9:0").unwrap();
    listener.local_addr().unwrap().to_string()
}

/// Looks for DataNode N at 127.0.0.N, where only a relay can answer.
fn by_host_name(hdfs: &Cluster, key: &str) -> (Command, TempDir) {
    let settings = configuration(&[("dfs.client.use.datanode.hostname", "true")]);
    let mut cat = lzofs(&["cat", &hdfs.url(key)]);
    cat.env("HADOOP_CONF_DIR", settings.path());
    (cat, settings)
}

/// Passes on at most `bytes` of each of a DataNode's first `connections`, and then dies.
fn relay(node: u16, connections: usize, bytes: u64) {
    let port: u16 = name_node().rsplit(':').next().unwrap().parse().unwrap();
    let listener = TcpListener::bind((format!("127.0.0.{node}"), port + node)).unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten().take(connections) {
            let server = TcpStream::connect(("127.0.0.1", port + node)).unwrap();
            let (mut from, mut to) = (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || io::copy(&mut from, &mut to));
            thread::spawn(move || {
                let _ = io::copy(&mut (&server).take(bytes), &mut &client);
                let _ = (
                    client.shutdown(Shutdown::Both),
                    server.shutdown(Shutdown::Both),
                );
            });
        }
    });
}

/// The relays' ports are fixed, so the two cases take turns.
pub fn with_every_data_node_dead_the_error_says_so() {
    let hdfs = Cluster::new();
    let options = WriteOptions::default().replication(2).block_size(512 << 10);
    hdfs.put_with("a.lzo", &MEDIUM.lzo, options);
    let (mut cat, _settings) = by_host_name(&hdfs, "a.lzo");
    assert_says(&fail(&mut cat, 1), &["no DataNode"]);

    // One dies in mid-read, and the other has the blocks too.
    relay(2, 2, 200_000);
    relay(3, usize::MAX, u64::MAX);
    MEDIUM.assert_is_output_of(&mut cat);
}

pub fn a_dead_name_node_is_named() {
    let url = format!("hdfs://{}/a.lzo", dead_address());
    assert_says(&fail(&mut lzofs(&["cat", &url]), 1), &[&url, "refused"]);
}

#[test]
fn the_configuration_gives_the_default_and_name_services() {
    let hdfs = Cluster::new();
    hdfs.put("a.lzo", &SMALL.lzo);
    let settings = configuration(&[
        ("fs.defaultFS", "hdfs://warehouse"),
        ("dfs.ha.namenodes.warehouse", "dead,live"),
        ("dfs.namenode.rpc-address.warehouse.dead", &dead_address()),
        ("dfs.namenode.rpc-address.warehouse.live", &name_node()),
    ]);
    for host in ["", "warehouse"] {
        let mut cat = lzofs(&["cat", &format!("hdfs://{host}{}", hdfs.path("a.lzo"))]);
        SMALL.assert_is_output_of(cat.env("HADOOP_CONF_DIR", settings.path()));
    }
    assert_says(
        &fail(&mut lzofs(&["cat", "hdfs:///a.lzo"]), 1),
        &["HADOOP_CONF_DIR"],
    );
}

#[test]
fn the_user_is_hadoop_user_name_and_a_refusal_is_named() {
    let hdfs = Cluster::new();
    hdfs.put_with(
        "a.lzo",
        &SMALL.lzo,
        WriteOptions::default().permission(0o600),
    );
    hdfs.client
        .set_owner(&hdfs.path("a.lzo"), Some("owner"), None)
        .unwrap();
    let mut cat = lzofs(&["cat", &hdfs.url("a.lzo")]);
    SMALL.assert_is_output_of(cat.env("HADOOP_USER_NAME", "owner"));
    let message = fail(cat.env("HADOOP_USER_NAME", "guest"), 1);
    assert_says(&message, &["Permission denied", "guest"]);
    assert_eq!(message.lines().count(), 1);
    assert_says(
        &fail(&mut lzofs(&["cat", &hdfs.url("b.lzo")]), 1),
        &["No such file"],
    );
}

#[test]
fn a_replaced_or_deleted_file_gives_its_own_bytes_or_estale() {
    let (hdfs, old, new) = (Cluster::new(), version(1), version(2));
    let keys = ["read.lzo", "unread.lzo", "deleted.lzo"];
    keys.iter().for_each(|key| hdfs.put(key, &old.1));
    let mount = Mount::new(hdfs.url(""), &[]);
    let files = keys.map(|key| File::open(mount.path(key)).unwrap());
    assert_eq!(read_range(&files[0], 0..4096).unwrap(), old.1[..4096]);
    hdfs.put(keys[0], &new.1);
    hdfs.put(keys[1], &new.1);
    hdfs.delete(keys[2]);
    let far = 5 << 20..(5 << 20) + 4096;
    for (number, file) in files.iter().enumerate() {
        match read_range(file, far.clone()) {
            // Its old blocks stay on the DataNodes for a moment.
            Ok(bytes) => assert!(number == 0 && bytes == old.1[far.clone()]),
            Err(error) => assert_eq!(error.raw_os_error(), Some(libc::ESTALE)),
        }
    }
    assert_same(&mount.read("unread"), &new.0, "the new version");
}

#[test]
fn files_pass_between_hadoops_own_client_and_lzofs() {
    let (hdfs, local) = (Cluster::new(), folder());
    let dfs = || limited(server_setting("LZOFS_TEST_HDFS_DFS"));
    fs::write(local.path().join("a.lzo"), &SMALL.lzo).unwrap();
    succeed(
        dfs()
            .arg("-put")
            .arg(local.path().join("a.lzo"))
            .arg(hdfs.path("")),
    );
    SMALL.assert_is_output_of(&mut lzofs(&["cat", &hdfs.url("a.lzo")]));
    succeed(lzofs(&["index", &hdfs.url("")]).arg(local.path()));
    let index = succeed(dfs().args(["-cat", &hdfs.path("a.lzo.index")]));
    assert_eq!(index, fs::read(local.path().join("a.lzo.index")).unwrap());
    assert_eq!(hdfs.names(), ["a.lzo", "a.lzo.index"]);
}

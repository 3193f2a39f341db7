//! What is particular to HDFS.

use std::fs::{self, File};
use std::io::{self, Read};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::AsRawFd;
use std::process::Command;
use std::thread;
use std::time::Duration;

use hdfs_native::WriteOptions;
use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::s3::server_setting;
use support::sources::read_range;
use support::{assert_same, fail, limited, names_in, succeed};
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

/// How far the ports of a DataNode are from the NameNode's, its own number aside.
const FOR_DATA: u16 = 0;
const FOR_QUESTIONS: u16 = 2;

/// Passes on at most `bytes` of each of a DataNode's first `connections`, and then dies.
fn relay(node: u16, service: u16, connections: usize, bytes: u64) {
    let port: u16 = name_node().rsplit(':').next().unwrap().parse().unwrap();
    let port = port + service;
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

/// The relays' ports are fixed, so the cases take turns.
pub fn with_every_data_node_dead_the_error_says_so() {
    let hdfs = Cluster::new();
    let options = WriteOptions::default().replication(2).block_size(512 << 10);
    hdfs.put_with("a.lzo", &MEDIUM.lzo, options);
    let (mut cat, _settings) = by_host_name(&hdfs, "a.lzo");
    let options = WriteOptions::default().replication(2);
    let mut open = hdfs.client.create(&hdfs.path("b.lzo"), options).unwrap();
    open.write_bytes(SMALL.lzo.clone().into()).unwrap();
    open.hsync().unwrap();
    let (mut cat_open, _settings) = by_host_name(&hdfs, "b.lzo");
    thread::scope(|scope| {
        scope.spawn(|| assert_says(&fail(&mut cat_open, 1), &["still being written"]));
        assert_says(&fail(&mut cat, 1), &["no DataNode"]);
    });

    // One dies in mid-read, and the other has the blocks too.
    relay(2, FOR_DATA, 2, 200_000);
    relay(3, FOR_DATA, usize::MAX, u64::MAX);
    MEDIUM.assert_is_output_of(&mut cat);

    // Only a DataNode knows how long an open file is, and this one is back after a pause.
    thread::spawn(|| {
        thread::sleep(Duration::from_secs(5));
        relay(3, FOR_QUESTIONS, usize::MAX, u64::MAX);
    });
    SMALL.assert_is_output_of(&mut cat_open);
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

/// It takes connections and says nothing, as a host does that has frozen.
pub fn a_silent_name_node_is_passed_over() {
    let (hdfs, silent) = (Cluster::new(), TcpListener::bind("127.0.0.9:0").unwrap());
    hdfs.put("a.lzo", &SMALL.lzo);
    // With its queue full, this one drops every attempt to connect, as a host that is down does.
    let down = TcpListener::bind("127.0.0.9:0").unwrap();
    // SAFETY: the descriptor is open, and `listen` takes no pointer.
    assert_eq!(unsafe { libc::listen(down.as_raw_fd(), 0) }, 0);
    let _queued = TcpStream::connect(down.local_addr().unwrap()).unwrap();
    let settings = configuration(&[
        ("dfs.ha.namenodes.warehouse", "down,silent,live"),
        (
            "dfs.namenode.rpc-address.warehouse.down",
            &down.local_addr().unwrap().to_string(),
        ),
        (
            "dfs.namenode.rpc-address.warehouse.silent",
            &silent.local_addr().unwrap().to_string(),
        ),
        ("dfs.namenode.rpc-address.warehouse.live", &name_node()),
    ]);
    let url = format!("hdfs://warehouse{}", hdfs.path("a.lzo"));
    SMALL.assert_is_output_of(lzofs(&["cat", &url]).env("HADOOP_CONF_DIR", settings.path()));
    succeed(lzofs(&["index", &url]).env("HADOOP_CONF_DIR", settings.path()));
    assert_eq!(hdfs.names(), ["a.lzo", "a.lzo.index"]);
}

#[test]
fn settings_are_read_as_hadoop_reads_them() {
    let (hdfs, settings) = (Cluster::new(), folder());
    hdfs.put("a.lzo", &SMALL.lzo);
    let write = |name: &str, inner: &str| {
        let xmlns = r#"xmlns:xi="http://www.w3.org/2001/XInclude""#;
        let xml = format!("<configuration {xmlns}>{inner}</configuration>");
        fs::write(settings.path().join(name), xml).unwrap();
    };
    write(
        "core-site.xml",
        r#"<property><name>fs.default.name</name><value>hdfs://${service}</value><final>true</final></property>
        <xi:include href="nodes.xml"/>
        <xi:include href="absent.xml"><xi:fallback><property name="service" value="ns"/></xi:fallback></xi:include>"#,
    );
    write(
        "hdfs-site.xml",
        r#"<property name="fs.defaultFS" value="file:///"/>"#,
    );
    let nodes = format!(
        "<property><name> dfs.ha.namenodes.ns </name><value>\n dead , live \n</value></property>
        <property name='dfs.namenode.rpc-address.ns.dead' value='${{env.UNSET:-{}}}'/>
        <property name='dfs.namenode.rpc-address.ns.live' value='${{env.NAME_NODE}}'/>",
        dead_address()
    );
    write("nodes.xml", &nodes);
    let cat = |host: &str| {
        let mut cat = lzofs(&["cat", &format!("hdfs://{host}{}", hdfs.path("a.lzo"))]);
        cat.env("HADOOP_CONF_DIR", settings.path())
            .env("NAME_NODE", name_node());
        cat
    };
    SMALL.assert_is_output_of(&mut cat(""));
    SMALL.assert_is_output_of(&mut cat("ns:8020"));
    write("nodes.xml", r#"<xi:include href="core-site.xml"/>"#);
    assert_says(&fail(&mut cat(""), 1), &["includes itself"]);
}

#[test]
fn viewfs_joins_the_links_of_its_mount_table() {
    let (logs, rest) = (Cluster::new(), Cluster::new());
    logs.put("a.lzo", &SMALL.lzo);
    rest.put("b.txt", b"from the fallback");
    rest.put("data/logs/hidden.txt", b"behind a link");
    let settings = configuration(&[
        ("fs.defaultFS", "viewfs://all"),
        ("fs.viewfs.mounttable.all.link./data/logs", &logs.url("")),
        ("fs.viewfs.mounttable.all.link./local", "file:///tmp"),
        ("fs.viewfs.mounttable.all.linkFallback", &rest.url("")),
    ]);
    let run = |arguments: &[&str]| {
        let mut command = lzofs(arguments);
        command.env("HADOOP_CONF_DIR", settings.path());
        command
    };
    SMALL.assert_is_output_of(&mut run(&["cat", "viewfs:///data/logs/a.lzo"]));
    succeed(&mut run(&["index", "viewfs://all/data"]));
    assert_eq!(logs.names(), ["a.lzo", "a.lzo.index"]);
    assert_says(
        &fail(&mut run(&["cat", "viewfs://all/local/a.lzo"]), 1),
        &["out of HDFS"],
    );
    let setting = format!("HADOOP_CONF_DIR={}", settings.path().display());
    let mount = Mount::start(
        "viewfs://all/".as_ref(),
        &["--views=plain"],
        &["env", &setting],
        120,
    );
    assert_eq!(names_in(mount.root()), ["b.txt", "data", "local"]);
    assert_eq!(names_in(&mount.path("data/logs")), ["a"]);
    assert_eq!(mount.read("b.txt"), b"from the fallback");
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

//! A cluster as most real ones are: with Kerberos, and with two live NameNodes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use support::mount::{Mount, folder};
use support::operating::assert_says;
use support::s3::server_setting;
use support::{assert_same, fail, with_input};

use crate::hdfs::configuration;
use crate::rig::{SMALL, lzofs};

#[test]
fn a_keytab_logs_in_and_a_mount_outlives_a_failover() {
    let files = folder();
    let path = |name: &str| format!("{}/{name}", files.path().display());
    fs::write(path("a.lzo"), &SMALL.lzo).unwrap();
    // With a hosts file of its own, Java asks no name server.
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    fs::write(path("hosts"), format!("127.0.0.1 localhost {host}")).unwrap();
    let mut java = Command::new("timeout")
        .args([
            "600",
            "java",
            "-Xmx512m",
            "-XX:TieredStopAtLevel=1",
            "-XX:+UseSerialGC",
        ])
        .args(["--add-opens=java.base/java.lang=ALL-UNNAMED"])
        .args(["--add-opens=java.security.jgss/sun.security.krb5=ALL-UNNAMED"])
        .arg(format!("-Djdk.net.hosts.file={}", path("hosts")))
        .arg(format!("-Djava.io.tmpdir={}", path("")))
        .args(["-cp", &server_setting("LZOFS_TEST_HADOOP")])
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/remote/SecureCluster.java"
        ))
        .arg(files.path())
        .current_dir(&files)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(fs::File::create(path("log")).unwrap())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(java.stdout.take().unwrap()).lines();
    let mut ready = || {
        let line = lines.find(|line| line.as_ref().unwrap().starts_with("ready"));
        line.unwrap_or_else(|| panic!("{}", fs::read_to_string(path("log")).unwrap()))
            .unwrap()
    };
    let ports = ready();
    let address = |at: usize| format!("localhost:{}", ports.split(' ').nth(at).unwrap());
    let settings = configuration(&[
        ("hadoop.security.authentication", "kerberos"),
        (
            "dfs.namenode.kerberos.principal",
            "hdfs/localhost@EXAMPLE.COM",
        ),
        ("dfs.data.transfer.protection", "privacy"),
        ("dfs.ha.namenodes.secure", "one,two"),
        ("dfs.namenode.rpc-address.secure.one", &address(1)),
        ("dfs.namenode.rpc-address.secure.two", &address(2)),
    ]);
    let variables = |user: &str| {
        [
            ("HADOOP_CONF_DIR", settings.path().display().to_string()),
            ("KRB5_CONFIG", path("krb5.conf")),
            ("KRB5CCNAME", path(&format!("{user}.tickets"))),
            ("KRB5_CLIENT_KTNAME", path(&format!("{user}.keytab"))),
        ]
    };
    let as_user = |user: &str, arguments: &[&str]| {
        let mut command = lzofs(arguments);
        command.envs(variables(user));
        command
    };
    let cat =
        |user: &str, name: &str| as_user(user, &["cat", &format!("hdfs://secure/data/{name}")]);

    SMALL.assert_is_output_of(&mut cat("ann", "a.lzo"));
    SMALL.assert_is_output_of(&mut cat("ann", "open.lzo"));
    assert_says(
        &fail(&mut cat("bob", "a.lzo"), 1),
        &["Permission denied", "bob"],
    );
    assert_says(&fail(&mut cat("nobody", "a.lzo"), 1), &["Kerberos"]);

    let assignments = variables("ann").map(|(name, value)| format!("{name}={value}"));
    let wrapper = Vec::from_iter(
        ["env"]
            .into_iter()
            .chain(assignments.iter().map(String::as_str)),
    );
    let mount = Mount::start(
        "hdfs://secure/data".as_ref(),
        &["--metadata-ttl=0s"],
        &wrapper,
        240,
    );
    assert_same(&mount.read("a"), &SMALL.plain, "before the failover");
    writeln!(java.stdin.as_ref().unwrap()).unwrap();
    ready();
    let mut compress = as_user("ann", &["compress", "-o", "hdfs://secure/data/b.lzo"]);
    let output = with_input(&mut compress, b"written after it");
    assert!(output.status.success(), "{output:?}");
    assert_eq!(mount.read("b"), b"written after it");
    java.wait().unwrap();
}

//! Sample files, and the storages that hold them.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use hdfs_native::WriteOptions;
use hdfs_native::sync::{Client, ClientBuilder};
use support::data::{lzop, text};
use support::mount::Mount;
use support::proxy::{Action, Proxy, Request};
use support::s3::{self, Prefix, server_setting};
use support::{assert_same, limited, succeed};

pub const MIB: u64 = 1 << 20;

pub struct Sample {
    pub plain: Vec<u8>,
    pub lzo: Vec<u8>,
}

impl Sample {
    pub fn new(seed: u64, len: usize) -> Self {
        let plain = text(seed, len);
        let lzo = lzop(&plain, &[]);
        Self { plain, lzo }
    }

    #[track_caller]
    pub fn assert_is_output_of(&self, command: &mut Command) {
        assert_same(&succeed(command), &self.plain, &format!("{command:?}"));
    }
}

/// Takes several requests to read.
pub static MEDIUM: LazyLock<Sample> = LazyLock::new(|| Sample::new(1, 20 << 20));
pub static SMALL: LazyLock<Sample> = LazyLock::new(|| Sample::new(2, 600_000));

/// Keeps no block map, so that no run helps another.
pub fn lzofs(arguments: &[&str]) -> Command {
    s3::endpoint();
    let mut command = support::lzofs();
    command.args(arguments);
    if arguments[0] != "compress" && !arguments.contains(&"--index-dir") {
        command.arg("--index-dir=none");
    }
    command
}

/// A prefix of the S3 server, behind a proxy of its own.
pub struct Rig {
    pub s3: Prefix,
    pub proxy: Proxy,
}

impl Rig {
    pub fn new() -> Self {
        Self::at(Prefix::new())
    }

    pub fn at(s3: Prefix) -> Self {
        let proxy = Proxy::to(&s3::endpoint());
        Self { s3, proxy }
    }

    /// With the sample as `a.lzo`.
    pub fn holding(sample: &Sample) -> Self {
        let rig = Self::new();
        rig.s3.put("a.lzo", &sample.lzo);
        rig
    }

    /// The key comes last, as a URL.
    pub fn lzofs(&self, arguments: &[&str], key: &str) -> Command {
        let mut command = lzofs(arguments);
        command.env("AWS_ENDPOINT_URL", self.proxy.endpoint());
        command.arg(self.s3.url(key));
        command
    }

    #[track_caller]
    pub fn mount(&self, options: &[&str]) -> Mount {
        let endpoint = self.proxy.endpoint();
        Mount::new(
            self.s3.url(""),
            &[&["--endpoint-url", &endpoint], options].concat(),
        )
    }
}

/// `fault` gets the number of each request that `is_target` picks.
pub fn inject(
    proxy: &Proxy,
    is_target: fn(&Request) -> bool,
    fault: impl Fn(usize) -> Action + Send + Sync + 'static,
) {
    let count = AtomicUsize::new(0);
    proxy.on_request(move |request| match is_target(request) {
        true => fault(count.fetch_add(1, SeqCst)),
        false => Action::Pass,
    });
}

/// A folder of HDFS that no other test uses.
pub struct Cluster {
    pub client: Client,
    folder: String,
}

impl Cluster {
    pub fn new() -> Self {
        let builder = ClientBuilder::new().with_url(server_setting("LZOFS_TEST_HDFS"));
        let (client, folder) = (builder.build().unwrap(), format!("/{}", Prefix::new().name));
        client.mkdirs(&folder, 0o755, true).unwrap();
        Self { client, folder }
    }

    pub fn path(&self, key: &str) -> String {
        format!("{}/{key}", self.folder)
    }

    pub fn put_with(&self, key: &str, bytes: &[u8], options: WriteOptions) {
        let mut file = (self.client.create(&self.path(key), options.overwrite(true))).unwrap();
        file.write_bytes(bytes.to_vec().into()).unwrap();
        file.close().unwrap();
    }

    pub fn names(&self) -> Vec<String> {
        let statuses = self.client.list_status(&self.folder, true).unwrap();
        let name = |path: &str| path[self.folder.len() + 1..].to_owned();
        statuses.iter().map(|status| name(&status.path)).collect()
    }
}

/// What a test that runs on both S3 and HDFS needs of them.
pub trait Storage {
    fn url(&self, key: &str) -> String;
    fn put(&self, key: &str, bytes: &[u8]);
    fn get(&self, key: &str) -> Option<Vec<u8>>;
    fn delete(&self, key: &str);
}

pub fn both_storages() -> [Box<dyn Storage>; 2] {
    [Box::new(Prefix::new()), Box::new(Cluster::new())]
}

impl Storage for Prefix {
    fn url(&self, key: &str) -> String {
        self.url(key)
    }

    fn put(&self, key: &str, bytes: &[u8]) {
        self.put(key, bytes);
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        self.get(key)
    }

    fn delete(&self, key: &str) {
        self.delete(key);
    }
}

impl Storage for Cluster {
    fn url(&self, key: &str) -> String {
        server_setting("LZOFS_TEST_HDFS") + &self.path(key)
    }

    /// In small blocks, so that reads cross from one to the next.
    fn put(&self, key: &str, bytes: &[u8]) {
        self.put_with(key, bytes, WriteOptions::default().block_size(3 * MIB));
    }

    fn get(&self, key: &str) -> Option<Vec<u8>> {
        let file = self.client.read(&self.path(key)).ok()?;
        Some(file.read_range(0, file.file_length()).unwrap().to_vec())
    }

    fn delete(&self, key: &str) {
        assert!(self.client.delete(&self.path(key), false).unwrap());
    }
}

/// Runs slow cases side by side.
pub fn together(cases: &[fn()]) {
    std::thread::scope(|scope| cases.iter().for_each(|case| drop(scope.spawn(case))));
}

/// Every file below a folder, with its bytes.
pub fn tree_at(root: &Path) -> Vec<(String, Vec<u8>)> {
    let found = succeed(
        limited("find")
            .arg(root)
            .args(["-type", "f", "-printf", "%P\\n"]),
    );
    let mut names: Vec<&str> = str::from_utf8(&found).unwrap().lines().collect();
    names.sort_unstable();
    let with_bytes = |name: &str| (name.to_owned(), fs::read(root.join(name)).unwrap());
    names.into_iter().map(with_bytes).collect()
}

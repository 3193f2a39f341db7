//! HDFS, over its own protocol.

use std::io::ErrorKind;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use hdfs_native::client::FileStatus;
use hdfs_native::file::{FileReader, FileWriter};
use hdfs_native::{Client, ClientBuilder, HdfsError, WriteOptions};
use lzofs_format::error::{Error, Result};
use lzofs_storage::Url;
use lzofs_threads::sync::Mutex;

use crate::backend::{Attempt, Backend, Chunks, Fault, Item, Multipart, Page, Ranges};
use crate::keys::{absent, invalid, taken};
use crate::retry::Meter;

const DEFAULT_PORT: u16 = 8020;
/// Enough to try each NameNode of a name service. Longer waits are the retrier's.
const FAILOVER: [(&str, &str); 2] = [
    ("dfs.client.failover.max.attempts", "4"),
    ("dfs.client.failover.sleep.base.millis", "10"),
];
/// So that a read passes a silent DataNode before it counts as stalled.
const READ_TIMEOUT: (&str, &str) = ("dfs.client.socket-timeout", "4000");
const WRITE_STEP: usize = 256 << 10;

#[derive(Clone)]
struct Hdfs {
    reading: Client,
    writing: Client,
}

pub async fn connect(url: &Url) -> Result<Arc<dyn Backend>> {
    outwait_inherited_connections().await;
    let authority = url.authority_and_key().0;
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let client = |host: &str, settings: &[(&str, &str)]| {
        let builder = ClientBuilder::new()
            .with_url(format!("hdfs://{host}/"))
            .with_io_runtime(tokio::runtime::Handle::current())
            .with_config(FAILOVER.iter().chain(settings).copied());
        match user.split(':').next().unwrap_or_default() {
            "" => builder.build(),
            user => builder.with_user(user).build(),
        }
    };
    // A host with no port is a name service if the settings know it.
    let is_plain_host = !host.is_empty() && !host.contains(':') && client(host, &[]).is_err();
    let host = match is_plain_host {
        true => format!("{host}:{DEFAULT_PORT}"),
        false => host.to_owned(),
    };
    let misconfigured = |error| invalid(format!("{error}; check the URL and HADOOP_CONF_DIR"));
    Ok(Arc::new(Hdfs {
        reading: client(&host, &[READ_TIMEOUT]).map_err(misconfigured)?,
        writing: client(&host, &[]).map_err(misconfigured)?,
    }))
}

static LAST_READER: AtomicU32 = AtomicU32::new(0);
static LAST_READ_MILLIS: AtomicU64 = AtomicU64::new(0);

fn now_millis() -> u64 {
    (SystemTime::UNIX_EPOCH.elapsed()).map_or(0, |since| since.as_millis() as u64)
}

fn note_read() {
    LAST_READER.store(std::process::id(), Relaxed);
    LAST_READ_MILLIS.store(now_millis(), Relaxed);
}

/// hdfs-native keeps idle DataNode connections in a global for three seconds. A forked child that
/// took one would share it with its parent, and each would get the other's bytes.
async fn outwait_inherited_connections() {
    const KEPT_MILLIS: u64 = 3100;
    if LAST_READER.load(Relaxed) != std::process::id() {
        let idle = now_millis().saturating_sub(LAST_READ_MILLIS.load(Relaxed));
        tokio::time::sleep(Duration::from_millis(KEPT_MILLIS.saturating_sub(idle))).await;
    }
}

fn fault(error: HdfsError) -> Fault {
    use HdfsError::*;
    let refused = |why: &dyn ToString| Error::new(ErrorKind::PermissionDenied, why.to_string());
    match &error {
        FileNotFound(_) => absent().into(),
        AlreadyExists(_) => taken().into(),
        RPCError(class, trace) | FatalRPCError(class, trace) => {
            let message = trace.lines().next().unwrap_or(class);
            match class.rsplit(['.', '$']).next().unwrap_or_default() {
                "FileNotFoundException" => absent().into(),
                "AccessControlException" | "AuthorizationException" | "InvalidToken" => {
                    refused(&message).into()
                }
                "StandbyException" | "RetriableException" | "SafeModeException" => {
                    Fault::passing(message)
                }
                _ => Error::failed(message).into(),
            }
        }
        SASLError(_) | GSSAPIError(..) | NoSASLMechanism => refused(&error).into(),
        // The rest of this message is a dump of the block's locations.
        DataTransferError(message) if message.starts_with("All DataNodes failed") => {
            Fault::passing("no DataNode that holds the block answers")
        }
        IOError(_)
        | DataTransferError(_)
        | ChecksumError
        | BlocksNotFound(_)
        | OperationFailed(_)
        | ErasureCodingError(_) => Fault::passing(error),
        _ => Error::failed(error).into(),
    }
}

async fn request<T>(call: impl Future<Output = hdfs_native::Result<T>>) -> Attempt<T> {
    Meter::current().count_request();
    call.await.map_err(fault)
}

fn item_of(status: &FileStatus) -> Item {
    let millis = status.modification_time;
    Item {
        is_folder: status.isdir,
        size: status.length as u64,
        modified: ((millis / 1000) as i64, (millis % 1000) as u32 * 1_000_000),
        ..Item::default()
    }
}

impl Hdfs {
    async fn create(&self, key: &str) -> Attempt<Draft> {
        let path = format!("/{key}");
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        // Hadoop's readers skip names that start with a dot.
        let temporary = format!("{folder}/.lzofs-{:016x}.tmp", fastrand::u64(..));
        let writer = request(self.writing.create(&temporary, WriteOptions::default())).await?;
        Ok(Draft {
            client: self.writing.clone(),
            writer: Mutex::new(Some(writer)),
            temporary,
            path,
        })
    }
}

#[async_trait]
impl Backend for Hdfs {
    fn is_flat(&self) -> bool {
        false
    }

    async fn list(&self, prefix: &str, _: Option<&str>, most: Option<usize>) -> Attempt<Page> {
        let (meter, mut page) = (Meter::current(), Page::default());
        meter.count_request();
        let statuses = self.reading.list_status_iter(&format!("/{prefix}"), false);
        let mut statuses = statuses.into_stream().take(most.unwrap_or(usize::MAX));
        while let Some(status) = statuses.try_next().await.map_err(fault)? {
            meter.note_progress();
            let slash = if status.isdir { "/" } else { "" };
            let key = format!("{}{slash}", status.path.trim_start_matches('/'));
            page.items.push((key, item_of(&status)));
        }
        Ok(page)
    }

    async fn head(&self, key: &str) -> Attempt<Item> {
        let status = request(self.reading.get_file_info(&format!("/{key}"))).await?;
        Ok(item_of(&status))
    }

    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges> {
        Box::new(HdfsFile {
            hdfs: self,
            key: key.into(),
            item: item.clone(),
            located: tokio::sync::Mutex::default(),
        })
    }

    async fn put(&self, key: &str, content: Bytes, may_replace: bool) -> Attempt<()> {
        let draft = self.create(key).await?;
        let written = async {
            draft.put(0, content).await?;
            draft.complete(may_replace).await
        };
        let written = written.await;
        if written.is_err() {
            let _ = draft.abort().await;
        }
        written
    }

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>> {
        Ok(Arc::new(self.create(key).await?))
    }

    async fn remove(&self, key: &str) -> Attempt<()> {
        let path = format!("/{key}");
        request(self.writing.delete(&path, false)).await.map(drop)
    }
}

/// A file that replaces this one gets new blocks, so reading by block ties a read to its version.
struct HdfsFile {
    hdfs: Arc<Hdfs>,
    key: String,
    item: Item,
    located: tokio::sync::Mutex<Option<FileReader>>,
}

impl HdfsFile {
    async fn locate(&self) -> Attempt<FileReader> {
        let reader = request(self.hdfs.reading.read(&format!("/{}", self.key))).await?;
        let now = self.hdfs.head(&self.key).await?;
        if (now.size, now.modified) != (self.item.size, self.item.modified) {
            return Err(Error::Changed.into());
        } else if reader.file_length() as u64 != now.size {
            return Err(Error::failed("the file is still being written").into());
        }
        Ok(reader)
    }
}

#[async_trait]
impl Ranges for HdfsFile {
    async fn read(&self, range: Range<u64>, is_retry: bool) -> Attempt<Chunks> {
        let mut located = self.located.lock().await;
        let reader = match located.take().filter(|_| !is_retry) {
            Some(reader) => located.insert(reader),
            None => located.insert(self.locate().await?),
        };
        Meter::current().count_request();
        let length = range.end - range.start;
        let chunks = reader.read_range_stream(range.start as usize, length as usize);
        Ok(chunks.inspect(|_| note_read()).map_err(fault).boxed())
    }
}

/// Written under a hidden name, and renamed when whole.
struct Draft {
    client: Client,
    /// Taken while it is written to, and lost if that fails: nobody knows how much arrived.
    writer: Mutex<Option<FileWriter>>,
    temporary: String,
    path: String,
}

impl Draft {
    fn take_writer(&self) -> Attempt<FileWriter> {
        let lost = || Error::failed("the upload was cut off").into();
        self.writer.lock().take().ok_or_else(lost)
    }
}

#[async_trait]
impl Multipart for Draft {
    fn takes_any_order(&self) -> bool {
        false
    }

    async fn put(&self, _: usize, mut content: Bytes) -> Attempt<()> {
        let mut writer = self.take_writer()?;
        while !content.is_empty() {
            let step = content.split_to(WRITE_STEP.min(content.len()));
            let written = writer.write_bytes(step).await;
            written.map_err(|error| fault(error).error)?;
            Meter::current().note_progress();
        }
        *self.writer.lock() = Some(writer);
        Ok(())
    }

    async fn complete(&self, may_replace: bool) -> Attempt<()> {
        let mut writer = self.take_writer()?;
        let closed = request(writer.close()).await;
        closed.map_err(|fault| fault.error)?;
        *self.writer.lock() = Some(writer);
        request(self.client.rename(&self.temporary, &self.path, may_replace)).await
    }

    async fn abort(&self) -> Attempt<()> {
        let deleted = self.client.delete(&self.temporary, false);
        request(deleted).await.map(drop)
    }
}

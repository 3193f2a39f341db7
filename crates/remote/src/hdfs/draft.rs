//! A file that is written under a hidden name, and renamed when whole.

use async_trait::async_trait;
use bytes::Bytes;
use hdfs_native::file::FileWriter;
use hdfs_native::{Client, WriteOptions};
use lzofs_format::error::Error;
use lzofs_threads::sync::Mutex;

use super::cluster::Place;
use super::faults::{fault, request};
use super::messages::Entry;
use crate::backend::{Attempt, Multipart};
use crate::retry::Meter;

const WRITE_STEP: usize = 256 << 10;

pub struct Draft {
    client: Client,
    /// Taken while it is written to, and lost if that fails: nobody knows how much arrived.
    writer: Mutex<Option<FileWriter>>,
    temporary: String,
    path: String,
}

impl Draft {
    /// `hdfs-native` applies `fs.permissions.umask-mode` to the file and to new folders.
    pub async fn create(place: Place) -> Attempt<Self> {
        let replaced = match place.entry().await {
            Ok(entry) => Some(entry).filter(|entry| !entry.is_folder()),
            Err(fault) if matches!(fault.error, Error::Absent(_)) => None,
            Err(fault) => return Err(fault),
        };
        let (client, path) = (place.cluster.writing_client()?, place.path);
        let folder = path.rsplit_once('/').map_or("", |(folder, _)| folder);
        let temporary = format!("{folder}/{}", lzofs_storage::temporary_name());
        // Folders that came with the file would copy their parent's mode.
        let options = WriteOptions::default().create_parent(false);
        let options = options.permission(if replaced.is_some() { 0o600 } else { 0o666 });
        let writer = match request(client.create(&temporary, &options)).await {
            Err(fault) if matches!(fault.error, Error::Absent(_)) => {
                request(client.mkdirs(folder, 0o777, true)).await?;
                request(client.create(&temporary, &options)).await
            }
            writer => writer,
        };
        let draft = Self {
            writer: Mutex::new(Some(writer?)),
            client,
            temporary,
            path,
        };
        if let Some(replaced) = replaced
            && let Err(fault) = draft.take_rights_of(&replaced).await
        {
            let _ = draft.abort().await;
            return Err(fault);
        }
        Ok(draft)
    }

    /// Nobody may read the new file who could not read the old one.
    async fn take_rights_of(&self, old: &Entry) -> Attempt<()> {
        let (client, new) = (&self.client, &self.temporary);
        // Drops what the folder's default ACL gave it. This fails where ACLs are off.
        let _ = request(client.remove_acl(new)).await;
        if old.has_acl() {
            let acl = request(client.get_acl_status(&self.path)).await?;
            request(client.modify_acl_entries(new, acl.entries)).await?;
        }
        let has_group = request(client.set_owner(new, None, Some(&old.group))).await;
        let mut mode = old.permission.mode & 0o777;
        if has_group.is_err() {
            // Then it has another group, which gets no more than everybody.
            mode &= 0o707 | mode << 3;
        }
        request(client.set_permission(new, mode)).await?;
        // Only a superuser may give a file away.
        let _ = request(client.set_owner(new, Some(&old.owner), None)).await;
        Ok(())
    }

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

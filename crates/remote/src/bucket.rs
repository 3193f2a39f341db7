//! A bucket of any cloud, through `object_store`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use lzofs_format::error::Error;
use lzofs_storage::Mark;
use lzofs_threads::sync::Mutex;
use object_store::list::{PaginatedListOptions, PaginatedListStore};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, PutPayload};

use crate::backend::{Attempt, Backend, Chunks, Fault, Item, Multipart, Page, Ranges, Remedy};
use crate::keys::{taken, unusable_key};
use crate::refusal::{causes, root_cause};
use crate::transport::IsListing;
use crate::xml;

/// An upload shows progress after each of these.
const UPLOAD_STEP: usize = 64 << 10;

pub trait Store: ObjectStore + PaginatedListStore + MultipartStore {}
impl<T: ObjectStore + PaginatedListStore + MultipartStore> Store for T {}

/// Applies a remedy, which may take a new client.
type Mend = Box<dyn Fn(&Remedy) -> Option<Arc<dyn Store>> + Send + Sync>;

pub struct Bucket {
    store: Mutex<Arc<dyn Store>>,
    mend: Mend,
    /// Whether a listing of all keys shows the empty folders too, as their markers.
    folders_are_keys: bool,
}

impl Bucket {
    /// One whose faults have no remedy but waiting.
    pub fn plain(store: Arc<dyn Store>) -> Self {
        Self::new(store, Box::new(|_| None))
    }

    pub fn new(store: Arc<dyn Store>, mend: Mend) -> Self {
        let store = Mutex::new(store);
        Self {
            store,
            mend,
            folders_are_keys: true,
        }
    }

    /// An Azure account may have real folders, which only a listing of their parent shows.
    pub fn with_real_folders(mut self) -> Self {
        self.folders_are_keys = false;
        self
    }

    fn store(&self) -> Arc<dyn Store> {
        Arc::clone(&self.store.lock())
    }

    fn checked<T>(&self, result: object_store::Result<T>) -> Attempt<T> {
        let fault = match result {
            Ok(value) => return Ok(value),
            Err(error) => fault(error),
        };
        if let Some(store) = (self.mend)(&fault.remedy) {
            *self.store.lock() = store;
        }
        Err(fault)
    }

    async fn page(&self, prefix: &str, mut options: PaginatedListOptions) -> Attempt<Page> {
        options.extensions.insert(IsListing);
        let prefix = Some(prefix).filter(|prefix| !prefix.is_empty());
        let listed = self.checked(self.store().list_paginated(prefix, options).await)?;
        let found = listed.result;
        let files = (found.objects.iter()).map(|meta| (&meta.location, item_of(meta)));
        let folders = (found.common_prefixes.iter()).map(|path| (path, Item::folder()));
        // What cannot be revealed gets a key that is left out with a log line.
        let reveal = |path: &Path| xml::reveal_key(path.as_ref()).unwrap_or(format!("/{path}"));
        let items = files
            .chain(folders)
            .map(|(path, item)| (reveal(path), item));
        Ok(Page {
            items: items.collect(),
            next: listed.page_token.filter(|token| !token.is_empty()),
        })
    }

    /// Not every server takes a condition on a write, and `object_store` puts none on parts.
    async fn check_is_free(&self, key: &str) -> Attempt<()> {
        match self.head(key).await {
            Ok(_) => Err(taken().into()),
            // S3 refuses to say that a key is free unless the folder may be listed.
            Err(fault) if matches!(fault.error, Error::Absent(_) | Error::Refused(_)) => Ok(()),
            Err(fault) => Err(fault),
        }
    }
}

pub fn fault(error: object_store::Error) -> Fault {
    let carried = causes(&error).find_map(|cause| cause.downcast_ref::<Fault>());
    carried.cloned().unwrap_or_else(|| match &error {
        _ if causes(&error).any(|cause| cause.is::<quick_xml::DeError>()) => {
            Fault::passing("the server's reply is not whole")
        }
        error => Error::failed(root_cause(error)).into(),
    })
}

/// `Path::from` would change a key's `%` and more.
fn path_of(key: &str) -> Attempt<Path> {
    Path::parse(key).map_err(|_| unusable_key().into())
}

/// Listings and headers differ in quotes and in fractions of a second.
fn item_of(meta: &ObjectMeta) -> Item {
    let tag = meta.e_tag.as_deref().unwrap_or_default();
    let tag = tag.trim_start_matches("W/").trim_matches('"');
    let modified = (meta.last_modified.timestamp(), 0);
    let mark = Mark::of_tag(tag, "").or_else(|| Mark::of_time(meta.size, modified, ""));
    Item {
        tag: tag.into(),
        ..Item::file(meta.size, modified, mark.unwrap_or_else(Mark::unique))
    }
}

fn payload_of(content: &Bytes) -> PutPayload {
    let steps = content.chunks(UPLOAD_STEP);
    steps.map(|step| content.slice_ref(step)).collect()
}

#[async_trait]
impl Backend for Bucket {
    fn is_flat(&self) -> bool {
        true
    }

    async fn list(&self, prefix: &str, page: Option<&str>, most: Option<usize>) -> Attempt<Page> {
        let options = PaginatedListOptions {
            delimiter: Some("/".into()),
            max_keys: most,
            page_token: page.map(String::from),
            ..PaginatedListOptions::default()
        };
        self.page(prefix, options).await
    }

    async fn list_deep(&self, prefix: &str) -> Attempt<Option<Page>> {
        match self.folders_are_keys {
            true => self.page(prefix, Default::default()).await.map(Some),
            false => Ok(None),
        }
    }

    async fn head(&self, key: &str) -> Attempt<Item> {
        let meta = self.checked(self.store().head(&path_of(key)?).await)?;
        Ok(item_of(&meta))
    }

    fn open(self: Arc<Self>, key: &str, item: &Item) -> Box<dyn Ranges> {
        Box::new(Tagged(self, key.into(), item.clone()))
    }

    async fn put(&self, key: &str, content: Bytes, may_replace: bool) -> Attempt<()> {
        let (store, path) = (self.store(), path_of(key)?);
        let put = |mode: PutMode| store.put_opts(&path, payload_of(&content), mode.into());
        if may_replace {
            return self.checked(put(PutMode::Overwrite).await).map(drop);
        }
        self.check_is_free(key).await?;
        let Err(fault) = self.checked(put(PutMode::Create).await) else {
            return Ok(());
        };
        match fault.error.cause().map(std::io::Error::kind) {
            None => Err(taken().into()),
            Some(std::io::ErrorKind::Unsupported) => self.put(key, content, true).await,
            Some(_) => Err(fault),
        }
    }

    async fn begin(self: Arc<Self>, key: &str) -> Attempt<Arc<dyn Multipart>> {
        let path = path_of(key)?;
        Ok(Arc::new(BucketUpload {
            id: self.checked(self.store().create_multipart(&path).await)?,
            bucket: self,
            path,
            parts: Mutex::default(),
        }))
    }

    async fn remove(&self, key: &str) -> Attempt<()> {
        self.checked(self.store().delete(&path_of(key)?).await)
    }
}

struct Tagged(Arc<Bucket>, String, Item);

#[async_trait]
impl Ranges for Tagged {
    async fn read(&self, range: Range<u64>, _: bool) -> Attempt<Chunks> {
        let Self(bucket, key, opened) = self;
        let has_tag = !opened.tag.is_empty();
        let options = GetOptions {
            if_match: has_tag.then(|| format!("\"{}\"", opened.tag)),
            range: Some(range.into()),
            ..GetOptions::default()
        };
        let reply = bucket.checked(bucket.store().get_opts(&path_of(key)?, options).await)?;
        // Some servers ignore `If-Match`.
        let now = item_of(&reply.meta);
        let is_same = match has_tag {
            true => now.tag == opened.tag,
            false => now.modified == opened.modified,
        };
        match is_same && now.size == opened.size {
            true => Ok(reply.into_stream().map_err(fault).boxed()),
            false => Err(Error::Changed.into()),
        }
    }
}

struct BucketUpload {
    bucket: Arc<Bucket>,
    path: Path,
    id: String,
    parts: Mutex<BTreeMap<usize, PartId>>,
}

#[async_trait]
impl Multipart for BucketUpload {
    fn takes_any_order(&self) -> bool {
        true
    }

    async fn put(&self, index: usize, content: Bytes) -> Attempt<()> {
        let store = self.bucket.store();
        let put = store.put_part(&self.path, &self.id, index, payload_of(&content));
        let part = self.bucket.checked(put.await)?;
        self.parts.lock().insert(index, part);
        Ok(())
    }

    async fn complete(&self, may_replace: bool) -> Attempt<()> {
        if !may_replace {
            self.bucket.check_is_free(self.path.as_ref()).await?;
        }
        let store = self.bucket.store();
        let parts = self.parts.lock().values().cloned().collect();
        let completed = store.complete_multipart(&self.path, &self.id, parts);
        self.bucket.checked(completed.await).map(drop)
    }

    async fn abort(&self) -> Attempt<()> {
        let store = self.bucket.store();
        (self.bucket).checked(store.abort_multipart(&self.path, &self.id).await)
    }
}

//! A folder of a site.

use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Result, if_present};
use lzofs_storage::{Entry, FileType, Folder, Mark, Object, Profile, Status, Unlisted, Upload};

use crate::backend::Item;
use crate::keys::{MAX_KEY, absent, is_usable, unusable_key};
use crate::listings::{Answer, Question};
use crate::object::RemoteObject;
use crate::site::Site;
use crate::upload::RemoteUpload;

pub struct RemoteFolder {
    site: Arc<Site>,
    /// Empty, or ending in a slash.
    prefix: String,
    address: PathBuf,
}

impl RemoteFolder {
    pub fn at(site: Arc<Site>, key: &str) -> Arc<dyn Folder> {
        let slash = if key.is_empty() { "" } else { "/" };
        Arc::new(Self {
            prefix: format!("{key}{slash}"),
            address: format!("{}/{key}", site.address).into(),
            site,
        })
    }

    fn key(&self, name: &OsStr) -> Option<String> {
        let name = name.to_str().filter(|name| is_usable(name))?;
        Some(format!("{}{name}", self.prefix)).filter(|key| key.len() <= MAX_KEY)
    }

    fn status_of(&self, prefix: &str) -> Result<Status> {
        let rights = (self.site).run(async |session| session.public_rights(prefix).await)?;
        Ok(Status::of_prefix(self.site.first_seen).granting_others(rights))
    }

    fn look_up(&self, name: &OsStr) -> Result<Option<(String, Item)>> {
        let Some(key) = self.key(name) else {
            return Ok(None);
        };
        let item = (self.site).run(async |session| session.look_up(&key).await)?;
        if let Some(item) = &item {
            self.site
                .has_unseekable_files
                .store(item.is_unseekable, Relaxed);
        }
        Ok(item.map(|item| (key, item)))
    }
}

/// The object of a bucket that a receipt describes.
fn item_in(receipt: &str) -> Option<Item> {
    let mut fields = receipt.splitn(3, ' ');
    let (size, seconds) = (fields.next()?.parse().ok()?, fields.next()?.parse().ok()?);
    let tag = fields.next()?;
    let item = Item::file(size, (seconds, 0), Mark::of_tag(tag, "")?);
    Some(Item {
        tag: tag.into(),
        ..item
    })
}

impl Folder for RemoteFolder {
    fn address(&self) -> &Path {
        &self.address
    }

    fn profile(&self) -> Profile {
        Profile {
            can_seek: !self.site.has_unseekable_files.load(Relaxed),
            ..Profile::network(self.site.network.options.connections.max(1))
        }
    }

    fn status(&self) -> Result<Status> {
        self.status_of(&self.prefix)
    }

    fn stat(&self, name: &OsStr) -> Result<Option<Status>> {
        match self.look_up(name)? {
            None => Ok(None),
            Some((key, item)) if item.is_folder => self.status_of(&format!("{key}/")).map(Some),
            Some((_, item)) => Ok(Some(item.status())),
        }
    }

    fn list(&self) -> Result<Vec<Entry>> {
        let answer = (self.site).run(async |session| session.list(&self.prefix).await)?;
        let Answer::Names(names, _) = &*answer else {
            unreachable!("only a lookup settles for less");
        };
        let entries = names.iter().map(|(name, item)| Entry {
            name: OsStr::new(&**name).into(),
            file_type: match item.is_folder {
                true => FileType::Directory,
                false => FileType::RegularFile,
            },
        });
        Ok(entries.collect())
    }

    fn names_starting(&self, prefix: &OsStr) -> Result<Option<Vec<OsString>>> {
        let Some(start) = prefix.to_str().filter(|_| self.key(prefix).is_some()) else {
            return Ok(None);
        };
        (self.site).run(async |session| session.names_starting(&self.prefix, start).await)
    }

    fn unlisted(&self) -> Result<Vec<Unlisted>> {
        (self.site).run(async |session| session.unlisted(&self.prefix).await)
    }

    fn expect_walk(&self, folders: &[&OsStr]) -> Result<()> {
        let names = folders.iter().filter_map(|name| name.to_str()).collect();
        (self.site).run(async |session| session.fetch_subtrees(&self.prefix, &names).await)
    }

    fn forget_names(&self) -> Result<()> {
        self.site.run(async |session| {
            session.listings.forget(&self.prefix);
            Ok(())
        })
    }

    fn folder(&self, path: &Path) -> Result<Arc<dyn Folder>> {
        let mut key = self.prefix.clone();
        for name in path.components().filter(|name| *name != Component::CurDir) {
            let name = name.as_os_str().to_str().filter(|name| is_usable(name));
            key.extend([name.ok_or_else(absent)?, "/"]);
        }
        let key = key.trim_end_matches('/');
        Ok(Self::at(Arc::clone(&self.site), key))
    }

    fn open(&self, name: &OsStr) -> Result<Arc<dyn Object>> {
        let (key, item) = self.look_up(name)?.ok_or_else(absent)?;
        if item.is_folder {
            return Err(rustix::io::Errno::ISDIR.into());
        }
        if let Some(failure) = item.failure {
            return self.site.run(async |session| {
                session.listings.forget(&key);
                Err(failure)
            });
        }
        let profile = Profile {
            can_seek: !item.is_unseekable,
            ..self.profile()
        };
        let site = Arc::clone(&self.site);
        Ok(Arc::new(RemoteObject::new(site, key, item, profile)))
    }

    fn receipt(&self, name: &OsStr) -> Result<Option<String>> {
        let is_bucket = self
            .site
            .run(async |session| Ok(session.backend.is_flat()))?;
        let item = self
            .look_up(name)?
            .filter(|(_, item)| is_bucket && !item.tag.is_empty());
        Ok(item.map(|(_, item)| format!("{} {} {}", item.size, item.modified.0, item.tag)))
    }

    fn assume(&self, name: &OsStr, receipt: Option<&str>) -> Result<()> {
        let key = self.key(name).ok_or_else(absent)?;
        let item = receipt
            .map(|receipt| item_in(receipt).ok_or_else(absent))
            .transpose()?;
        let names = item.map(|item| (name.to_string_lossy().into(), item));
        self.site.run(async |session| {
            let answer = async { Ok(Answer::Names(names.into_iter().collect(), Vec::new())) };
            let question = Question::Key(key);
            session.listings.answer(&question, answer).await.map(drop)
        })
    }

    fn put(&self, name: &OsStr, _: Option<&Status>) -> Result<Box<dyn Upload>> {
        let key = self.key(name).ok_or_else(unusable_key)?;
        Ok(Box::new(RemoteUpload::new(Arc::clone(&self.site), key)))
    }

    fn remove(&self, name: &OsStr) -> Result<()> {
        let key = self.key(name).ok_or_else(unusable_key)?;
        self.site.run(async |session| {
            let remove = || session.backend.remove(&key);
            let removed = session.retrier.run(remove).await;
            session.listings.forget(&key);
            if_present(removed).map(drop)
        })
    }
}

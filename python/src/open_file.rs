//! A file that a library has open. A child of `fork` has none of its parent's threads, so it opens
//! the same version again for itself.

use std::path::PathBuf;

use lzofs_format::error::{Error, Result};
use lzofs_storage::Location;
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;

use crate::content::{Content, Piped, Rewind};
use lzofs_core::client::{Client, Settings, Source};
use lzofs_core::part::{Access, Part, Portion};
use lzofs_table::ticket;

type Reopen = Box<dyn Fn() -> Result<Box<dyn Content>> + Send + Sync>;

pub struct OpenFile {
    /// For messages.
    pub path: PathBuf,
    pub can_seek: bool,
    content: PerProcess<Mutex<Option<Box<dyn Content>>>>,
    reopen: Reopen,
}

impl OpenFile {
    fn new(path: PathBuf, can_seek: bool, first: Box<dyn Content>, reopen: Reopen) -> Self {
        let content = PerProcess::new();
        content.get(|| Mutex::new(Some(first)));
        Self {
            path,
            can_seek,
            content,
            reopen,
        }
    }

    /// All the content of a file in blocks.
    pub fn at(location: Location, settings: Settings) -> Result<Self> {
        Self::of_part(settings, Portion::Whole, move |client| {
            client.open_at(&location)
        })
    }

    /// Of a table's file. Fails with `Changed` unless that has the version of its [`ticket`].
    pub fn listed(
        location: Location,
        settings: Settings,
        portion: Portion,
        ticket: String,
    ) -> Result<Self> {
        let is_whole = matches!(portion, Portion::Whole);
        Self::of_part(settings, portion, move |client| {
            ticket::redeem(client, &location, &ticket, is_whole)
        })
    }

    fn of_part(
        settings: Settings,
        portion: Portion,
        open: impl Fn(&Client) -> Result<Source> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::of_stored(move || {
            let client = Client::shared(&settings);
            let source = open(&client)?;
            let reader = Part::new(&client, &source, portion.clone()).open(Access::Any)?;
            Ok((source, Box::new(reader)))
        })
    }

    pub fn of_stored(
        open: impl Fn() -> Result<(Source, Box<dyn Content>)> + Send + Sync + 'static,
    ) -> Result<Self> {
        let tag_of = |source: &Source| {
            source
                .known
                .status
                .version
                .portable_tag(source.object.profile())
        };
        let (source, content) = open()?;
        let found = tag_of(&source);
        let reopen = move || match open()? {
            (source, content) if tag_of(&source) == found => Ok(content),
            _ => Err(Error::Changed),
        };
        let can_seek = source.object.profile().can_seek;
        Ok(Self::new(source.path, can_seek, content, Box::new(reopen)))
    }

    /// Of a caller's own stream.
    pub fn of_pipe(path: PathBuf, rewind: Rewind, can_seek: bool, settings: Settings) -> Self {
        let content = Piped {
            client: Client::shared(&settings),
            name: path.clone(),
            rewind,
            can_seek,
            stream: None,
        };
        // Even one that can seek shares its offset with the parent.
        let reopen = || {
            Err(Error::failed(
                "the file object was opened by another process",
            ))
        };
        Self::new(path, can_seek, Box::new(content), Box::new(reopen))
    }

    pub fn with<T>(&self, work: impl FnOnce(&mut dyn Content) -> Result<T>) -> Result<T> {
        match &mut *self.content.get(Mutex::default).lock() {
            Some(content) => work(&mut **content),
            none => work(&mut **none.insert((self.reopen)()?)),
        }
    }

    pub fn close(&self) {
        *self.content.get(Mutex::default).lock() = None;
    }
}

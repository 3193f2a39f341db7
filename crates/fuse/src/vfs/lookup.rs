//! From a name to a node.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_core::client::Source;
use lzofs_core::hadoop_index;
use lzofs_core::names;
use lzofs_core::read::Layout;
use lzofs_storage::{MAX_NAME, Status};
use lzofs_table::{Target, View};
use lzofs_threads::interrupt;
use rustix::fs::FileType;
use rustix::io::Errno;

use super::attr::Attr;
use super::folders::OpenFolder;
use super::known_folder::{CheckedRights, KnownFolder};
use super::nodes::{Bytes, Kind, Node, child_key};
use super::placeholders::is_placeholder;
use super::retries::Pinned;
use super::{Caller, Result, Vfs};

/// For a file that is replaced while it is being looked up.
const ATTEMPTS: usize = 4;
/// No block decodes to this many times its size.
const MAX_EXPANSION: u64 = 256;

struct Described {
    kind: Kind,
    size: u64,
    status: Status,
}

impl Described {
    fn view(bytes: Bytes, size: u64, layout: &Layout) -> Self {
        Self {
            kind: Kind::View(bytes, Some(layout.digest)),
            size,
            status: layout.status,
        }
    }

    fn whole_view(bytes: Bytes, layout: &Layout) -> Self {
        let size = match bytes {
            Bytes::Index => hadoop_index::encoded_len(&layout.map),
            _ => layout.size(),
        };
        Self::view(bytes, size, layout)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Lookup,
    /// The second try of an open, which must find the file kept open for it.
    Reopen(Caller),
    /// Fails with `EAGAIN` rather than wait for a file's bytes.
    Listing,
}

/// The search for one name.
struct NameLookup<'a> {
    vfs: &'a Vfs,
    parent: &'a Node,
    folder: &'a OpenFolder<'a>,
    key: u64,
    purpose: Purpose,
}

impl Vfs {
    /// Each success counts as one lookup, for `forget`.
    pub fn lookup(&self, parent: u64, name: &OsStr, caller: Caller) -> Result<Attr> {
        if name.len() > MAX_NAME {
            return Err(Errno::NAMETOOLONG);
        }
        let parent = self.nodes.get(parent)?;
        let key = child_key(parent.key, name.as_bytes());
        let purpose = match self.retries.expects(caller, key) {
            true => Purpose::Reopen(caller),
            false => Purpose::Lookup,
        };
        let attempt = || self.enter(&parent, &self.folder_behind(&parent)?, name, purpose);
        let mut attempts = std::iter::repeat_with(attempt).take(ATTEMPTS);
        let settled = attempts.find(|result| !matches!(result, Err(Errno::STALE)));
        settled.unwrap_or(Err(Errno::STALE)).inspect_err(|_| {
            // No open follows a failed lookup.
            self.retries.take(caller, key);
        })
    }

    pub(super) fn enter(
        &self,
        parent: &Node,
        folder: &OpenFolder<'_>,
        name: &OsStr,
        purpose: Purpose,
    ) -> Result<Attr> {
        let search = NameLookup {
            vfs: self,
            parent,
            folder,
            key: child_key(parent.key, name.as_bytes()),
            purpose,
        };
        let (name, Described { kind, size, status }) = match parent.kind {
            Kind::Splits => {
                let number = names::part_number(name.as_bytes()).ok_or(Errno::NOENT)?;
                let found = search.or_stand_in(
                    search.part(name, number),
                    &parent.name,
                    Bytes::Part(number as u32),
                )?;
                (Arc::clone(&parent.name), found)
            }
            _ if is_placeholder(name) && folder.place.has_placeholders.load(Relaxed) => {
                // Spark opens no file of zero bytes.
                let (kind, size, status) = (Kind::Placeholder, 1, parent.status());
                (name.into(), Described { kind, size, status })
            }
            _ => search.entry(name)?,
        };
        let place = Arc::clone(&folder.place);
        let node = Node::new(search.key, place, name, kind, size, status);
        let attr = Attr::of(0, &node, status);
        let inode = self.nodes.enter(node);
        Ok(Attr { inode, ..attr })
    }
}

impl NameLookup<'_> {
    /// With the name of the entry behind it.
    fn entry(&self, name: &OsStr) -> Result<(Arc<OsStr>, Described)> {
        let (tree, folder) = (&self.vfs.tree, self.folder);
        let (storage, stat) = (&*folder.storage, &|name: &OsStr| folder.stat(name));
        let target = tree.resolve_unopened(storage, name.as_bytes(), stat);
        let target = target.map_err(folder.failed(name))?.ok_or(Errno::NOENT)?;
        if self.purpose == Purpose::Lookup {
            self.vfs.sizes_ahead.note(&folder.place.path, name, &target);
        }
        let (view, source) = match target {
            Target::Unopened if self.purpose == Purpose::Listing => return Err(Errno::AGAIN),
            Target::Unopened => return Ok((name.into(), self.unopened(name)?)),
            Target::Real(_) => return Ok((name.into(), self.real(name)?)),
            Target::View(view, source) => (view, source),
        };
        let source = OsStr::from_bytes(&source);
        let view_of = |bytes| self.or_stand_in(self.view(source, bytes), source, bytes);
        let found = match view {
            View::Index => view_of(Bytes::Index)?,
            View::Plain => view_of(Bytes::Plain)?,
            View::Splits => Described {
                kind: Kind::Splits,
                size: 0,
                status: self.source_status(source)?,
            },
        };
        Ok((source.into(), found))
    }

    /// A table's file, which is decoded if it starts with lzop's magic.
    fn unopened(&self, name: &OsStr) -> Result<Described> {
        let (tree, storage) = (&self.vfs.tree, &*self.folder.storage);
        let view = match tree.is_lzop(storage, name.as_bytes()) {
            Ok(true) => self.view(name, Bytes::Plain),
            Ok(false) => {
                let is_zlib = name.as_bytes().ends_with(b".deflate");
                let zlib =
                    is_zlib.then_some("a zlib stream, which no engine outside Hadoop decodes");
                if let Some(format) = tree.binary_format(storage, name.as_bytes()).or(zlib) {
                    let message = format!("it is {format}, and is shown as it is");
                    (self.vfs.reports).warn(&storage.address().join(name), &message);
                }
                return self.real(name);
            }
            Err(error) => Err(self.folder.failed(name)(error)),
        };
        self.or_stand_in(view, name, Bytes::Plain)
    }

    fn real(&self, name: &OsStr) -> Result<Described> {
        let Self { vfs, folder, .. } = self;
        let mut status = folder.status(name)?;
        if let Purpose::Reopen(caller) = self.purpose
            && let Ok(file) = folder.storage.open(name)
        {
            status = *file.status();
            vfs.retries.pin(caller, self.key, Pinned::Real(file));
        }
        let kind = match status.file_type() {
            FileType::Directory => {
                let checked = vfs.config.allow_other.then(|| self.checked(name, status));
                let path = folder.place.path.join(name);
                Kind::Folder(KnownFolder::new(path, self.parent.key, checked).into())
            }
            file_type => Kind::Real(file_type),
        };
        Ok(Described {
            kind,
            size: 0,
            status,
        })
    }

    fn checked(&self, name: &OsStr, status: Status) -> CheckedRights {
        let identity = status.version.identity;
        let inner = self.folder.storage.folder(name.as_ref()).ok();
        let checked =
            inner.and_then(|inner| CheckedRights::of(&*inner, self.folder.place.rights()));
        let checked = checked.filter(|checked| checked.identity == identity);
        let rights = checked.and_then(|checked| checked.rights);
        CheckedRights { identity, rights }
    }

    fn view(&self, name: &OsStr, bytes: Bytes) -> Result<Described> {
        let Self { vfs, folder, .. } = self;
        if !matches!(self.purpose, Purpose::Reopen(_))
            && let Some(layout) = vfs.known_layout(folder, name, self.source_status(name)?)?
        {
            return Ok(Described::whole_view(bytes, &layout));
        }
        let opened = self.open(name)?;
        let found = Described::whole_view(bytes, &*self.layout(&opened)?);
        Ok(self.pinned(found, opened))
    }

    /// Engines skip a name whose `stat` fails, and Spark reads no further than the size that it was
    /// told. So a view whose source cannot be read gets a size that the true one cannot pass. No open
    /// of such a stand-in succeeds: it fails as the lookup did, or makes the kernel look again.
    fn or_stand_in(
        &self,
        found: Result<Described>,
        source: &OsStr,
        bytes: Bytes,
    ) -> Result<Described> {
        match found {
            Err(errno)
                if self.purpose != Purpose::Listing
                    && ![Errno::INTR, Errno::STALE, Errno::FBIG].contains(&errno) =>
            {
                // Another entry may have taken the name since it was resolved.
                self.folder.look_afresh();
                let status = self.source_status(source)?;
                // A part may hold all of the content twice, once as its header.
                let copies = if matches!(bytes, Bytes::Part(_)) {
                    2
                } else {
                    1
                };
                let size = status
                    .size()
                    .max(1)
                    .saturating_mul(copies * MAX_EXPANSION)
                    .min(i64::MAX as u64);
                let stand_in = Described {
                    kind: Kind::View(bytes, None),
                    size,
                    status,
                };
                (errno != Errno::NOENT).then_some(stand_in).ok_or(errno)
            }
            found => found,
        }
    }

    fn part(&self, name: &OsStr, number: usize) -> Result<Described> {
        let source = &*self.parent.name;
        let opened = self.open(source)?;
        let layout = self.layout(&opened)?;
        if self.purpose == Purpose::Listing
            && opened
                .known
                .parts(self.vfs.config.splits.rules_for(&layout.path))
                .get()
                .is_none()
            && self.vfs.split_count(&layout)? > 1
        {
            return Err(Errno::AGAIN);
        }
        let list = self.vfs.parts(&opened, &layout)?;
        let part = list.parts.get(number).ok_or(Errno::NOENT)?;
        if names::part_name(source.as_bytes(), number, list.parts.len()) != name.as_bytes() {
            return Err(Errno::NOENT);
        }
        let found = Described::view(Bytes::Part(number as u32), part.size(), &layout);
        Ok(self.pinned(found, opened))
    }

    fn open(&self, name: &OsStr) -> Result<Source> {
        let open = || self.vfs.open_source(self.folder, name);
        match self.purpose {
            // A listing opens a file only where that is free, and does not wait, as for a lease.
            Purpose::Listing if self.folder.storage.profile().is_metered => Err(Errno::AGAIN),
            Purpose::Listing => interrupt::scope(|| true, open),
            _ => open(),
        }
    }

    fn layout(&self, opened: &Source) -> Result<Arc<Layout>> {
        match self.purpose {
            Purpose::Listing => self.vfs.client.layout_at_hand(opened).ok_or(Errno::AGAIN),
            _ => self.vfs.layout(self.folder, opened),
        }
    }

    /// Gives `found` the status of the very version that was opened.
    fn pinned(&self, found: Described, opened: Source) -> Described {
        let status = opened.known.status;
        if let Purpose::Reopen(caller) = self.purpose {
            self.vfs.retries.pin(caller, self.key, Pinned::View(opened));
        }
        Described { status, ..found }
    }

    fn source_status(&self, name: &OsStr) -> Result<Status> {
        let status = self.folder.status(name)?;
        status.is_file().then_some(status).ok_or(Errno::STALE)
    }
}

//! What a mount would show, by path and with no kernel. Unlike a mount's, its errors keep their causes.

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lzofs_format::error::Result;
use lzofs_storage::local::Links;
use lzofs_storage::{FileType, Folder, Location, Status, Time};
use lzofs_threads::PerProcess;

use crate::content::{Content, HadoopIndex};
use crate::open_file::OpenFile;
use lzofs_core::client::{Client, Source};
use lzofs_core::names;
use lzofs_core::part::{Access, Part, Portion};
use lzofs_core::split::PartList;
use lzofs_core::warn_about;
use lzofs_table::Options;
use lzofs_table::{Memory, Target, Tree, View};

/// An entry of a folder of the storage, or a view of one.
enum Node {
    Folder(Arc<dyn Folder>),
    Real(Arc<dyn Folder>, OsString, FileType),
    View(Arc<dyn Folder>, OsString, View),
    Part(Source, Portion),
}

struct Session {
    client: Arc<Client>,
    /// Finding a remote root costs requests. A local one may be replaced, and is not kept.
    remote_root: OnceLock<Arc<Tree>>,
    memory: Arc<Memory>,
}

/// Its paths start with a slash.
pub struct PathTree {
    /// Without one, paths are those of the local disk.
    source: Option<Location>,
    options: Options,
    session: PerProcess<Session>,
}

pub struct Description {
    pub file_type: FileType,
    pub size: u64,
    pub modified: Time,
    /// Differs between two contents of one path.
    pub version: String,
}

impl PathTree {
    pub fn new(source: Option<Location>, options: Options) -> Arc<Self> {
        Arc::new(Self {
            source,
            options,
            session: PerProcess::new(),
        })
    }

    /// For messages.
    pub fn name_of(&self, path: &Path) -> PathBuf {
        let source = self.source.as_ref().map_or("/".into(), Location::name);
        source.join(path.strip_prefix("/").unwrap_or(path))
    }

    pub fn file_type(&self, path: &Path) -> Result<FileType> {
        Ok(self.find(path)?.1.file_type())
    }

    /// The size of a view costs a scan.
    pub fn describe(&self, path: &Path) -> Result<Description> {
        let (root, node) = self.find(path)?;
        let file_type = node.file_type();
        let (size, Status { version, .. }) = self.measure(node)?;
        Ok(Description {
            file_type,
            size,
            modified: version.mtime,
            version: version.portable_tag(root.root.profile()),
        })
    }

    pub fn open(self: &Arc<Self>, path: PathBuf) -> Result<OpenFile> {
        let tree = Arc::clone(self);
        OpenFile::of_stored(move || tree.content(tree.find(&path)?.1))
    }

    fn session(&self) -> &Session {
        self.session.get(|| Session {
            client: Client::shared(&self.options.settings),
            remote_root: OnceLock::new(),
            memory: Arc::default(),
        })
    }

    fn client(&self) -> &Arc<Client> {
        &self.session().client
    }

    fn root_at(&self, location: &Location) -> Result<Arc<Tree>> {
        if let Some(root) = self.session().remote_root.get() {
            return Ok(Arc::clone(root));
        }
        let found = location.find(&self.client().remotes(), Links::ToFiles)?;
        let (views, selection) = (self.options.views, &self.options.selection);
        let root = Tree::new(self.client(), found, views, selection);
        let root = Arc::new(root.with_memory(&self.session().memory));
        if location.as_path().is_none() {
            let _ = self.session().remote_root.set(Arc::clone(&root));
        }
        Ok(root)
    }

    fn find(&self, path: &Path) -> Result<(Arc<Tree>, Node)> {
        // A table's rules do not apply to the folders above it, but a partition is no table.
        let (root, base) = match &self.source {
            Some(source) => (self.root_at(source)?, Path::new("/")),
            None => {
                let is_partition = |name: &OsStr| name.as_bytes().contains(&b'=');
                let is_table = |folder: &&Path| {
                    folder.is_dir() && !folder.file_name().is_some_and(is_partition)
                };
                let base = path.ancestors().find(is_table);
                let base = base.unwrap_or(Path::new("/"));
                (self.root_at(&Location::Path(base.into()))?, base)
            }
        };
        let mut node = Node::Folder(Arc::clone(&root.root));
        for name in path.strip_prefix(base).unwrap_or(path) {
            let child = self.child(&root, node, name)?;
            node = child.ok_or(ErrorKind::NotFound)?;
        }
        Ok((root, node))
    }

    fn child(&self, tree: &Tree, parent: Node, name: &OsStr) -> Result<Option<Node>> {
        Ok(match parent {
            Node::Folder(folder) => {
                match tree.resolve(&*folder, name.as_bytes(), &|name| folder.stat(name))? {
                    Some(Target::Real(FileType::Directory)) => {
                        Some(Node::Folder(folder.folder(name.as_ref())?))
                    }
                    Some(Target::View(view, source)) => {
                        Some(Node::View(folder, OsStr::from_bytes(&source).into(), view))
                    }
                    real => real.map(|real| Node::Real(folder, name.into(), real.file_type())),
                }
            }
            Node::View(folder, source, View::Splits) => {
                let (opened, list) = self.parts(&folder, &source)?;
                let name_of =
                    |number| names::part_name(source.as_bytes(), number, list.parts.len());
                names::part_number(name.as_bytes())
                    .filter(|&number| name_of(number) == name.as_bytes())
                    .and_then(|number| list.parts.get(number))
                    .map(|part| Node::Part(opened, Portion::Found(part.clone())))
            }
            _ => None,
        })
    }

    fn parts(&self, folder: &Arc<dyn Folder>, source: &OsStr) -> Result<(Source, Arc<PartList>)> {
        let opened = self.client().open(folder, source)?;
        let rules = self.options.splits.rules_for(&opened.path);
        let list = self.client().parts(&opened, rules)?;
        Ok((opened, list))
    }

    pub fn list(&self, path: &Path) -> Result<Vec<(Box<[u8]>, FileType)>> {
        match self.find(path)? {
            (root, Node::Folder(folder)) => {
                let left_out = |name: &[u8], message: &str| {
                    let path = folder.address().join(OsStr::from_bytes(name));
                    warn_about(&path, &[message.to_owned()]);
                };
                let shown = root.list(&*folder, &left_out)?;
                root.warn_once(&*folder, &shown.remarks);
                if let Some((name, fault)) = shown.remarks.faults.into_iter().next() {
                    return Err(fault.about(lzofs_storage::shown(&name)));
                }
                Ok((shown.names.into_iter())
                    .map(|(name, target)| (name, target.file_type()))
                    .collect())
            }
            (_, Node::View(folder, source, View::Splits)) => {
                let (opened, list) = self.parts(&folder, &source)?;
                warn_about(&opened.path, &list.warnings);
                let count = list.parts.len();
                let names = (0..count).map(|n| names::part_name(source.as_bytes(), n, count));
                Ok(names
                    .map(|name| (name.into(), FileType::RegularFile))
                    .collect())
            }
            _ => Err(ErrorKind::NotADirectory.into()),
        }
    }

    fn content(&self, node: Node) -> Result<(Source, Box<dyn Content>)> {
        let client = self.client();
        let (opened, portion) = match node {
            Node::Folder(_) | Node::View(_, _, View::Splits) => {
                return Err(ErrorKind::IsADirectory.into());
            }
            Node::Real(folder, name, _) => {
                let opened = client.open(&folder, &name)?;
                return Ok((opened.clone(), Box::new(opened)));
            }
            Node::View(folder, source, View::Index) => {
                let opened = client.open(&folder, &source)?;
                let index = HadoopIndex(client.layout(&opened)?);
                return Ok((opened, Box::new(index)));
            }
            Node::View(folder, source, View::Plain) => {
                (client.open(&folder, &source)?, Portion::Whole)
            }
            Node::Part(opened, portion) => (opened, portion),
        };
        let content = Part::new(client, &opened, portion).open(Access::Any)?;
        Ok((opened, Box::new(content)))
    }

    /// The size, and the status of the entry in the storage.
    fn measure(&self, node: Node) -> Result<(u64, Status)> {
        let status = |folder: Arc<dyn Folder>, name: OsString| -> Result<Status> {
            Ok(folder.stat(&name)?.ok_or(ErrorKind::NotFound)?)
        };
        match node {
            Node::Folder(folder) => Ok((0, folder.status()?)),
            Node::View(folder, source, View::Splits) => Ok((0, status(folder, source)?)),
            Node::Real(folder, name, _) => status(folder, name).map(|real| (real.size(), real)),
            node => {
                let (opened, mut content) = self.content(node)?;
                Ok((content.size()?, opened.known.status))
            }
        }
    }
}

impl Node {
    fn file_type(&self) -> FileType {
        match self {
            Self::Folder(_) | Self::View(_, _, View::Splits) => FileType::Directory,
            Self::Real(_, _, file_type) => *file_type,
            Self::View(..) | Self::Part(..) => FileType::RegularFile,
        }
    }
}

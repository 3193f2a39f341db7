//! What a mount would show, by path. Unlike a mount's, its errors keep their causes.

use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use lzofs::cli::keywords::Keywords;
use lzofs_core::client::{Client, Source};
use lzofs_core::split::PartList;
use lzofs_core::tree::{Target, Tree, View, names};
use lzofs_format::error::{Error, Result};
use lzofs_storage::local::Links;
use lzofs_storage::{FileType, Folder, Found, Location, Status};
use lzofs_threads::PerProcess;
use pyo3::prelude::*;

use crate::call::{self, call, warn};
use crate::content::{Content, Decoded, HadoopIndex, Undecoded, Which};
use crate::reader::Reader;

struct Root {
    folder: Arc<dyn Folder>,
    tree: Tree,
}

/// An entry of a folder of the storage, or a view of one.
enum Node {
    Folder(Arc<dyn Folder>),
    Real(Arc<dyn Folder>, OsString, FileType),
    View(Arc<dyn Folder>, OsString, View),
    Part(Source, Which),
}

struct Session {
    client: Arc<Client>,
    /// Finding a remote root costs requests. A local one may be replaced, and is not kept.
    remote_root: OnceLock<Arc<Root>>,
}

struct Shared {
    /// Without one, paths are those of the local disk.
    source: Option<Location>,
    keywords: Keywords,
    session: PerProcess<Session>,
}

fn refusal(kind: ErrorKind) -> Error {
    io::Error::from(kind).into()
}

fn type_name(file_type: FileType) -> &'static str {
    match file_type {
        FileType::Directory => "directory",
        FileType::RegularFile => "file",
        _ => "other",
    }
}

impl Shared {
    fn session(&self) -> &Session {
        self.session.get(|| Session {
            client: Client::new(self.keywords.settings.clone()),
            remote_root: OnceLock::new(),
        })
    }

    fn client(&self) -> &Arc<Client> {
        &self.session().client
    }

    fn root_at(&self, location: &Location) -> Result<Arc<Root>> {
        if let Some(root) = self.session().remote_root.get() {
            return Ok(Arc::clone(root));
        }
        let (folder, only) = match location.find(&self.client().remotes, Links::ToFiles)? {
            Found::Folder(folder) => (folder, None),
            Found::File(folder, name) => (folder, Some(name)),
        };
        let tree = self.keywords.tree(only);
        let root = Arc::new(Root { folder, tree });
        if location.as_path().is_none() {
            let _ = self.session().remote_root.set(Arc::clone(&root));
        }
        Ok(root)
    }

    fn find(&self, path: &Path) -> Result<(Arc<Root>, Node)> {
        // A table's rules do not apply to the folders above it.
        let (root, base) = match &self.source {
            Some(source) => (self.root_at(source)?, Path::new("/")),
            None => {
                let base = path.ancestors().find(|folder| folder.is_dir());
                let base = base.unwrap_or(Path::new("/"));
                (self.root_at(&Location::Path(base.into()))?, base)
            }
        };
        let mut node = Node::Folder(Arc::clone(&root.folder));
        for name in path.strip_prefix(base).unwrap_or(path) {
            let child = self.child(&root.tree, node, name)?;
            node = child.ok_or_else(|| refusal(ErrorKind::NotFound))?;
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
                    .map(|part| Node::Part(opened, Which::Listed(part.clone())))
            }
            _ => None,
        })
    }

    fn parts(&self, folder: &Arc<dyn Folder>, source: &OsStr) -> Result<(Source, Arc<PartList>)> {
        let opened = self.client().open(folder, source)?;
        let rules = self.keywords.splits.rules_for(&opened.path);
        let list = self.client().kept_parts(&opened, rules)?;
        Ok((opened, list))
    }

    fn list(&self, path: &Path) -> Result<Vec<(Box<[u8]>, FileType)>> {
        match self.find(path)? {
            (root, Node::Folder(folder)) => {
                let left_out = |name: &[u8], message: &str| {
                    let path = folder.address().join(OsStr::from_bytes(name));
                    warn(&path, &[message.to_owned()]);
                };
                let shown = root.tree.list(&*folder, &left_out)?.names.into_iter();
                Ok(shown
                    .map(|(name, target)| (name, target.file_type()))
                    .collect())
            }
            (_, Node::View(folder, source, View::Splits)) => {
                let (opened, list) = self.parts(&folder, &source)?;
                warn(&opened.path, &list.warnings);
                let count = list.parts.len();
                let names = (0..count).map(|n| names::part_name(source.as_bytes(), n, count));
                Ok(names
                    .map(|name| (name.into(), FileType::RegularFile))
                    .collect())
            }
            _ => Err(refusal(ErrorKind::NotADirectory)),
        }
    }

    fn open(&self, node: Node) -> Result<(Source, Box<dyn Content>)> {
        let client = self.client();
        let (opened, extent) = match node {
            Node::Folder(_) | Node::View(_, _, View::Splits) => {
                return Err(refusal(ErrorKind::IsADirectory));
            }
            Node::Real(folder, name, _) => {
                let opened = client.open(&folder, &name)?;
                return Ok((opened.clone(), Box::new(Undecoded(opened))));
            }
            Node::View(folder, source, View::Index) => {
                let opened = client.open(&folder, &source)?;
                let index = HadoopIndex(client.layout(&opened)?);
                return Ok((opened, Box::new(index)));
            }
            Node::View(folder, source, View::Plain) => {
                (client.open(&folder, &source)?, Which::Whole)
            }
            Node::Part(opened, extent) => (opened, extent),
        };
        let content = Decoded::new(Arc::clone(client), opened.clone(), extent);
        Ok((opened, Box::new(content)))
    }

    /// The size, and the status of the entry in the storage.
    fn measure(&self, node: Node) -> Result<(u64, Status)> {
        let status = |folder: Arc<dyn Folder>, name: OsString| {
            (folder.stat(&name)?).ok_or_else(|| refusal(ErrorKind::NotFound))
        };
        match node {
            Node::Folder(folder) => Ok((0, folder.status()?)),
            Node::View(folder, source, View::Splits) => Ok((0, status(folder, source)?)),
            Node::Real(folder, name, _) => status(folder, name).map(|real| (real.size(), real)),
            node => {
                let (opened, mut content) = self.open(node)?;
                Ok((content.size()?, opened.entry.status))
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

/// Its paths start with a slash.
#[pyclass(frozen, name = "Tree", module = "lzofs._native")]
pub struct PyTree(Arc<Shared>);

impl PyTree {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        path: &Path,
        work: impl FnOnce() -> Result<T> + Send,
    ) -> PyResult<T> {
        let source = self.0.source.as_ref().map_or("/".into(), Location::name);
        call(
            py,
            &source.join(path.strip_prefix("/").unwrap_or(path)),
            work,
        )
    }
}

#[pymethods]
impl PyTree {
    #[new]
    fn new(source: Option<OsString>, flags: Vec<OsString>) -> PyResult<Self> {
        Ok(Self(Arc::new(Shared {
            source: source.as_deref().map(call::location).transpose()?,
            keywords: call::keywords(&flags)?,
            session: PerProcess::new(),
        })))
    }

    fn list(&self, py: Python<'_>, path: PathBuf) -> PyResult<Vec<(OsString, &'static str)>> {
        let entries = self.call(py, &path, || self.0.list(&path))?.into_iter();
        let named = entries.map(|(name, kind)| (OsStr::from_bytes(&name).into(), type_name(kind)));
        Ok(named.collect())
    }

    fn type_of(&self, py: Python<'_>, path: PathBuf) -> PyResult<&'static str> {
        self.call(py, &path, || {
            Ok(type_name(self.0.find(&path)?.1.file_type()))
        })
    }

    fn describe(
        &self,
        py: Python<'_>,
        path: PathBuf,
    ) -> PyResult<(&'static str, u64, f64, String)> {
        self.call(py, &path, || {
            let (root, node) = self.0.find(&path)?;
            let kind = type_name(node.file_type());
            let (size, Status { version, .. }) = self.0.measure(node)?;
            let mtime = version.mtime.0 as f64 + f64::from(version.mtime.1) / 1e9;
            Ok((
                kind,
                size,
                mtime,
                version.portable_tag(root.folder.profile()),
            ))
        })
    }

    fn open(&self, py: Python<'_>, path: PathBuf) -> PyResult<Reader> {
        let shared = Arc::clone(&self.0);
        self.call(py, &path.clone(), || {
            Reader::of_stored(None, move || shared.open(shared.find(&path)?.1))
        })
    }
}

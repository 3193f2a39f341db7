//! A position in some content, which a child of `fork` opens again for itself.

use std::ffi::{OsString, c_int, c_void};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_core::client::{Client, Settings, Source};
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Location, Object};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;
use pyo3::prelude::*;
use pyo3::types::PyMemoryView;

use crate::call::{self, call};
use crate::content::{Content, Decoded, Piped, Which};
use crate::file_object::FileObject;

type Reopen = Box<dyn Fn() -> Result<Box<dyn Content>> + Send + Sync>;

/// Only a `BufferedReader` calls it, which lets in one call at a time.
#[pyclass(frozen, module = "lzofs._native")]
pub struct Reader {
    path: PathBuf,
    #[pyo3(get)]
    is_seekable: bool,
    position: AtomicU64,
    content: PerProcess<Mutex<Option<Box<dyn Content>>>>,
    reopen: Reopen,
}

impl Reader {
    fn new(path: PathBuf, is_seekable: bool, content: Box<dyn Content>, reopen: Reopen) -> Self {
        let reader = Self {
            path,
            is_seekable,
            position: AtomicU64::new(0),
            content: PerProcess::new(),
            reopen,
        };
        reader.content.get(|| Mutex::new(Some(content)));
        reader
    }

    /// Of the version that has this `tag`, or else of the one that `open` finds first.
    pub fn of_stored(
        tag: Option<String>,
        open: impl Fn() -> Result<(Source, Box<dyn Content>)> + Send + Sync + 'static,
    ) -> Result<Self> {
        let (opened, content) = open()?;
        let found = tag_of(&*opened.object);
        if tag.is_some_and(|tag| tag != found) {
            return Err(Error::Changed);
        }
        let reopen = move || match open()? {
            (opened, content) if tag_of(&*opened.object) == found => Ok(content),
            _ => Err(Error::Changed),
        };
        let is_seekable = opened.object.profile().can_seek;
        Ok(Self::new(
            opened.path,
            is_seekable,
            content,
            Box::new(reopen),
        ))
    }

    pub fn of_extent(
        location: Location,
        settings: Settings,
        tag: Option<String>,
        extent: Which,
    ) -> Result<Self> {
        Self::of_stored(tag, move || {
            // A new library goes by today's environment and listings.
            let client = Client::sharing_maps(settings.clone());
            let opened = client.open_at(&location)?;
            let content = Decoded::new(client, opened.clone(), extent.clone());
            Ok((opened, Box::new(content)))
        })
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dyn Content) -> Result<T> + Send,
    ) -> PyResult<T> {
        call(py, &self.path, || {
            match &mut *self.content.get(Mutex::default).lock() {
                Some(content) => work(&mut **content),
                none => work(&mut **none.insert((self.reopen)()?)),
            }
        })
    }
}

fn tag_of(object: &dyn Object) -> String {
    object.status().version.portable_tag(object.profile())
}

unsafe extern "C" {
    /// In the stable ABI. PyO3 wraps only its successor, which joined that in Python 3.11.
    fn PyObject_AsWriteBuffer(
        object: *mut pyo3::ffi::PyObject,
        start: *mut *mut c_void,
        len: *mut isize,
    ) -> c_int;
}

#[pymethods]
impl Reader {
    fn readinto(&self, py: Python<'_>, buffer: &Bound<'_, PyAny>) -> PyResult<usize> {
        let view = PyMemoryView::from(buffer)?;
        let (mut start, mut len) = (std::ptr::null_mut(), 0);
        // SAFETY: on success these are `len` writable bytes in a row, which cannot move or be
        // freed while `view` lives, and nobody else has `view` to release it. As with any
        // `readinto`, the caller keeps other threads off the buffer.
        let into = unsafe {
            match PyObject_AsWriteBuffer(view.as_ptr(), &mut start, &mut len) {
                0 if len == 0 => return Ok(0),
                0 => std::slice::from_raw_parts_mut(start.cast::<u8>(), len as usize),
                _ => return Err(PyErr::fetch(py)),
            }
        };
        let position = self.tell();
        let len = self.with(py, |content| content.read_at(position, into))?;
        self.seek(position + len as u64);
        Ok(len)
    }

    fn seek(&self, position: u64) {
        self.position.store(position, Relaxed);
    }

    fn tell(&self) -> u64 {
        self.position.load(Relaxed)
    }

    fn size(&self, py: Python<'_>) -> PyResult<u64> {
        self.with(py, |content| content.size())
    }

    fn close(&self, py: Python<'_>) {
        py.detach(|| *self.content.get(Mutex::default).lock() = None);
    }
}

#[pyfunction]
pub fn open_file(py: Python<'_>, location: OsString, flags: Vec<OsString>) -> PyResult<Reader> {
    let (location, settings) = (call::location(&location)?, call::keywords(&flags)?.settings);
    call(py, &location.name(), || {
        Reader::of_extent(location, settings, None, Which::Whole)
    })
}

#[pyfunction]
pub fn open_stream(
    file: Py<PyAny>,
    start: Option<u64>,
    path: PathBuf,
    flags: Vec<OsString>,
) -> PyResult<Reader> {
    let (file, settings) = (FileObject(Arc::new(file)), call::keywords(&flags)?.settings);
    let (threads, allow_truncated) = (settings.threads, settings.allow_truncated);
    let open = {
        let path = path.clone();
        move || -> Box<dyn Content> {
            Box::new(Piped::new(
                file.clone(),
                start,
                path.clone(),
                threads,
                allow_truncated,
            ))
        }
    };
    let content = open();
    let reopen = move || {
        let cause = "a stream that cannot seek can be read only by the process that opened it";
        (start.map(|_| open())).ok_or_else(|| Error::new(ErrorKind::NotSeekable, cause))
    };
    Ok(Reader::new(
        path,
        start.is_some(),
        content,
        Box::new(reopen),
    ))
}

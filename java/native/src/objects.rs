//! What Java's `NativeObject`s own. Java holds a number and never an address, so a stream that one
//! thread closes while another reads it gives an exception, and not a use after free.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lzofs_format::error::{Error, Result};

type Objects = BTreeMap<i64, Arc<dyn Any + Send + Sync>>;

static OBJECTS: Mutex<Objects> = Mutex::new(BTreeMap::new());
static NEXT_ID: AtomicI64 = AtomicI64::new(1);

fn objects() -> MutexGuard<'static, Objects> {
    OBJECTS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn insert(object: impl Any + Send) -> i64 {
    let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
    objects().insert(id, Arc::new(Mutex::new(object)));
    id
}

/// A call that is using the object keeps it until that call ends.
pub fn remove(id: i64) {
    let removed = objects().remove(&id);
    // Only now that the lock is free.
    drop(removed);
}

pub fn count() -> usize {
    objects().len()
}

pub fn with<O: Any + Send, T>(id: i64, work: impl FnOnce(&mut O) -> Result<T>) -> Result<T> {
    let object = objects().get(&id).cloned();
    let object = object.and_then(|object| object.downcast::<Mutex<O>>().ok());
    let object = object.ok_or_else(|| Error::failed("the stream is closed"))?;
    match object.try_lock() {
        Ok(mut object) => work(&mut object),
        Err(_) => Err(Error::failed(
            "the stream is in use by another thread, or failed earlier",
        )),
    }
}

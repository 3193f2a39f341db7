//! What the mount does with each new block map: log lines, and a real index.

use std::os::unix::ffi::OsStrExt;
use std::sync::Arc;

use lzofs_core::client::{Client, Source};
use lzofs_core::hadoop_index::{self, Existing};
use lzofs_core::names;
use lzofs_core::read::Layout;
use lzofs_format::error::{Error, Result, Tolerance};
use lzofs_storage::Status;

use super::reports::Reports;

pub fn observe(client: &Client, reports: Arc<Reports>, writes_index: bool) {
    // Unlike a truncation, the lack of an end marker is no news to whoever has allowed it.
    let expected = Tolerance::new(client.settings.allow_unterminated, false);
    let observer = move |opened: &Source, layout: &Result<Layout>| match layout {
        Ok(layout) => {
            for warning in layout.summary().warnings(Tolerance::Strict) {
                reports.warn(&opened.path, &warning);
            }
            if writes_index && let Err(error) = write_index(opened, layout, expected) {
                let message = format!("cannot write its index: {error}");
                reports.error(&opened.path, "index", message);
            }
            if let Some((damage, _)) = layout.map.ending.loss(expected) {
                reports.read_failure(layout, &damage.clone().into());
            }
        }
        Err(Error::Changed) => {}
        Err(error) => {
            let message = format!("cannot be indexed: {error}");
            reports.error(&opened.path, opened.known.status.version, message);
        }
    };
    let _ = client.observer.set(Box::new(observer));
}

fn write_index(opened: &Source, layout: &Layout, tolerance: Tolerance) -> Result<()> {
    let (folder, name) = (&*opened.folder, opened.name());
    let is_current = |now: Status| now.version == layout.status.version;
    let index = hadoop_index::encode(&layout.map);
    // A file of zero bytes is most likely about to be written.
    if hadoop_index::check_indexable(&layout.map, tolerance).is_ok()
        && layout.status.size() > 0
        && names::may_have_index(name.as_bytes())
        && folder.stat(name)?.is_some_and(is_current)
        && hadoop_index::compare(folder, name, &index)? != Existing::Current
    {
        hadoop_index::write(folder, name, &layout.status, &index)?;
    }
    Ok(())
}

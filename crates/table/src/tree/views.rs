//! The names of a mount that shows each source's views beside the real entries.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use lzofs_format::error::Result;
use lzofs_storage::{FileType, is_valid_name, shown};

use super::decoded::Siblings;
use super::{Target, View, Views};
use lzofs_core::crc;
use lzofs_core::names::{self, INDEX_SUFFIX, SPLITS_SUFFIX};

/// The names that a source's views would have, valid or not.
pub fn view_names(source: &[u8], views: Views) -> impl Iterator<Item = Vec<u8>> {
    let plain = names::plain_name(source);
    let splits = (views.splits && plain.is_some()).then(|| [source, SPLITS_SUFFIX].concat());
    let index =
        (views.index && names::may_have_index(source)).then(|| [source, INDEX_SUFFIX].concat());
    [plain.filter(|_| views.plain), index, splits]
        .into_iter()
        .flatten()
}

/// The log's words for a view whose name another has.
pub fn loss(view: &[u8], winner: &Target) -> String {
    let view = shown(OsStr::from_bytes(view));
    match winner {
        Target::View(_, source) => format!(
            "its view {view} loses that name to {}",
            shown(OsStr::from_bytes(source))
        ),
        _ => format!("its view {view} is shadowed by the real entry of that name"),
    }
}

impl Siblings<'_> {
    pub fn among_views(&self, name: &[u8], views: Views) -> Result<Option<Target>> {
        match (self.probe)(name)? {
            Some(FileType::Directory) => return Ok(Some(Target::Real(FileType::Directory))),
            Some(kind)
                if !names::is_untrusted_index(name) && !self.is_crc_of_a_view(name, views)? =>
            {
                if kind == FileType::RegularFile && views.plain && !views.lzo {
                    let source = match names::is_source_name(name) {
                        true => (!self.is_under_plain_name(name)?).then(|| name.to_vec()),
                        false => self.longer_source(name)?,
                    };
                    if let Some(source) = source {
                        return Ok(Some(Target::View(View::Plain, source)));
                    }
                }
                let is_shown = match kind == FileType::RegularFile && names::is_source_name(name) {
                    true => views.lzo || views.plain && self.source_of_plain(name)?.is_some(),
                    false => views.plain || self.source_of_plain(name)?.is_none(),
                };
                return Ok(is_shown.then_some(Target::Real(kind)));
            }
            _ => {}
        }
        let index = name
            .strip_suffix(INDEX_SUFFIX)
            .filter(|source| views.index && names::may_have_index(source));
        let splits = name
            .strip_suffix(SPLITS_SUFFIX)
            .filter(|source| views.splits && names::is_source_name(source));
        for (view, source) in [(View::Index, index), (View::Splits, splits)] {
            if let Some(source) = source
                && self.is_file(source)?
            {
                return Ok(Some(Target::View(view, source.to_vec())));
            }
        }
        match views.plain {
            true => Ok(self
                .source_of_plain(name)?
                .map(|source| Target::View(View::Plain, source))),
            false => Ok(None),
        }
    }

    /// Hadoop would hold the view against it, and reject the view.
    fn is_crc_of_a_view(&self, name: &[u8], views: Views) -> Result<bool> {
        match crc::owner(name).filter(|owner| is_valid_name(owner)) {
            Some(owner) => Ok(matches!(
                self.among_views(owner, views)?,
                Some(Target::View(..))
            )),
            None => Ok(false),
        }
    }
}

//! What the spec says that a mount shows of a tree.

use std::collections::BTreeMap;

use super::file::SourceFile;
use super::options::Options;

/// Each starts with its parent's path.
pub const FOLDERS: [&str; 3] = ["", "d/", "d/e.lzo/"];

/// By path. Files of any name hold lzop data, so only the name decides what becomes of one.
pub type Sources = BTreeMap<String, SourceFile>;

pub enum Entry {
    Folder,
    Real(Vec<u8>),
    View { source: String, bytes: Vec<u8> },
}

fn plain_path(path: &str) -> Option<&str> {
    let is_source = path.to_lowercase().ends_with(".lzo");
    is_source.then(|| &path[..path.len() - 4])
}

fn name_of(path: &str) -> &str {
    path.rsplit('/').next().unwrap()
}

fn is_real_file_shown(path: &str, sources: &Sources, options: &Options) -> bool {
    let name = name_of(path);
    let checksummed = name.strip_prefix('.').and_then(|n| n.strip_suffix(".crc"));
    let indexed = checksummed.unwrap_or(name).strip_suffix(".index");
    let is_lzo_view = plain_path(path).is_some();
    let is_plain_view = sources.keys().any(|other| plain_path(other) == Some(path));
    indexed.and_then(plain_path).is_none()
        && (!is_lzo_view && !is_plain_view
            || is_lzo_view && options.shows("lzo")
            || is_plain_view && options.shows("plain"))
}

/// Every real file holds lzop data, so the only content that it can start with is none.
fn is_under_plain_name(path: &str, plain: &str, sources: &Sources) -> bool {
    let winner = sources
        .keys()
        .rfind(|other| plain_path(other) == Some(plain));
    winner.is_some_and(|winner| winner == path)
        && !name_of(plain).is_empty()
        && !FOLDERS.contains(&&*format!("{plain}/"))
        && (!sources.contains_key(plain) || sources[path].content.is_empty())
}

fn part_suffix(plain: &str) -> String {
    match name_of(plain).rsplit_once('.') {
        Some((stem, last)) if !stem.is_empty() && last.starts_with(char::is_alphabetic) => {
            format!(".{last}")
        }
        _ => String::new(),
    }
}

/// Every path in the mount. Whoever takes a name first has it.
pub fn shown(sources: &Sources, options: &Options) -> BTreeMap<String, Entry> {
    let mut shown = BTreeMap::new();
    for folder in &FOLDERS[1..] {
        shown.insert(folder.trim_end_matches('/').to_owned(), Entry::Folder);
    }
    // With the sources hidden, one whose rows are not under its plain name is decoded under its own.
    let decodes_losers = options.shows("plain") && !options.shows("lzo");
    for (path, file) in sources {
        let entry = match plain_path(path) {
            Some(plain) if decodes_losers && !is_under_plain_name(path, plain, sources) => {
                Entry::View {
                    source: path.clone(),
                    bytes: file.content.clone(),
                }
            }
            _ if is_real_file_shown(path, sources, options) => Entry::Real(file.bytes.clone()),
            _ => continue,
        };
        shown.insert(path.clone(), entry);
    }
    // Backwards, since lower-case letters sort last.
    for (path, file) in sources.iter().rev() {
        let Some(plain) = plain_path(path) else {
            continue;
        };
        let view = |bytes: &[u8]| Entry::View {
            source: path.clone(),
            bytes: bytes.to_vec(),
        };
        if options.shows("plain") && !name_of(plain).is_empty() {
            shown.entry(plain.to_owned()).or_insert(view(&file.content));
        }
        if options.shows("index") {
            shown.insert(format!("{path}.index"), view(&file.index));
        }
        let folder = format!("{path}.splits");
        if options.shows("splits") && !sources.contains_key(&folder) {
            let is_csv = plain.ends_with(".csv");
            for (number, part) in file.parts(options, is_csv).iter().enumerate() {
                let name = format!("part-{number:05}{}", part_suffix(plain));
                shown.insert(format!("{folder}/{name}"), view(part));
            }
            shown.insert(folder, Entry::Folder);
        }
    }
    shown
}

//! Listing many small folders of a bucket in a few requests.
//!
//! A table of 120 days by 24 hours has 3,000 folders, and listing each takes a request. But a bucket
//! can also list every key with a prefix, 1,000 at a time. So before a walk enters some sibling
//! folders, one such page shows how many of them fit in a page. The siblings are then grouped by the
//! starts of their names, and all groups are fetched at once. Each folder that a page holds whole is
//! kept as if it had been listed, and the walk finds its listings done.
//!
//! A group's prefix never takes in a sibling that the walk will skip. Whatever is not fetched here,
//! such as a folder of many files, the walk lists in the usual way.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use futures_util::future::try_join_all;
use lzofs_format::error::Result;

use crate::backend::{Item, Page};
use crate::keys::is_usable;
use crate::listings::{Answer, Question};
use crate::site::Session;

const PAGE: usize = 1000;
/// A folder with this many objects is worth a request of its own.
const WIDE: usize = PAGE / 4;
/// Among this many, a wide first folder may be an exception, as one for older data often is.
const MANY_SIBLINGS: usize = 64;
const MAX_ROUNDS: usize = 3;
/// More pages would push the first out of the cache before the walk came to them. The cache is
/// charged for folders too, so a page counts as full at 1,000 keys or 1,000 folders.
const MAX_PAGES: usize = 60;

struct Sibling {
    /// The whole key, with its slash.
    prefix: String,
    is_wanted: bool,
}

/// What one page has settled.
struct Fetched {
    /// Positions among the siblings, of those that are not to be tried again.
    settled: Vec<usize>,
    /// How many such siblings a page holds; `None` if they proved wide.
    per_page: Option<usize>,
}

impl Session {
    pub async fn fetch_subtrees(&self, parent: &str, names: &HashSet<&str>) -> Result<()> {
        let prefix_of = |name: &str| format!("{parent}{name}/");
        let is_known = |name: &&str| {
            self.listings
                .known(&Question::Prefix(prefix_of(name)))
                .is_some()
        };
        if !self.listings.keeps_answers() || names.iter().all(is_known) {
            return Ok(());
        }
        let Answer::Names(entries, _) = &*self.list(parent).await? else {
            return Ok(());
        };
        let folders = entries.iter().filter(|(_, item)| item.is_folder);
        let mut siblings = Vec::from_iter(folders.map(|(name, _)| Sibling {
            prefix: prefix_of(name),
            is_wanted: names.contains(&**name),
        }));
        siblings.sort_unstable_by(|a, b| a.prefix.cmp(&b.prefix));

        let mut first = groups(&siblings, usize::MAX);
        first.truncate(1);
        let mut per_page = self.fetch_groups(&mut siblings, first).await?;
        if per_page.is_none() && names.len() >= MANY_SIBLINGS {
            let last = siblings.iter().rposition(|sibling| sibling.is_wanted);
            let last = Vec::from_iter(last.map(|last| last..last + 1));
            per_page = self.fetch_groups(&mut siblings, last).await?;
        }
        let wanted = siblings.iter_mut().filter(|sibling| sibling.is_wanted);
        let beyond = wanted.skip(per_page.unwrap_or(0) * MAX_PAGES);
        beyond.for_each(|sibling| sibling.is_wanted = false);
        for _ in 0..MAX_ROUNDS {
            if let Some(most) = per_page {
                let groups = groups(&siblings, most);
                per_page = self.fetch_groups(&mut siblings, groups).await?;
            }
        }
        Ok(())
    }

    /// Returns how many siblings a page holds, if any proved small.
    async fn fetch_groups(
        &self,
        siblings: &mut [Sibling],
        groups: Vec<Range<usize>>,
    ) -> Result<Option<usize>> {
        let pages = groups
            .into_iter()
            .map(|group| self.fetch_group(siblings, group));
        let fetched = try_join_all(pages).await?;
        for &at in fetched.iter().flat_map(|page| &page.settled) {
            siblings[at].is_wanted = false;
        }
        Ok(fetched.iter().filter_map(|page| page.per_page).min())
    }

    async fn fetch_group(&self, siblings: &[Sibling], group: Range<usize>) -> Result<Fetched> {
        let start = shared_start(&siblings[group.clone()]);
        // The walk's own listings will wait for a storage that is in trouble.
        let retrier = self.retrier.impatient();
        let page = retrier.run(|| self.backend.list_deep(start)).await?;
        let mut fetched = Fetched {
            settled: vec![group.start],
            per_page: None,
        };
        let Some(Page { items, next }) = page.filter(is_deep).filter(keeps_folders_together) else {
            return Ok(fetched);
        };
        // The page may end in the middle of its last folder.
        let cut_at = next.and(items.last().map(|(key, _)| key.clone()));
        let mut by_sibling: BTreeMap<usize, Vec<(String, Item)>> = BTreeMap::new();
        for (key, item) in items {
            let at = siblings.partition_point(|sibling| sibling.prefix <= key);
            let holds = |at: usize, key: &str| key.starts_with(&siblings[at].prefix);
            if let Some(at) = at.checked_sub(1).filter(|&at| holds(at, &key))
                && !cut_at.as_ref().is_some_and(|last| holds(at, last))
            {
                by_sibling.entry(at).or_default().push((key, item));
            }
        }
        let (whole, mut keys, mut folders) = (by_sibling.len(), 0, 0);
        for (at, items) in by_sibling {
            keys += items.len();
            for (prefix, items) in listings_of(&siblings[at].prefix, items) {
                let answer = self.whole_listing(&prefix, items).await?;
                self.listings
                    .keep(&Question::Prefix(prefix), answer)
                    .await?;
                folders += 1;
            }
            fetched.settled.push(at);
        }
        fetched.per_page =
            (keys < folders * WIDE).then(|| (PAGE * whole / keys.max(folders)).max(1));
        Ok(fetched)
    }
}

/// A server that always stops at a slash would make every folder look empty.
fn is_deep(page: &Page) -> bool {
    page.items.iter().all(|(_, item)| !item.is_folder)
}

/// A page that is not the last shows a folder whole only if keys come in order, as they do from all
/// but S3's directory buckets. Servers that keep keys as paths order them name by name.
fn keeps_folders_together(page: &Page) -> bool {
    let keys = || page.items.iter().map(|(key, _)| key);
    page.next.is_none()
        || keys().is_sorted()
        || keys().is_sorted_by(|a, b| a.split('/').le(b.split('/')))
}

/// What a listing of each folder would give, from all the keys below `top`.
fn listings_of(top: &str, items: Vec<(String, Item)>) -> BTreeMap<String, Vec<(String, Item)>> {
    let mut listings: BTreeMap<String, Vec<(String, Item)>> = BTreeMap::new();
    'keys: for (key, item) in items {
        let mut folder = top;
        while let Some((name, _)) = key[folder.len()..].split_once('/') {
            let subfolder = &key[..folder.len() + name.len() + 1];
            let listing = listings.entry(folder.into()).or_default();
            if listing.last().is_none_or(|last| last.0 != subfolder) {
                listing.push((subfolder.into(), Item::folder()));
            }
            if !is_usable(name) {
                continue 'keys;
            }
            folder = subfolder;
        }
        listings.entry(folder.into()).or_default().push((key, item));
    }
    listings
}

/// Of the prefixes of some siblings in order.
fn shared_start(siblings: &[Sibling]) -> &str {
    let (first, last) = (&siblings[0].prefix, &siblings[siblings.len() - 1].prefix);
    let mut pairs = first.char_indices().zip(last.chars());
    let difference = pairs.find(|((_, one), other)| one != other);
    difference.map_or(first, |((at, _), _)| &first[..at])
}

/// The wanted siblings, in runs of at most `most` whose shared start no other sibling has.
fn groups(siblings: &[Sibling], most: usize) -> Vec<Range<usize>> {
    let wanted = siblings.iter().filter(|sibling| sibling.is_wanted).count();
    if wanted == 0 {
        return Vec::new();
    } else if wanted == siblings.len() && wanted <= most {
        return Vec::from_iter(Some(0..wanted));
    }
    let shared = shared_start(siblings).len();
    let next_character = |sibling: &Sibling| sibling.prefix[shared..].chars().next();
    let (mut all, mut start) = (Vec::new(), 0);
    for run in siblings.chunk_by(|a, b| next_character(a) == next_character(b)) {
        let within = groups(run, most).into_iter();
        all.extend(within.map(|group| start + group.start..start + group.end));
        start += run.len();
    }
    all
}

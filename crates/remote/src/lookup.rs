//! Finding names with few requests.

use std::collections::HashSet;
use std::sync::Arc;

use lzofs_format::error::{Error, Result, if_present};

use crate::backend::{Item, Page, READ, SEARCH};
use crate::keys::is_usable;
use crate::listings::{Answer, Names, Question};
use crate::site::Session;

/// Hadoop's older S3 clients mark a folder with an empty object of this suffix.
const FOLDER_MARKER: &str = "_$folder$";

impl Session {
    /// `prefix` is empty or ends in a slash. The answer is [`Answer::Names`].
    pub async fn list(&self, prefix: &str) -> Result<Arc<Answer>> {
        let question = Question::Prefix(prefix.into());
        let ask = async {
            let items = self.pages(prefix, None).await?;
            let left_out = |key: &str| tracing::warn!("left out {key:?}, which cannot be a path");
            Ok(Answer::Names(names_in(prefix, items, left_out)))
        };
        self.listings.answer(&question, ask).await
    }

    /// One listing of the keys that start alike answers for `a`, `a.lzo`, `a.lzo.index` and so on.
    pub async fn look_up(&self, key: &str) -> Result<Option<Item>> {
        let (folder, name) = key.split_at(key.rfind('/').map_or(0, |slash| slash + 1));
        let pick = |answer: &Answer| match answer {
            Answer::Names(names) => {
                let found = names.binary_search_by(|(known, _)| (**known).cmp(name));
                Some(found.ok().map(|at| names[at].1.clone()))
            }
            _ => None,
        };
        let mut known = Question::all_about(key).filter_map(|asked| self.listings.known(&asked));
        if let Some(item) = known.find_map(|answer| pick(&answer)) {
            return Ok(item);
        }
        let dot = name.match_indices('.').find(|&(at, _)| at > 0);
        let stem = dot.map(|(at, _)| &key[..folder.len() + at]);
        let mut refusal = None;
        for prefix in stem.into_iter().chain([key]) {
            if !self.backend.is_flat() || refusal.is_some() {
                break;
            }
            let ask = self.first_page(folder, prefix);
            let question = Question::Prefix(prefix.into());
            let answer = self.listings.answer(&question, ask).await?;
            if let Some(item) = pick(&answer) {
                return Ok(item);
            } else if let Answer::Refused(error) = &*answer {
                refusal = Some(error.clone());
            }
        }
        match self.look_up_alone(key).await {
            // A reply to HEAD has no body, and so gives no reason.
            Err(error @ Error::Refused(_)) => Err(refusal.unwrap_or(error)),
            result => result,
        }
    }

    /// What everybody may do with the folder of a prefix, given that they must pass through those
    /// above it.
    pub async fn public_rights(&self, prefix: &str) -> Result<u32> {
        if !self.backend.has_permissions() {
            return Ok(READ | SEARCH);
        }
        let rights_of = |item: Option<Item>| item.map_or(0, |item| item.public_rights);
        let mut rights = rights_of(self.look_up_alone("").await?);
        let ends = prefix.match_indices('/').map(|(end, _)| end);
        for end in ends {
            if rights & SEARCH == 0 {
                return Ok(0);
            }
            rights = rights_of(self.look_up(&prefix[..end]).await?);
        }
        Ok(rights)
    }

    /// Whether anything is under a prefix.
    pub async fn has_folder(&self, prefix: &str) -> Result<bool> {
        Ok(!self.pages(prefix, Some(1)).await?.is_empty())
    }

    async fn look_up_alone(&self, key: &str) -> Result<Option<Item>> {
        let name = key.rsplit('/').next().unwrap_or(key);
        let ask = async {
            let names = self.ask_about(key).await?.map(|item| (name.into(), item));
            Ok(Answer::Names(names.into_iter().collect()))
        };
        let question = Question::Key(key.into());
        Ok(match &*self.listings.answer(&question, ask).await? {
            Answer::Names(names) => names.first().map(|(_, item)| item.clone()),
            _ => None,
        })
    }

    /// Goes on to the last page, or until it has `enough`. Any page may be empty though more
    /// follow, as where S3 has walked past many deleted keys.
    async fn pages(&self, prefix: &str, enough: Option<usize>) -> Result<Vec<(String, Item)>> {
        let Page {
            mut items,
            mut next,
        } = self.page(prefix, None, enough).await?;
        let mut tokens = HashSet::new();
        while let Some(token) = next.filter(|_| enough.is_none_or(|count| items.len() < count)) {
            if !tokens.insert(token.clone()) {
                return Err(Error::failed("the server repeats a page of its listing"));
            }
            // Full pages get through a run of deleted keys sooner.
            let mut page = self.page(prefix, Some(&token), None).await?;
            items.append(&mut page.items);
            next = page.next;
        }
        Ok(items)
    }

    async fn first_page(&self, folder: &str, prefix: &str) -> Result<Answer> {
        match self.page(prefix, None, None).await {
            Ok(Page { next: Some(_), .. }) => Ok(Answer::TooMany),
            Ok(page) => Ok(Answer::Names(names_in(folder, page.items, |_| ()))),
            // Many may read an object who may not list its folder.
            Err(error @ Error::Refused(_)) => Ok(Answer::Refused(error)),
            Err(error) => Err(error),
        }
    }

    async fn ask_about(&self, key: &str) -> Result<Option<Item>> {
        let mut refusal = None;
        if self.backend.is_flat() {
            match self.has_folder(&format!("{key}/")).await {
                Ok(true) => return Ok(Some(Item::folder())),
                Ok(false) => {}
                Err(error @ Error::Refused(_)) => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        let head = self.retrier.run(|| self.backend.head(key));
        match (if_present(head.await)?, refusal) {
            // It may be a folder.
            (None, Some(refusal)) => Err(refusal),
            (item, _) => Ok(item.filter(|_| !key.ends_with(FOLDER_MARKER))),
        }
    }

    async fn page(&self, prefix: &str, token: Option<&str>, most: Option<usize>) -> Result<Page> {
        let list = || self.backend.list(prefix, token, most);
        self.retrier.run(list).await
    }
}

fn names_in(folder: &str, items: Vec<(String, Item)>, left_out: impl Fn(&str)) -> Names {
    let named = items.into_iter().filter_map(|(key, item)| {
        let rest = key.strip_prefix(folder).unwrap_or("/");
        let (name, item) = match rest.strip_suffix('/') {
            Some(name) if item.is_folder => (name, item),
            Some(name) => (name, Item::folder()),
            None if rest.is_empty() || rest.ends_with(FOLDER_MARKER) => return None,
            None => (rest, item),
        };
        if !is_usable(name) {
            left_out(&key);
            return None;
        }
        Some((name.into(), item))
    });
    let mut names: Names = named.collect();
    // Of a folder and a file with one name, the folder comes first and stays.
    names.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.is_folder.cmp(&a.1.is_folder)));
    names.dedup_by(|a, b| a.0 == b.0);
    names
}

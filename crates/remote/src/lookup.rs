//! Finding names with few requests.

use std::collections::HashSet;
use std::ffi::OsString;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use lzofs_format::error::{Error, Result, if_present};
use lzofs_storage::Unlisted;

use crate::backend::{Item, Page, READ, SEARCH};
use crate::keys::is_usable;
use crate::listings::{Answer, Names, Question};
use crate::site::Session;

/// Hadoop's older S3 clients mark a folder with an empty object of this suffix.
const FOLDER_MARKER: &str = "_$folder$";

/// Of a prefix that ends in a slash.
enum Contents {
    Nothing,
    OnlyItsMarker,
    Keys,
}

impl Session {
    /// `prefix` is empty or ends in a slash. The answer is [`Answer::Names`].
    pub async fn list(&self, prefix: &str) -> Result<Arc<Answer>> {
        let question = Question::Prefix(prefix.into());
        let ask = async {
            let items = self.pages(prefix, None).await?;
            self.whole_listing(prefix, items).await
        };
        self.listings.answer(&question, ask).await
    }

    /// The answer for a folder of which these are all the items.
    pub async fn whole_listing(&self, prefix: &str, items: Vec<(String, Item)>) -> Result<Answer> {
        let (names, odd) = self.names_in(prefix, items).await?;
        for (key, _) in odd.iter().filter(|odd| !odd.0.ends_with(FOLDER_MARKER)) {
            tracing::warn!(
                "left out {:?}, which cannot be a path",
                format!("{prefix}{key}")
            );
        }
        Ok(Answer::Names(names, odd))
    }

    pub async fn unlisted(&self, prefix: &str) -> Result<Vec<Unlisted>> {
        let (answer, mut unlisted) = (self.list(prefix).await?, Vec::new());
        let Answer::Names(_, odd) = &*answer else {
            return Ok(unlisted);
        };
        for (key, item) in odd {
            if let Some(folder) = key.strip_suffix(FOLDER_MARKER) {
                unlisted.push(Unlisted::EmptyFolder(folder.into()));
            } else if item.is_folder {
                let odd_prefix = format!("{prefix}{key}");
                match self
                    .retrier
                    .run(|| self.backend.list_deep(&odd_prefix))
                    .await?
                {
                    Some(Page { items, next: None }) => {
                        let filled = items.iter().filter(|(_, item)| item.size > 0);
                        let keys = filled.map(|(key, _)| key.strip_prefix(prefix).unwrap_or(key));
                        unlisted.extend(keys.map(|key| Unlisted::Unreachable(key.into())));
                    }
                    _ => unlisted.push(Unlisted::Unreachable(key.to_string())),
                }
            } else if item.size > 0 {
                unlisted.push(Unlisted::Unreachable(key.to_string()));
            }
        }
        Ok(unlisted)
    }

    /// One listing of the keys that start alike answers for `a`, `a.lzo`, `a.lzo.index` and so on.
    pub async fn look_up(&self, key: &str) -> Result<Option<Item>> {
        let (folder, name) = key.split_at(key.rfind('/').map_or(0, |slash| slash + 1));
        let pick = |answer: &Answer| match answer {
            Answer::Names(names, _) => {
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
            let mut answer = self.listings.answer(&question, ask).await?;
            if let Answer::TooMany(lookups) = &*answer {
                let lookups = lookups.fetch_add(1, Relaxed) + 1;
                if let Some(all) = self.all_pages_after(lookups, folder, prefix).await? {
                    answer = self.listings.keep(&question, all).await?;
                }
            }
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

    /// The names in `folder` that begin with `start`, which ends in a dot. `None` unless one request
    /// tells them all.
    pub async fn names_starting(&self, folder: &str, start: &str) -> Result<Option<Vec<OsString>>> {
        let pick = |answer: &Answer| match answer {
            Answer::Names(names, _) => {
                let from = names.partition_point(|(name, _)| **name < *start);
                let alike = names[from..].iter().map(|(name, _)| &**name);
                let alike = alike.take_while(|name| name.starts_with(start));
                Some(alike.map(OsString::from).collect())
            }
            _ => None,
        };
        let prefix = format!("{folder}{start}");
        let wider = Question::all_about(&prefix).filter(|it| matches!(it, Question::Prefix(_)));
        let mut known = wider.filter_map(|asked| self.listings.known(&asked));
        if let Some(names) = known.find_map(|answer| pick(&answer)) {
            return Ok(Some(names));
        }
        let (question, ask) = (
            Question::Prefix(prefix.clone()),
            self.first_page(folder, &prefix),
        );
        let answer = if_present(self.listings.answer(&question, ask).await)?;
        Ok(answer.map_or(Some(Vec::new()), |answer| pick(&answer)))
    }

    /// Once many lookups have wanted names that start alike, as those of a set of volumes do, all
    /// such names are fetched, if that takes fewer requests than those lookups have.
    async fn all_pages_after(
        &self,
        lookups: usize,
        folder: &str,
        prefix: &str,
    ) -> Result<Option<Answer>> {
        if !matches!(lookups, 16 | 64) {
            return Ok(None);
        }
        let too_many = lookups * 500;
        let items = self.pages(prefix, Some(too_many)).await?;
        if items.len() >= too_many {
            return Ok(None);
        }
        let (names, odd) = self.names_in(folder, items).await?;
        Ok(Some(Answer::Names(names, odd)))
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
            Ok(Answer::Names(names.into_iter().collect(), Names::new()))
        };
        let question = Question::Key(key.into());
        Ok(match &*self.listings.answer(&question, ask).await? {
            Answer::Names(names, _) => names.first().map(|(_, item)| item.clone()),
            _ => None,
        })
    }

    /// Goes on to the last page, or until it has `enough`. Any page may be empty though more
    /// follow, as where S3 has walked past many deleted keys.
    async fn pages(&self, prefix: &str, enough: Option<usize>) -> Result<Vec<(String, Item)>> {
        let Page {
            mut items,
            mut next,
        } = self
            .page(prefix, None, enough.filter(|&few| few < 1000))
            .await?;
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
            Ok(Page { next: Some(_), .. }) => Ok(Answer::TooMany(0.into())),
            Ok(page) => {
                let (names, odd) = self.names_in(folder, page.items).await?;
                Ok(Answer::Names(names, odd))
            }
            // Many may read an object who may not list its folder.
            Err(error @ Error::Refused(_)) => Ok(Answer::Refused(error)),
            Err(error) => Err(error),
        }
    }

    async fn contents_of(&self, prefix: &str) -> Result<Contents> {
        let items = self.pages(prefix, Some(2)).await?;
        Ok(match items.iter().any(|(key, _)| key != prefix) {
            true => Contents::Keys,
            false if items.is_empty() => Contents::Nothing,
            false => Contents::OnlyItsMarker,
        })
    }

    async fn ask_about(&self, key: &str) -> Result<Option<Item>> {
        let (mut refusal, mut marked_folder) = (None, None);
        if self.backend.is_flat() {
            match self.contents_of(&format!("{key}/")).await {
                Ok(Contents::Nothing) => {}
                Ok(Contents::OnlyItsMarker) => marked_folder = Some(Item::folder()),
                Ok(Contents::Keys) => return Ok(Some(Item::folder())),
                Err(error @ Error::Refused(_)) => refusal = Some(error),
                Err(error) => return Err(error),
            }
        }
        let head = self.retrier.run(|| self.backend.head(key));
        match (if_present(head.await)?, refusal) {
            // It may be a folder.
            (None, Some(refusal)) => Err(refusal),
            (Some(item), _) if item.size == 0 && marked_folder.is_some() => Ok(marked_folder),
            (item, _) => Ok(item
                .filter(|_| !key.ends_with(FOLDER_MARKER))
                .or(marked_folder)),
        }
    }

    async fn page(&self, prefix: &str, token: Option<&str>, most: Option<usize>) -> Result<Page> {
        let list = || self.backend.list(prefix, token, most);
        self.retrier.run(list).await
    }

    /// The names in `folder`, and the keys that are no name's.
    async fn names_in(&self, folder: &str, items: Vec<(String, Item)>) -> Result<(Names, Names)> {
        let (mut all, mut odd) = (Names::new(), Names::new());
        for (key, item) in items {
            let rest = key.strip_prefix(folder).unwrap_or("/");
            let (name, item) = match rest.strip_suffix('/') {
                Some(name) if item.is_folder => (name, item),
                Some(name) => (name, Item::folder()),
                None if rest.is_empty() => continue,
                None => (rest, item),
            };
            match is_usable(name) && !rest.ends_with(FOLDER_MARKER) {
                true => all.push((name.into(), item)),
                false => odd.push((rest.into(), item)),
            }
        }
        all.sort_by(|a, b| a.0.cmp(&b.0).then(b.1.is_folder.cmp(&a.1.is_folder)));
        let mut names = Names::with_capacity(all.len());
        for (name, item) in all {
            // Of a folder and an object with one name, the folder stays, unless it is a bare marker.
            match names.last_mut().filter(|last| last.0 == name) {
                None => names.push((name, item)),
                Some(last) if item.size == 0 || !last.1.is_folder => {}
                Some(last) => match self.contents_of(&format!("{folder}{name}/")).await? {
                    Contents::Keys => odd.push((name, item)),
                    _ => last.1 = item,
                },
            }
        }
        Ok((names, odd))
    }
}

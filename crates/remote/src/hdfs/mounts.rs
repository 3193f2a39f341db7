//! From a URL's keys to places in clusters. A `viewfs://` URL has a table of links, and an `hdfs://`
//! URL is a table whose one link is the root.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use lzofs_format::error::Result;
use lzofs_storage::Url;

use super::cluster::{Cluster, Place};
use super::settings::Settings;
use crate::keys::{absent, invalid};

/// By key. A link that cannot be followed fails only those who follow it.
pub struct Mounts(BTreeMap<String, Result<Place>>);

impl Mounts {
    pub async fn of(url: &Url) -> Result<Self> {
        let settings = Arc::new(Settings::load()?);
        let authority = url.authority_and_key().0;
        let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
        let user = user.split(':').next().filter(|user| !user.is_empty());
        let default = (settings.get("fs.defaultFS")).and_then(|fs| split(fs, url.scheme_name()));
        let host = Some(host).filter(|host| !host.is_empty());
        let host = host.or(default
            .map(|(host, _)| host)
            .filter(|host| !host.is_empty()));
        let targets = match url.scheme_name() {
            "viewfs" => links(&settings, host.unwrap_or("default"))?,
            _ => {
                let why =
                    "fs.defaultFS names no hdfs:// cluster; check the URL and HADOOP_CONF_DIR";
                let host = host.ok_or_else(|| invalid(why))?;
                vec![(String::new(), format!("hdfs://{host}"))]
            }
        };
        let (mut clusters, mut table) = (HashMap::new(), BTreeMap::new());
        for (key, target) in &targets {
            let Some((host, path)) = split(target, "hdfs") else {
                let why =
                    format!("the viewfs link /{key} leads out of HDFS, which is not supported");
                table.insert(key.clone(), Err(invalid(why)));
                continue;
            };
            if !clusters.contains_key(host) {
                clusters.insert(host, Cluster::at(host, user, &settings).await.map(Arc::new));
            }
            let path = format!("/{}", path.trim_matches('/'));
            let place = clusters[host]
                .clone()
                .map(|cluster| Place { cluster, path });
            table.insert(key.clone(), place);
        }
        Ok(Self(table))
    }

    /// By the longest link that the key is in.
    pub fn place(&self, key: &str) -> Result<Place> {
        let mut links = self.0.iter().rev();
        let found = links.find_map(|(link, place)| Some((place, within(link, key)?)));
        let (place, rest) = found.ok_or_else(absent)?;
        Ok(place.clone()?.join(rest))
    }

    /// The names in a folder that are links or lead to some.
    pub fn names_below(&self, key: &str) -> BTreeSet<&str> {
        let below = self.0.keys().filter_map(|link| within(key, link));
        let names = below.filter_map(|rest| rest.split('/').next());
        names.filter(|name| !name.is_empty()).collect()
    }
}

/// The rest of a key, if it is `folder` or below it.
fn within<'a>(folder: &str, key: &'a str) -> Option<&'a str> {
    match key.strip_prefix(folder)? {
        rest if folder.is_empty() || rest.is_empty() => Some(rest),
        rest => rest.strip_prefix('/'),
    }
}

/// The host and the path of a URL of this scheme.
fn split<'a>(url: &'a str, scheme: &str) -> Option<(&'a str, &'a str)> {
    let rest = url.strip_prefix(scheme)?.strip_prefix("://")?;
    Some(rest.split_once('/').unwrap_or((rest, "")))
}

/// Each key of a mount table, with the URL that it stands for.
fn links(settings: &Settings, table: &str) -> Result<Vec<(String, String)>> {
    let (start, mut links) = (format!("fs.viewfs.mounttable.{table}."), Vec::new());
    for (name, target) in &settings.values {
        let Some(name) = name.strip_prefix(&start) else {
            continue;
        };
        match name.split_once('.').unwrap_or((name, "")) {
            ("link" | "linkFallback" | "linkMergeSlash", path) => {
                links.push((path.trim_matches('/').into(), target.clone()));
            }
            // To skip such a link would show other files in its place.
            (kind, _) if kind.starts_with("link") => {
                return Err(invalid(format!("viewfs's {kind} is not supported")));
            }
            _ => {}
        }
    }
    let why =
        format!("there is no viewfs mount table {table:?}; check the URL and HADOOP_CONF_DIR");
    match links.is_empty() {
        true => Err(invalid(why)),
        false => Ok(links),
    }
}

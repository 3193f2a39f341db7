//! One file on a web server. Only GET is used, since a presigned URL allows nothing else.

use std::ops::Range;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt};
use http::StatusCode;
use http::header::{self, HeaderName};
use lzofs_format::error::{Error, Result};
use lzofs_storage::{Mark, Url};
use reqwest::{RequestBuilder, Response};

use crate::backend::{Attempt, Backend, Chunks, Fault, Item, Multipart, Page, Ranges};
use crate::keys::{absent, invalid, key_of};
use crate::refusal::{broken, refusal};
use crate::retry::Meter;
use crate::transport::Transport;

pub struct Web {
    url: reqwest::Url,
    name: String,
    transport: Transport,
}

impl Web {
    pub fn new(url: &Url) -> Result<Self> {
        Ok(Self {
            name: key_of(url)?.into(),
            transport: Transport::new(None),
            url: reqwest::Url::parse(url.with_secrets()).map_err(invalid)?,
        })
    }

    async fn get(&self, more: impl FnOnce(RequestBuilder) -> RequestBuilder) -> Attempt<Response> {
        let request = self.transport.client(true)?.get(self.url.clone());
        let request = more(request.header(header::ACCEPT_ENCODING, "identity"));
        Meter::current().count_request();
        request.send().await.map_err(broken)
    }

    fn item_of(&self, reply: &Response) -> Item {
        let etag = text(reply, header::ETAG).unwrap_or_default();
        let modified = text(reply, header::LAST_MODIFIED)
            .and_then(|date| httpdate::parse_http_date(date).ok())
            .and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok());
        let (start, size) = extent(reply);
        // A query may pick the file, but no address holds it.
        let variant = format!(
            "\n{}",
            without_signing(self.url.query().unwrap_or_default())
        );
        let modified = (modified.map_or(0, |time| time.as_secs() as i64), 0);
        let length = size.unwrap_or(0);
        let mark = Mark::of_tag(etag, &variant)
            .or(Mark::of_time(length, modified, &variant))
            .or((size == Some(0)).then_some(Mark::OF_NOTHING));
        Item {
            tag: etag.into(),
            is_unseekable: size != Some(0) && (start.is_none() || size.is_none() || mark.is_none()),
            ..Item::file(length, modified, mark.unwrap_or_else(Mark::unique))
        }
    }
}

/// What a signed query has besides the parameters of its signature, which pick nothing. The result is
/// part of the index store's keys, and is empty for the usual URLs of S3, Google and Azure.
fn without_signing(query: &str) -> String {
    const PREFIXES: [&str; 4] = ["x-amz-", "x-goog-", "x-oss-", "response-"];
    const NAMES: &str =
        "awsaccesskeyid googleaccessid ossaccesskeyid expires key-pair-id policy x-id";
    // These are too short to mean anything without Azure's `sv`.
    const AZURE_NAMES: &str = "sv ss srt sr sp st se sip spr si sdd ses skoid sktid skt ske sks skv \
                               saoid suoid scid skdutid sduoid rscc rscd rsce rscl rsct";
    let name_of = |pair: &str| pair.split('=').next().unwrap_or_default().to_lowercase();
    let is_signature = |name: &str| name == "sig" || name.ends_with("signature");
    let names: Vec<String> = query.split('&').map(name_of).collect();
    if !names.iter().any(|name| is_signature(name)) {
        return query.into();
    }
    let is_azure = names.iter().any(|name| name == "sv");
    let signs = |name: &str| {
        let is_in = |list: &str| list.split(' ').any(|listed| listed == name);
        is_signature(name)
            || PREFIXES.iter().any(|prefix| name.starts_with(prefix))
            || is_in(NAMES)
            || is_azure && is_in(AZURE_NAMES)
    };
    Vec::from_iter(query.split('&').filter(|pair| !signs(&name_of(pair)))).join("&")
}

fn text(reply: &Response, name: HeaderName) -> Option<&str> {
    reply.headers().get(name)?.to_str().ok()
}

/// Where a partial reply starts, and the size of the whole file.
fn extent(reply: &Response) -> (Option<u64>, Option<u64>) {
    if reply.status() == StatusCode::OK {
        return (None, reply.content_length());
    }
    let range = text(reply, header::CONTENT_RANGE).and_then(|text| text.strip_prefix("bytes "));
    let (range, size) = range.and_then(|text| text.split_once('/')).unzip();
    let start = range.and_then(|range| range.split('-').next()?.parse().ok());
    (start, size.and_then(|size| size.parse().ok()))
}

fn read_only<T>() -> Attempt<T> {
    Err(Error::new(
        std::io::ErrorKind::PermissionDenied,
        "a web URL cannot be written",
    )
    .into())
}

#[async_trait]
impl Backend for Web {
    fn is_flat(&self) -> bool {
        false
    }

    async fn list(&self, _: &str, _: Option<&str>, _: Option<usize>) -> Attempt<Page> {
        let items = vec![(self.name.clone(), self.head(&self.name).await?)];
        Ok(Page { items, next: None })
    }

    async fn head(&self, key: &str) -> Attempt<Item> {
        if key != self.name {
            return Err(absent().into());
        }
        let reply = (self.get(|request| request.header(header::RANGE, "bytes=0-0"))).await?;
        match reply.status() {
            StatusCode::OK | StatusCode::PARTIAL_CONTENT => Ok(self.item_of(&reply)),
            // There is no first byte.
            StatusCode::RANGE_NOT_SATISFIABLE => Ok(Item::file(0, (0, 0), Mark::OF_NOTHING)),
            _ => Err(refusal(reply).await),
        }
    }

    fn open(self: Arc<Self>, _: &str, item: &Item) -> Box<dyn Ranges> {
        Box::new(WebFile(self, item.clone()))
    }

    async fn begin(self: Arc<Self>, _: &str) -> Attempt<Arc<dyn Multipart>> {
        read_only()
    }

    async fn remove(&self, _: &str) -> Attempt<()> {
        read_only()
    }
}

struct WebFile(Arc<Web>, Item);

#[async_trait]
impl Ranges for WebFile {
    async fn read(&self, range: Range<u64>, _: bool) -> Attempt<Chunks> {
        let Self(web, opened) = self;
        let etag = &*opened.tag;
        if range.start > 0 && etag.is_empty() && opened.modified.0 == 0 {
            let why = "the reply was cut short, and the server gives no version to go on with";
            return Err(Error::failed(why).into());
        }
        let conditions = |mut request: RequestBuilder| {
            // A weak tag matches nothing.
            if etag.starts_with('"') {
                request = request.header(header::IF_MATCH, etag);
            }
            let bytes = format!("bytes={}-{}", range.start, range.end - 1);
            match opened.is_unseekable {
                true => request,
                false => request.header(header::RANGE, bytes),
            }
        };
        let reply = web.get(conditions).await?;
        if !matches!(reply.status(), StatusCode::OK | StatusCode::PARTIAL_CONTENT) {
            return Err(refusal(reply).await);
        }
        let (now, (start, size)) = (web.item_of(&reply), extent(&reply));
        let has_new_time = etag.is_empty() && now.modified != opened.modified;
        let has_new_size = opened.size > 0 && size.is_some_and(|size| size != opened.size);
        if now.tag != opened.tag || has_new_time || has_new_size {
            return Err(Error::Changed.into());
        }
        let is_whole_file = reply.status() == StatusCode::OK;
        if start != Some(range.start) && !is_whole_file {
            return Err(Fault::passing("the server sent another range"));
        }
        // From a whole file, what is before and after the range is dropped.
        let mut position = start.unwrap_or(0);
        let chunks = reply.bytes_stream().map_err(broken).map_ok(move |chunk| {
            let within = |at: u64| at.saturating_sub(position).min(chunk.len() as u64) as usize;
            let wanted = chunk.slice(within(range.start)..within(range.end));
            position += chunk.len() as u64;
            wanted
        });
        let meter = Meter::current();
        let chunks = chunks.try_filter(move |chunk| {
            meter.note_progress();
            std::future::ready(!chunk.is_empty())
        });
        Ok(chunks.boxed())
    }
}

#[cfg(test)]
mod tests {
    use super::without_signing;

    #[test]
    fn a_mark_keeps_all_of_a_query_but_its_signing() {
        for (query, kept) in [
            ("X-Amz-Date=1&X-Amz-Signature=a&x-id=GetObject", ""),
            ("AWSAccessKeyId=a&Signature=b&Expires=1", ""),
            ("X-Goog-Expires=1&X-Goog-Signature=a", ""),
            ("sp=r&st=1&se=2&spr=https&sv=3&sr=b&skv=4&saoid=5&sig=a", ""),
            ("versionId=7&X-Amz-Signature=a", "versionId=7"),
            ("file=a&st=b&sig=c", "file=a&st=b"),
            ("file=a&policy=b", "file=a&policy=b"),
        ] {
            assert_eq!(without_signing(query), kept);
        }
    }
}

//! The HTTP client. Every failure leaves it as a [`Fault`].

use std::collections::HashMap;
use std::io::ErrorKind;
use std::time::Duration;

use async_trait::async_trait;
use http::{HeaderMap, Method, StatusCode};
use http_body_util::BodyExt;
use lzofs_format::error::{Error, Result};
use lzofs_threads::PerProcess;
use lzofs_threads::sync::Mutex;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};
use reqwest::redirect::Policy;

use crate::backend::{Attempt, Fault};
use crate::keys::{invalid, variable};
use crate::refusal::{broken, check_completion, refusal, root_cause, whole_body};
use crate::retry::Meter;
use crate::{tls, xml};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// S3 closes a connection that has been idle for 20 seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_XML: usize = 64 << 20;
/// In the name of a header.
const SECRET_WORDS: [&str; 5] = ["authorization", "token", "key", "secret", "identity"];

/// Marks a request whose reply needs [`xml::disguise_keys`].
#[derive(Clone)]
pub struct IsListing;

/// Carries requests, among them those that `object_store` has made and signed.
#[derive(Clone, Debug)]
pub struct Transport {
    /// Of certificates to trust besides the system's.
    bundle: Option<String>,
}

impl Transport {
    /// `AWS_CA_BUNDLE` overrides `bundle`.
    pub fn new(bundle: Option<&str>) -> Self {
        let bundle = variable("AWS_CA_BUNDLE").or(bundle.map(String::from));
        Self { bundle }
    }

    /// Sites that trust the same certificates share their connections.
    pub fn client(&self, follows_redirects: bool) -> Result<reqwest::Client> {
        type Clients = HashMap<(Option<String>, bool), reqwest::Client>;
        static CLIENTS: PerProcess<Mutex<Clients>> = PerProcess::new();
        let mut clients = CLIENTS.get(Mutex::default).lock();
        let key = (self.bundle.clone(), follows_redirects);
        if let Some(client) = clients.get(&key) {
            return Ok(client.clone());
        }
        let client = reqwest::Client::builder()
            .tls_backend_preconfigured(tls::configuration(self.bundle.as_deref())?)
            .user_agent(concat!("lzofs/", env!("CARGO_PKG_VERSION")))
            // One connection of HTTP/2 is slower than many of HTTP/1.
            .http1_only()
            .redirect(match follows_redirects {
                true => Policy::default(),
                false => Policy::none(),
            })
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build();
        let client = client.map_err(|error| invalid(root_cause(&error)))?;
        Ok(clients.entry(key).or_insert(client).clone())
    }

    /// Whatever the status of the reply. A redirect is followed only where no secret could go with
    /// it, in a header, the query or the body.
    pub async fn send(&self, request: reqwest::Request) -> Attempt<reqwest::Response> {
        let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.contains(word));
        let is_public = matches!(*request.method(), Method::GET | Method::HEAD)
            && !request
                .headers()
                .keys()
                .any(|name| is_secret(name.as_str()))
            && !request.url().query_pairs().any(|(name, _)| name == "sig");
        Meter::current().count_request();
        self.client(is_public)?
            .execute(request)
            .await
            .map_err(broken)
    }

    async fn carry(&self, request: HttpRequest) -> Attempt<HttpResponse> {
        let is_listing = request.extensions().get::<IsListing>().is_some();
        let is_completion = request.method() == Method::POST
            && (request.uri().query()).is_some_and(|query| query.contains("uploadId="));
        let (sent, received) = (Meter::current(), Meter::current());
        let request = request.map(|body| match body.as_bytes() {
            Some(bytes) => reqwest::Body::from(bytes.clone()),
            None => reqwest::Body::wrap(body.map_frame(move |f| (sent.note_progress(), f).1)),
        });
        let mut reply = self.send(request.try_into().map_err(broken)?).await?;
        if !reply.status().is_success() {
            return Err(refusal(reply).await);
        }
        check_is_as_stored(reply.headers())?;
        // `object_store` fails on any header that is not ASCII, and none that we need can be.
        let foreign = reply
            .headers()
            .iter()
            .filter(|(_, text)| text.to_str().is_err());
        for name in Vec::from_iter(foreign.map(|(name, _)| name.clone())) {
            reply.headers_mut().remove(name);
        }
        if is_listing && reply.status() == StatusCode::OK {
            let listing = whole_body(reply, MAX_XML).await?;
            let listing = xml::disguise_keys(&String::from_utf8_lossy(&listing))?;
            return Ok(HttpResponse::new(listing.into()));
        } else if is_completion {
            let outcome = whole_body(reply, MAX_XML).await?;
            check_completion(&String::from_utf8_lossy(&outcome))?;
            return Ok(HttpResponse::new(outcome.into()));
        }
        Ok(http::Response::from(reply).map(|body| {
            let body = body.map_frame(move |frame| (received.note_progress(), frame).1);
            HttpResponseBody::new(body.map_err(|error| carried(broken(error))))
        }))
    }
}

/// Google unpacks such an object on its way out, so it has neither its listed size nor ranges.
fn check_is_as_stored(headers: &HeaderMap) -> Result<()> {
    let is_gzip = |name: &str| headers.get(name).is_some_and(|value| value == "gzip");
    match is_gzip("x-goog-stored-content-encoding") && !is_gzip("content-encoding") {
        true => Err(Error::new(
            ErrorKind::Unsupported,
            "the object is stored with Content-Encoding: gzip, and gzip transcoding is not \
             supported: upload it without that encoding",
        )),
        false => Ok(()),
    }
}

fn carried(fault: Fault) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, fault)
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        self.carry(request).await.map_err(carried)
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

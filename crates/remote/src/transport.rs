//! The one HTTP client. Every failure leaves it as a [`Fault`], which holds no URL.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::StatusCode;
use http_body_util::{BodyExt, Limited};
use lzofs_format::error::{Error, Result};
use lzofs_threads::PerProcess;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse,
    HttpResponseBody, HttpService,
};

use crate::backend::{Attempt, Fault, Remedy};
use crate::keys::{absent, invalid};
use crate::retry::Meter;
use crate::xml;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// S3 closes a connection that has been idle for 20 seconds.
const IDLE_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_LISTING: usize = 64 << 20;
const MAX_REFUSAL: usize = 64 << 10;

pub fn client() -> Result<&'static reqwest::Client> {
    static CLIENT: PerProcess<Result<reqwest::Client>> = PerProcess::new();
    let client = CLIENT.get(|| {
        // A program that uses the library may have chosen another.
        #[allow(
            deprecated,
            reason = "aws-lc, the other provider, takes minutes to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let unusable = |error: reqwest::Error| invalid(root_cause(&error));
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("lzofs/", env!("CARGO_PKG_VERSION")))
            // One connection of HTTP/2 is slower than many of HTTP/1.
            .http1_only()
            .referer(false)
            .connect_timeout(CONNECT_TIMEOUT)
            .pool_idle_timeout(IDLE_TIMEOUT);
        if let Some(path) = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty()) {
            let pem = std::fs::read(path).map_err(|e| invalid(format!("AWS_CA_BUNDLE: {e}")))?;
            let certificates = reqwest::Certificate::from_pem_bundle(&pem).map_err(unusable)?;
            builder = builder.tls_certs_merge(certificates);
        }
        builder.build().map_err(unusable)
    });
    client.as_ref().map_err(Error::clone)
}

pub fn causes<'a>(
    error: &'a (dyn StdError + 'static),
) -> impl Iterator<Item = &'a (dyn StdError + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // An `io::Error` skips the error that it wraps.
        let wrapped = error.downcast_ref().and_then(io::Error::get_ref);
        wrapped.map_or(error.source(), |wrapped| Some(wrapped))
    })
}

/// The outer errors name the URL, query string and all.
pub fn root_cause(error: &(dyn StdError + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

pub fn broken(error: reqwest::Error) -> Fault {
    let server = error.url().map(|url| url.origin().ascii_serialization());
    let error = error.without_url();
    let message = match server {
        Some(server) if error.is_connect() => {
            format!("cannot connect to {server}: {}", root_cause(&error))
        }
        _ => format!("the connection failed: {}", root_cause(&error)),
    };
    let is_untrusted =
        |cause: &(dyn StdError + 'static)| error.is_connect() && cause.is::<rustls::Error>();
    match error.is_builder() || error.is_redirect() || causes(&error).any(is_untrusted) {
        true => Error::failed(message).into(),
        false => Fault::passing(message),
    }
}

/// Whatever the status of the reply.
pub async fn send(request: reqwest::Request) -> Attempt<reqwest::Response> {
    Meter::current().count_request();
    client()?.execute(request).await.map_err(broken)
}

pub async fn whole_body(reply: reqwest::Response, most: usize) -> Attempt<Bytes> {
    let meter = Meter::current();
    let body = reqwest::Body::from(reply).map_err(broken);
    let body = body.map_frame(move |frame| (meter.note_progress(), frame).1);
    match Limited::new(body, most).collect().await {
        Ok(collected) => Ok(collected.to_bytes()),
        Err(error) => Err(Fault::passing(error)),
    }
}

/// Says only the status and the storage's code for it: the rest of a reply may echo a secret.
pub async fn refusal(reply: reqwest::Response) -> Fault {
    let status = reply.status();
    let header = |name| Some(reply.headers().get(name)?.to_str().ok()?.to_owned());
    let (region, code) = (header("x-amz-bucket-region"), header("x-ms-error-code"));
    let body = whole_body(reply, MAX_REFUSAL).await.unwrap_or_default();
    let code = code.or_else(|| xml::element(&String::from_utf8_lossy(&body), "Code"));
    let is_word = |code: &String| code.len() < 64 && code.chars().all(char::is_alphanumeric);
    let code = code.filter(is_word).unwrap_or_default();
    let message = match code.as_str() {
        "" => format!("the server answered {status}"),
        code => format!("the server answered {status} ({code})"),
    };
    let fault = |kind, remedy| Fault {
        error: Error::new(kind, &message),
        remedy,
    };
    match (status.as_u16(), code.as_str(), region) {
        (_, "InvalidObjectState" | "BlobArchived", _) => {
            Error::failed("the object is archived (Glacier or the like): restore it first").into()
        }
        (_, "NoSuchBucket" | "ContainerNotFound", _) => {
            Error::new(ErrorKind::NotFound, "there is no such bucket").into()
        }
        (_, "ExpiredToken" | "TokenRefreshRequired" | "InvalidToken", _)
        | (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch", _) => {
            fault(ErrorKind::PermissionDenied, Remedy::NewCredentials)
        }
        (301 | 400, _, Some(region)) => fault(ErrorKind::Other, Remedy::Region(region)),
        (401 | 403, ..) => fault(ErrorKind::PermissionDenied, Remedy::None),
        (404 | 410, ..) => absent().into(),
        (412 | 416, ..) | (409, "BlobAlreadyExists", _) => Error::Changed.into(),
        (501 | 505, ..) => fault(ErrorKind::Unsupported, Remedy::None),
        (408 | 429 | 500.., ..) | (_, "RequestTimeout" | "ConditionalRequestConflict", _) => {
            Fault::passing(&message)
        }
        _ => fault(ErrorKind::Other, Remedy::None),
    }
}

/// Marks a request whose reply needs [`xml::disguise_keys`].
#[derive(Clone)]
pub struct IsListing;

/// Carries the requests that `object_store` has made and signed.
#[derive(Debug)]
pub struct Transport;

impl Transport {
    async fn carry(request: HttpRequest) -> Attempt<HttpResponse> {
        let is_listing = request.extensions().get::<IsListing>().is_some();
        let (sent, received) = (Meter::current(), Meter::current());
        let request = request.map(|body| match body.as_bytes() {
            Some(bytes) => reqwest::Body::from(bytes.clone()),
            None => reqwest::Body::wrap(body.map_frame(move |f| (sent.note_progress(), f).1)),
        });
        let reply = send(request.try_into().map_err(broken)?).await?;
        if !reply.status().is_success() {
            return Err(refusal(reply).await);
        }
        if is_listing && reply.status() == StatusCode::OK {
            let listing = whole_body(reply, MAX_LISTING).await?;
            let listing = xml::disguise_keys(&String::from_utf8_lossy(&listing))?;
            return Ok(HttpResponse::new(listing.into()));
        }
        Ok(http::Response::from(reply).map(|body| {
            let body = body.map_frame(move |frame| (received.note_progress(), frame).1);
            HttpResponseBody::new(body.map_err(|error| carried(broken(error))))
        }))
    }
}

fn carried(fault: Fault) -> HttpError {
    HttpError::new(HttpErrorKind::Unknown, fault)
}

#[async_trait]
impl HttpService for Transport {
    async fn call(&self, request: HttpRequest) -> std::result::Result<HttpResponse, HttpError> {
        Self::carry(request).await.map_err(carried)
    }
}

impl HttpConnector for Transport {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Self))
    }
}

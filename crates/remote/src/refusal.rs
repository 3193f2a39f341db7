//! From a failed request to a [`Fault`], which holds no URL and no secret.

use std::error::Error as StdError;
use std::io::{self, ErrorKind};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use lzofs_format::error::Error;

use crate::backend::{Attempt, Fault, Remedy};
use crate::keys::absent;
use crate::retry::Meter;
use crate::xml;

const MAX_REFUSAL: usize = 64 << 10;
/// Keeps a server's number from overflowing a clock. Nobody waits this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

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
    let pause = header("retry-after").and_then(|text| pause_of(&text));
    let target = header("location").and_then(|url| reply.url().join(&url).ok());
    let target = target.and_then(|url| url.host_str().map(String::from));
    let region = region.or_else(|| Some(region_of(target.as_ref()?)?.into()));
    let body = whole_body(reply, MAX_REFUSAL).await.unwrap_or_default();
    let code = plain(code.or_else(|| xml::element(&String::from_utf8_lossy(&body), "Code")));
    let mut message = match code.as_str() {
        "" => format!("the server answered {status}"),
        code => format!("the server answered {status} ({code})"),
    };
    if let Some(host) = target.filter(|_| status.is_redirection()) {
        message += &format!(", and credentials do not follow a redirect to {host}");
    }
    if let Some(pause) = pause {
        message += &format!(", and asks for a pause of {} s", pause.as_secs());
    }
    Fault {
        pause: pause.unwrap_or_default(),
        ..fault_of(status.as_u16(), &code, region, &message)
    }
}

/// S3 answers 200 to the end of an upload before it has done the work, and may then say in the
/// body that it failed.
pub fn check_completion(body: &str) -> Attempt<()> {
    if !body.contains("<Error>") && !body.contains("<Error ") {
        return Ok(());
    }
    let code = plain(xml::element(body, "Code"));
    let status = match code.as_str() {
        "InternalError" | "ServiceUnavailable" | "SlowDown" | "" => 500,
        "AccessDenied" => 403,
        "NoSuchUpload" => 404,
        _ => 400,
    };
    let message = format!("the server could not complete the upload ({code})");
    Err(fault_of(status, &code, None, &message))
}

fn plain(code: Option<String>) -> String {
    let is_word = |code: &String| code.len() < 64 && code.chars().all(char::is_alphanumeric);
    code.filter(is_word).unwrap_or_default()
}

fn fault_of(status: u16, code: &str, region: Option<String>, message: &str) -> Fault {
    let fault = |kind, remedy| Fault::new(Error::new(kind, message), remedy);
    match (status, code, region) {
        (_, "InvalidObjectState" | "BlobArchived", _) => {
            Error::failed("the object is archived (Glacier or the like): restore it first").into()
        }
        (_, "NoSuchBucket" | "ContainerNotFound", _) => {
            Error::new(ErrorKind::NotFound, "there is no such bucket").into()
        }
        (_, "NoSuchUpload", _) => fault(ErrorKind::NotFound, Remedy::None),
        (_, "ExpiredToken" | "TokenRefreshRequired" | "InvalidToken", _)
        | (_, "InvalidAccessKeyId" | "SignatureDoesNotMatch", _) => {
            fault(ErrorKind::PermissionDenied, Remedy::NewCredentials)
        }
        (301 | 302 | 307 | 400, _, Some(region)) => fault(ErrorKind::Other, Remedy::Region(region)),
        (401 | 403, ..) => fault(ErrorKind::PermissionDenied, Remedy::None),
        (404 | 410, ..) => absent().into(),
        (412 | 416, ..) | (409, "BlobAlreadyExists", _) => Error::Changed.into(),
        (501 | 505, ..) => fault(ErrorKind::Unsupported, Remedy::None),
        (408 | 429 | 500.., ..)
        | (_, "RequestTimeout" | "ConditionalRequestConflict" | "OperationAborted", _) => {
            Fault::passing(message)
        }
        _ => fault(ErrorKind::Other, Remedy::None),
    }
}

/// `Retry-After` is a number of seconds or a date.
fn pause_of(text: &str) -> Option<Duration> {
    let until = || {
        httpdate::parse_http_date(text)
            .ok()?
            .duration_since(SystemTime::now())
            .ok()
    };
    let pause = text.parse().ok().map(Duration::from_secs).or_else(until)?;
    Some(pause.min(LONGEST_PAUSE))
}

/// For its first day, a new bucket may redirect to its own region's host, and name that region
/// nowhere else.
fn region_of(host: &str) -> Option<&str> {
    let host = host.strip_suffix(".cn").unwrap_or(host);
    let label = host.strip_suffix(".amazonaws.com")?.rsplit('.').next()?;
    let region = label.strip_prefix("s3-").unwrap_or(label);
    (region.matches('-').count() >= 2).then_some(region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_redirect_names_its_region_only_on_a_host_of_aws() {
        assert_eq!(region_of("b.s3-eu-west-1.amazonaws.com"), Some("eu-west-1"));
        assert_eq!(
            region_of("s3.cn-north-1.amazonaws.com.cn"),
            Some("cn-north-1")
        );
        assert_eq!(region_of("b.s3.amazonaws.com"), None);
        assert_eq!(region_of("s3.eu-west-1.example"), None);
    }
}

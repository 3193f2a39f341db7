//! Google's and Azure's URLs, against stand-ins.

use support::mount::Mount;
use support::proxy::{Proxy, Reply};
use support::s3::{Prefix, endpoint};
use support::{assert_same, names_in};

use crate::rig::{SMALL, lzofs};

/// Google's XML API lists and reads as S3 does.
#[test]
fn google_urls_list_and_read() {
    let s3 = Prefix::public();
    s3.put("a b/c%.lzo", &SMALL.lzo);
    let options = [
        "--views=plain",
        "--no-sign-request",
        "--endpoint-url",
        &endpoint(),
    ];
    let mount = Mount::new(s3.url("").replacen("s3", "gs", 1), &options);
    assert_eq!(names_in(&mount.path("a b")), ["c%"]);
    assert_same(&mount.read("a b/c%"), &SMALL.plain, "gs://");
}

#[test]
fn azure_urls_take_a_connection_string() {
    let size = SMALL.lzo.len();
    let date = "Mon, 01 Jan 2024 00:00:00 GMT";
    let server = Proxy::over(move |request| {
        assert!(request.target.starts_with("/account/box"));
        assert!(
            request
                .header("authorization")
                .unwrap()
                .starts_with("SharedKey account:")
        );
        let Some((first, last)) = request.range() else {
            let listing = format!(
                "<EnumerationResults><Blobs><Blob><Name>a</Name><Properties>\
                 <Last-Modified>{date}</Last-Modified><Etag>0x1</Etag><Content-Type/>\
                 <Content-Length>{size}</Content-Length></Properties></Blob></Blobs>\
                 <NextMarker/></EnumerationResults>"
            );
            return Ok(Reply::new(200, listing));
        };
        Ok(Reply::new(206, &SMALL.lzo[first as usize..=last as usize])
            .with("content-range", format!("bytes {first}-{last}/{size}"))
            .with("etag", "\"0x1\"")
            .with("last-modified", date))
    });
    let settings = format!(
        "AccountName=account;AccountKey=ZHVtbXk=;BlobEndpoint={}/account",
        server.endpoint()
    );
    for url in ["az://box/a", "abfss://box@account.dfs.core.windows.net/a"] {
        let mut cat = lzofs(&["cat", url]);
        SMALL.assert_is_output_of(cat.env("AZURE_STORAGE_CONNECTION_STRING", &settings));
    }
}

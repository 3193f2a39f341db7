//! As much of HTTP as the proxy needs. Header names are in lower case.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Cursor, Read, Seek, SeekFrom, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

type Headers = Vec<(String, String)>;

fn read_head(input: &mut impl BufRead) -> io::Result<(Vec<String>, Headers)> {
    let mut lines = input.lines();
    let first = lines.next().ok_or(io::ErrorKind::UnexpectedEof)??;
    let mut headers = Headers::new();
    while let Some((name, value)) = lines.next().unwrap_or(Ok("".into()))?.split_once(':') {
        headers.push((name.to_lowercase(), value.trim().into()));
    }
    Ok((first.split(' ').map(String::from).collect(), headers))
}

fn head(first_line: String, headers: &Headers) -> String {
    let lines = headers.iter().filter(|header| header.0 != "connection");
    let lines: String = lines
        .map(|(name, value)| format!("{name}: {value}\r\n"))
        .collect();
    format!("{first_line}\r\n{lines}\r\n")
}

fn find<'a>(headers: &'a Headers, name: &str) -> Option<&'a str> {
    let header = headers.iter().find(|header| header.0 == name);
    header.map(|header| header.1.as_str())
}

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// The path and the query, still encoded.
    pub target: String,
    pub headers: Headers,
    pub body: Vec<u8>,
}

impl Request {
    pub(crate) fn read(input: &mut impl BufRead) -> io::Result<Self> {
        let (words, headers) = read_head(input)?;
        let [method, target, _] = words.try_into().or(Err(io::ErrorKind::InvalidData))?;
        let mut body = vec![0; find(&headers, "content-length").map_or(0, |n| n.parse().unwrap())];
        input.read_exact(&mut body)?;
        Ok(Self {
            method,
            target,
            headers,
            body,
        })
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        find(&self.headers, name)
    }

    pub fn is_listing(&self) -> bool {
        self.target.contains("list-type=2")
    }

    /// Whether it asks for a file's bytes.
    pub fn is_read(&self) -> bool {
        self.method == "GET" && !self.is_listing()
    }

    /// The first and last byte asked for.
    pub fn range(&self) -> Option<(u64, u64)> {
        let (first, last) = self
            .header("range")?
            .strip_prefix("bytes=")?
            .split_once('-')?;
        Some((first.parse().ok()?, last.parse().unwrap_or(u64::MAX)))
    }

    /// In HTTP/1.0, so that the reply is not chunked.
    pub fn send_to(&self, server: SocketAddr) -> io::Result<Reply> {
        let mut server = TcpStream::connect(server)?;
        let first_line = format!("{} {} HTTP/1.0", self.method, self.target);
        server.write_all(head(first_line, &self.headers).as_bytes())?;
        server.write_all(&self.body)?;
        let mut input = BufReader::new(server);
        let (words, headers) = read_head(&mut input)?;
        let mut reply = Reply {
            status: words[1].parse().unwrap(),
            headers,
            body: Box::new(input),
        };
        if reply.length().is_none() {
            let mut body = Vec::new();
            reply.body.read_to_end(&mut body)?;
            reply = reply.with("content-length", body.len());
            reply.body = Box::new(Cursor::new(body));
        }
        Ok(reply)
    }
}

pub struct Reply {
    pub status: u16,
    pub headers: Headers,
    pub body: Box<dyn Read + Send>,
}

impl Reply {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self {
            status,
            headers: vec![("content-length".into(), body.len().to_string())],
            body: Box::new(Cursor::new(body)),
        }
    }

    pub fn s3_error(status: u16, code: &str) -> Self {
        Self::new(status, format!("<Error><Code>{code}</Code></Error>"))
    }

    pub fn with(mut self, name: &str, value: impl ToString) -> Self {
        self.headers.retain(|header| header.0 != name);
        self.headers.push((name.into(), value.to_string()));
        self
    }

    pub(crate) fn from_folder(folder: &Path, request: &Request) -> io::Result<Self> {
        let name = request.target.split('?').next().unwrap();
        let Ok(mut file) = File::open(folder.join(name.trim_start_matches('/'))) else {
            return Ok(Self::new(404, ""));
        };
        let about = file.metadata()?;
        let tag = format!(
            "\"{}-{}-{}\"",
            about.ino(),
            about.mtime(),
            about.mtime_nsec()
        );
        let size = about.len();
        let (reply, first, length) = match request.range() {
            _ if request
                .header("if-match")
                .is_some_and(|wanted| wanted != tag) =>
            {
                return Ok(Self::new(412, ""));
            }
            Some((first, _)) if first >= size => return Ok(Self::new(416, "")),
            Some((first, last)) => {
                let last = last.min(size - 1);
                let range = format!("bytes {first}-{last}/{size}");
                let reply = Self::new(206, "").with("content-range", range);
                (reply, first, last + 1 - first)
            }
            None => (Self::new(200, ""), 0, size),
        };
        file.seek(SeekFrom::Start(first))?;
        Ok(Self {
            body: Box::new(file.take(length)),
            ..reply.with("etag", tag).with("content-length", length)
        })
    }

    pub(crate) fn length(&self) -> Option<u64> {
        find(&self.headers, "content-length")?.parse().ok()
    }

    pub(crate) fn head(&self) -> String {
        head(format!("HTTP/1.1 {} Status", self.status), &self.headers)
    }
}

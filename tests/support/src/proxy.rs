//! An HTTP server on loopback that counts, delays, throttles and breaks what it passes on.

use std::io::{self, BufReader, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};

pub use crate::http::{Reply, Request};

const STEP: usize = 64 << 10;

/// What to do with one request.
pub enum Action {
    Pass,
    /// Passes it on without this header.
    Ignore(&'static str),
    /// Leaves these headers out of the reply.
    Withhold(&'static [&'static str]),
    Answer(Reply),
    /// Closes the connection after this many bytes of the body.
    CutAfter(u64),
    /// Falls silent after this many bytes of the body.
    StallAfter(u64),
    /// Never answers.
    Stall,
}

type Origin = Box<dyn Fn(&Request) -> io::Result<Reply> + Send + Sync>;
type Hook = Arc<dyn Fn(&Request) -> Action + Send + Sync>;

struct Shared {
    origin: Origin,
    hook: RwLock<Hook>,
    /// The wait for a first byte, and each connection's bytes a second.
    pace: RwLock<(Duration, u64)>,
    requests: Mutex<Vec<Request>>,
    content_bytes: AtomicU64,
    waiting: AtomicU64,
    most_waiting: AtomicU64,
    is_down: AtomicBool,
    connections: Mutex<Vec<TcpStream>>,
}

pub struct Proxy {
    shared: Arc<Shared>,
    address: SocketAddr,
    acceptor: Option<JoinHandle<()>>,
}

impl Proxy {
    /// In front of `http://HOST:PORT`. Requests go on as they came, so signatures hold.
    pub fn to(endpoint: &str) -> Self {
        let server: SocketAddr = endpoint.trim_start_matches("http://").parse().unwrap();
        assert!(server.ip().is_loopback());
        Self::over(move |request| request.send_to(server))
    }

    /// A web server for a folder's files, with ranges and tags.
    pub fn serving(folder: &Path) -> Self {
        let folder = folder.to_owned();
        Self::over(move |request| Reply::from_folder(&folder, request))
    }

    pub fn over(origin: impl Fn(&Request) -> io::Result<Reply> + Send + Sync + 'static) -> Self {
        let mut proxy = Self {
            shared: Arc::new(Shared {
                origin: Box::new(origin),
                hook: RwLock::new(Arc::new(|_| Action::Pass)),
                pace: RwLock::new((Duration::ZERO, u64::MAX)),
                requests: Mutex::default(),
                content_bytes: AtomicU64::new(0),
                waiting: AtomicU64::new(0),
                most_waiting: AtomicU64::new(0),
                is_down: AtomicBool::new(false),
                connections: Mutex::default(),
            }),
            // No connection starts from this address, so the port stays free during a restart.
            address: ([127, 0, 0, 9], 0).into(),
            acceptor: None,
        };
        proxy.start();
        proxy
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    /// The hook runs on each request's own thread, and may wait.
    pub fn on_request(&self, hook: impl Fn(&Request) -> Action + Send + Sync + 'static) {
        *self.shared.hook.write() = Arc::new(hook);
    }

    pub fn slow_down(&self, first_byte: Duration, bytes_per_second: u64) {
        *self.shared.pace.write() = (first_byte, bytes_per_second);
    }

    /// The requests since the last call, without their bodies, and the bytes of files sent for them.
    pub fn take_traffic(&self) -> (Vec<Request>, u64) {
        let requests = std::mem::take(&mut *self.shared.requests.lock());
        (requests, self.shared.content_bytes.swap(0, SeqCst))
    }

    /// The most requests that have waited for their first byte at once.
    pub fn most_waiting(&self) -> u64 {
        self.shared.most_waiting.load(SeqCst)
    }

    /// Closes every connection, and refuses new ones until [`start`](Self::start).
    pub fn stop(&mut self) {
        self.shared.is_down.store(true, SeqCst);
        if let Some(acceptor) = self.acceptor.take() {
            drop(TcpStream::connect(self.address));
            acceptor.join().unwrap();
        }
        for connection in self.shared.connections.lock().drain(..) {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }

    pub fn start(&mut self) {
        let listener = TcpListener::bind(self.address).unwrap();
        self.address = listener.local_addr().unwrap();
        let shared = Arc::clone(&self.shared);
        shared.is_down.store(false, SeqCst);
        self.acceptor = Some(thread::spawn(move || {
            let connections = listener.incoming().flatten();
            for connection in connections.take_while(|_| !shared.is_down.load(SeqCst)) {
                let mut open = shared.connections.lock();
                open.retain(|connection| connection.peer_addr().is_ok());
                open.push(connection.try_clone().unwrap());
                let shared = Arc::clone(&shared);
                thread::spawn(move || {
                    let _ = shared.serve(&connection);
                    let _ = connection.shutdown(Shutdown::Both);
                });
            }
        }));
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn serve(&self, mut client: &TcpStream) -> io::Result<()> {
        client.set_nodelay(true)?;
        let mut input = BufReader::new(client);
        loop {
            let mut request = Request::read(&mut input)?;
            let (delay, rate) = *self.pace.read();
            let first_byte = Instant::now() + delay;
            self.record(&mut request);
            let waiting = self.waiting.fetch_add(1, SeqCst) + 1;
            self.most_waiting.fetch_max(waiting, SeqCst);
            let hook = Arc::clone(&self.hook.read());
            let mut action = hook(&request);
            let reply = self.reply(&mut request, &mut action);
            thread::sleep(first_byte.saturating_duration_since(Instant::now()));
            self.waiting.fetch_sub(1, SeqCst);
            let mut reply = reply?;
            let limit = match action {
                Action::Stall => return io::copy(&mut input, &mut io::sink()).map(drop),
                Action::CutAfter(bytes) | Action::StallAfter(bytes) => bytes,
                _ => u64::MAX,
            };
            client.write_all(reply.head().as_bytes())?;
            let is_content = request.is_read() && reply.status < 300;
            let sent = self.send(reply.body.by_ref().take(limit), client, rate, is_content)?;
            let is_whole = reply.length() == Some(sent) || request.method == "HEAD";
            match action {
                _ if is_whole => {}
                Action::StallAfter(_) => return io::copy(&mut input, &mut io::sink()).map(drop),
                _ => return Ok(()),
            }
        }
    }

    fn record(&self, request: &mut Request) {
        let body = std::mem::take(&mut request.body);
        self.requests.lock().push(request.clone());
        request.body = body;
    }

    fn reply(&self, request: &mut Request, action: &mut Action) -> io::Result<Reply> {
        let mut reply = match action {
            Action::Answer(reply) => std::mem::replace(reply, Reply::new(500, "")),
            Action::Stall => Reply::new(500, ""),
            Action::Ignore(name) => {
                request.headers.retain(|header| header.0 != *name);
                (self.origin)(request)?
            }
            _ => (self.origin)(request)?,
        };
        if let Action::Withhold(names) = action {
            (reply.headers).retain(|header| !names.contains(&header.0.as_str()));
        }
        if request.method == "HEAD" {
            reply.body = Box::new(io::empty());
        }
        Ok(reply)
    }

    fn send(
        &self,
        mut body: impl Read,
        mut client: &TcpStream,
        rate: u64,
        is_content: bool,
    ) -> io::Result<u64> {
        let (started, mut sent, mut buffer) = (Instant::now(), 0, vec![0; STEP]);
        loop {
            let length = body.read(&mut buffer)?;
            if length == 0 {
                return Ok(sent);
            }
            sent += length as u64;
            let due = Duration::from_secs_f64(sent as f64 / rate as f64);
            thread::sleep(due.saturating_sub(started.elapsed()));
            if is_content {
                self.content_bytes.fetch_add(length as u64, SeqCst);
            }
            client.write_all(&buffer[..length])?;
        }
    }
}

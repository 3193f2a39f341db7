"""A bucket in memory, for the keys that S3 can hold and the test server cannot, and for delays."""

import bisect
import threading
import time
import zlib
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit
from xml.sax.saxutils import escape

PAGE = 1000


class Bucket(ThreadingHTTPServer):
    """Serves `objects` as s3://mock. `on_listing` may wait, or return true to refuse one."""

    daemon_threads, request_queue_size = True, 256

    def __init__(self, objects):
        super().__init__(("127.0.0.1", 0), Handler)
        self.objects, self.keys = objects, sorted(objects)
        self.listings, self.reads, self.latency, self.lock = [], [], 0, threading.Lock()
        self.on_listing = lambda prefix, names: False
        self.endpoint = f"http://127.0.0.1:{self.server_port}"

    def handle_error(self, request, client_address):
        """A client may leave at any time."""

    def page(self, prefix, delimiter, start, most):
        """Keys and common prefixes, and where the next page starts."""
        at, names = bisect.bisect_left(self.keys, max(prefix, start)), []
        while at < len(self.keys) and (key := self.keys[at]).startswith(prefix):
            if len(names) == most:
                return names, key
            slash = key.find("/", len(prefix)) if delimiter else -1
            names.append((key[: slash + 1], True) if slash >= 0 else (key, False))
            at = bisect.bisect_left(self.keys, f"{key[:slash]}0") if slash >= 0 else at + 1
        return names, None


class Handler(BaseHTTPRequestHandler):
    protocol_version, wbufsize, disable_nagle_algorithm = "HTTP/1.1", -1, True

    def log_message(self, *arguments):
        pass

    def reply(self, status, body, headers=()):
        time.sleep(self.server.latency)
        self.send_response(status)
        for name, value in [("Content-Length", len(body)), *headers]:
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    def do_GET(self):
        url = urlsplit(self.path)
        query, key = dict(parse_qsl(url.query)), unquote(url.path).removeprefix("/mock/")
        if "list-type" in query:
            return self.list(query)
        self.server.reads.append(key)
        if (content := self.server.objects.get(key)) is None:
            return self.reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        headers = [("ETag", tag(content)), ("Last-Modified", "Mon, 01 Jan 2024 00:00:00 GMT")]
        if "Range" not in self.headers:
            return self.reply(200, content, headers)
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        body = content[first : last + 1]
        span = f"bytes {first}-{first + len(body) - 1}/{len(content)}"
        self.reply(206, body, [*headers, ("Content-Range", span)])

    do_HEAD = do_GET

    def do_PUT(self):
        bucket, key = self.server, unquote(self.path).removeprefix("/mock/")
        content = self.rfile.read(int(self.headers["Content-Length"]))
        with bucket.lock:
            if key not in bucket.objects:
                bisect.insort(bucket.keys, key)
            bucket.objects[key] = content
        self.reply(200, b"", [("ETag", tag(content))])

    def list(self, query):
        bucket, prefix = self.server, query.get("prefix", "")
        most = min(PAGE, int(query.get("max-keys", PAGE)))
        start = query.get("continuation-token", "")
        with bucket.lock:
            names, following = bucket.page(prefix, "delimiter" in query, start, most)
        bucket.listings.append([name for name, _ in names])
        if bucket.on_listing(prefix, [name for name, is_folder in names if not is_folder]):
            return self.reply(403, b"<Error><Code>AccessDenied</Code></Error>")
        xml = [
            f"<Contents><Key>{escape(name)}</Key><Size>{len(bucket.objects[name])}</Size>"
            f"<ETag>{tag(bucket.objects[name])}</ETag>"
            "<LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>"
            for name, is_folder in names
            if not is_folder
        ]
        folders = (escape(name) for name, is_folder in names if is_folder)
        xml += [f"<CommonPrefixes><Prefix>{name}</Prefix></CommonPrefixes>" for name in folders]
        if following:
            xml.append(f"<NextContinuationToken>{escape(following)}</NextContinuationToken>")
        self.reply(200, f"<ListBucketResult>{''.join(xml)}</ListBucketResult>".encode())


def tag(content):
    return f'"{zlib.crc32(content):032x}"'


@contextmanager
def mock_bucket(objects):
    with Bucket(objects) as bucket:
        threading.Thread(target=bucket.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield bucket
        finally:
            bucket.shutdown()

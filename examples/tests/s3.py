"""The S3 server that scripts/with-servers has started."""

import os
import re
import secrets
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress
from urllib.parse import quote, urlsplit

from support import run

REFUSAL = b"<Error><Code>InvalidObjectState</Code></Error>"
ARCHIVED = b"HTTP/1.1 403 Forbidden\r\nContent-Length: %d\r\n\r\n%b" % (len(REFUSAL), REFUSAL)


def upload(folder, url=None):
    """Copies a folder to `url`, or to a new prefix, and returns that."""
    url = url or f"s3://test/{secrets.token_hex(8)}"
    key = f"{os.environ['AWS_ACCESS_KEY_ID']}:{os.environ['AWS_SECRET_ACCESS_KEY']}"
    curl = ["curl", "--fail", "--silent", "--globoff", "--aws-sigv4", "aws:amz:us-east-1:s3"]
    curl += ["--user", key, "--header", "x-amz-content-sha256:UNSIGNED-PAYLOAD"]
    for path in folder.rglob("*"):
        if path.is_file():
            name = quote(f"{url.removeprefix('s3://')}/{path.relative_to(folder)}")
            curl += ["--upload-file", path, f"{os.environ['LZOFS_TEST_S3']}/{name}"]
    run(*curl, "--fail-early")
    return url


class Relay(socketserver.BaseRequestHandler):
    def handle(self):
        server = urlsplit(os.environ["LZOFS_TEST_S3"])
        with socket.create_connection((server.hostname, server.port)) as upstream:
            requests = self.request, upstream, [], self.server.archived
            threading.Thread(target=self.pump, args=requests, daemon=True).start()
            self.pump(upstream, self.request, self.server.downloads, ())

    @staticmethod
    def pump(source, sink, sizes, archived):
        with suppress(OSError):
            while data := source.recv(1 << 20):
                if any(re.match(rb"GET [^ ?]*/%b " % name.encode(), data) for name in archived):
                    source.sendall(ARCHIVED)
                    continue
                sizes.append(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)


@contextmanager
def counting_endpoint(archived=()):
    """Yields an endpoint's URL, and a function that gives the bytes which it has sent so far.

    Objects whose names are in `archived` at the time are listed but cannot be read, as in Glacier.
    """
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.downloads, server.archived = True, [], archived
        server.socket.listen(256)
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}", lambda: sum(server.downloads)
        finally:
            server.shutdown()

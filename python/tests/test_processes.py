"""Threads, children, Ctrl-C and the command."""

import multiprocessing
import os
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import fsspec
import pytest
from support import lzop, run, started

import lzofs

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork")


def content_of(part):
    with part.open() as file:
        return file.read()


def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    status = child.exitcode
    child.kill()
    assert status == 0


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_reads_parts_after_its_parent_has(file, csv, method):
    parts = lzofs.parts(file, parts=4)
    with ThreadPoolExecutor(4) as threads:
        assert b"".join(threads.map(content_of, parts)) == csv
    with multiprocessing.get_context(method).Pool(2) as pool:
        assert b"".join(pool.map_async(content_of, parts).get(120)) == csv


def test_open_files_go_on_in_a_child_and_in_its_parent(table, file, csv, tmp_path):
    fs = fsspec.filesystem("lzofs", source=table)
    readers = [lzofs.open(file), fs.open("day=1/a.csv")]
    writer = lzofs.open(tmp_path / "new.lzo", "wb")
    writer.write(b"the parent's")
    for reader in readers:
        assert reader.read(1_000_000) == csv[:1_000_000]

    def read_on():
        for reader in readers:
            assert reader.read() == csv[1_000_000:]
        assert fs.size("day=1/a.csv") == len(csv)

    def child():
        read_on()
        with pytest.raises(OSError, match="another process"):
            writer.close()

    in_a_child(child)
    read_on()
    writer.close()
    assert lzofs.open(tmp_path / "new.lzo").read() == b"the parent's"


def test_a_child_may_not_move_its_parents_file_object(tmp_path):
    content, file = os.urandom(3_000_000), tmp_path / "a.lzo"
    file.write_bytes(lzop(content))

    def child():
        with pytest.raises(OSError, match="another process"):
            reader.read()

    with open(file, "rb") as packed, lzofs.open(packed) as reader:
        first = reader.read(10)
        in_a_child(child)
        assert first + reader.read() == content


def test_a_child_reads_whatever_its_parents_threads_were_waiting_for():
    content = bytes(40_000)
    packed = lzop(content)

    def read():
        # Each leaves a decoding thread that waits for more.
        for _ in range(100):
            assert lzofs.decompress(packed) == content

    for _ in range(5):
        read()
        in_a_child(read)


@pytest.fixture
def ctrl_c():
    """A background job inherits an ignored SIGINT, and would pass that on to its commands."""
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, inherited)


def test_a_wait_lets_other_threads_run_and_answers_ctrl_c(ctrl_c):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        connections = []

        def interrupt_once_asked():
            connections.append(silent.accept()[0])
            os.kill(os.getpid(), signal.SIGINT)

        threading.Thread(target=interrupt_once_asked, daemon=True).start()
        with pytest.raises(KeyboardInterrupt) as raised:
            lzofs.open(
                "s3://test/a.lzo", endpoint_url=f"http://127.0.0.1:{silent.getsockname()[1]}"
            )
        # It would have that context had it waited for the request to fail.
        assert raised.value.__context__ is None


READING_AT_EXIT = """
import io, sys, threading, time, lzofs

class Slow(io.BytesIO):
    def read(self, size):
        is_reading.set()
        time.sleep(0.001)
        return super().read(100)

class SlowToGo:
    def __del__(self, sleep=time.sleep):
        sleep(0.1)

def read():
    while True:
        lzofs.open(Slow(packed)).read()

packed, is_reading = lzofs.compress(bytes(10_000_000)), threading.Event()
for _ in range(4):
    threading.Thread(target=read, daemon=True).start()
is_reading.wait()
# Gives the threads time to wake while the interpreter is being taken down.
sys.slow_to_go = SlowToGo()
"""


def test_python_exits_cleanly_while_daemon_threads_read_file_objects():
    for _ in range(3):
        ended = subprocess.run(
            [sys.executable, "-c", READING_AT_EXIT], capture_output=True, timeout=60, check=False
        )
        assert (ended.returncode, ended.stderr) == (0, b"")


def test_ctrl_c_in_a_listing_with_sizes_ends_the_process(ctrl_c):
    asked, ended = threading.Event(), threading.Event()

    class StallsOnContent(BaseHTTPRequestHandler):
        def do_GET(self):
            if "list-type" not in self.path:
                asked.set()
                ended.wait()
                return
            self.send_response(200)
            self.end_headers()
            self.wfile.write(
                b"<ListBucketResult><Contents><Key>a.lzo</Key><Size>5000</Size><ETag>1</ETag>"
                b"<LastModified>2024-01-01T00:00:00Z</LastModified></Contents></ListBucketResult>"
            )

    with ThreadingHTTPServer(("127.0.0.1", 0), StallsOnContent) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        options = f"views='plain', endpoint_url='http://127.0.0.1:{server.server_port}'"
        script = f"import fsspec; fsspec.filesystem('lzofs', source='s3://test', {options}).ls('/')"
        try:
            with started(sys.executable, "-c", script, stderr=subprocess.DEVNULL) as python:
                assert asked.wait(60)
                python.send_signal(signal.SIGINT)
                # The stalled request would be given up after 55 seconds.
                assert python.wait(30) == -signal.SIGINT
        finally:
            ended.set()
            server.shutdown()


def test_the_command_is_installed_under_both_names(packed, csv, tmp_path):
    programs, path = Path(sys.executable).parent, tmp_path / "a.lzo"
    path.write_bytes(packed)
    assert run(programs / "lzofs", "--version") == f"lzofs {lzofs.__version__}\n".encode()
    assert run(programs / "lzofs-lzop", "-dc", path) == csv
    assert run(sys.executable, "-m", "lzofs", "cat", path) == csv
    run(programs / "lzofs", "cat", tmp_path / "missing", status=1)
    run(programs / "lzofs", "--no-such-option", status=2)


def test_ctrl_c_ends_the_command(ctrl_c):
    with started("lzofs", "cat", stdin=subprocess.PIPE, stdout=subprocess.PIPE) as command:
        command.stdin.write(lzop(b"x" * 3_000_000)[:-4])
        command.stdin.flush()
        assert command.stdout.read(1) == b"x"
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == -signal.SIGINT

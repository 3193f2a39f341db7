"""The filesystem through which Arrow opens parts. It is never asked for a size, and never seeks.

Arrow opens only four fragments at once, which leaves a remote table of small files waiting on
latency. So a scan tells this filesystem which parts it will want, and they are opened ahead of it.
Opening a part makes its first request.
"""

import atexit
import io
import sys
import threading
import time
import traceback
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NoReturn

import pyarrow as pa
import pyarrow.fs

from lzofs._arrow.formats import TextFormat
from lzofs._parts import Part

# Each takes up to 1 MiB of the cache, which has at least 64.
_MOST_AHEAD = 32


class _Calls:
    """The calls that Arrow's threads make into Python.

    A scan that a query has left, as under LIMIT, goes on in those threads. One that calls into
    Python while Python shuts down aborts the process. So at exit each call fails, which ends its
    scan, and Python waits until no more come.
    """

    _QUIET_SECONDS = 0.2
    _LONGEST_WAIT_SECONDS = 5

    def __init__(self) -> None:
        self._threads: set[int] = set()
        self._latest = float("-inf")
        self._is_exiting = False

    def __enter__(self) -> None:
        self._latest = time.monotonic()
        if self._is_exiting:
            raise OSError("Python is exiting")
        self._threads.add(threading.get_ident())

    def __exit__(self, *_: object) -> None:
        self._latest = time.monotonic()
        self._threads.discard(threading.get_ident())

    def end(self) -> None:
        self._is_exiting = True
        deadline = time.monotonic() + self._LONGEST_WAIT_SECONDS
        while time.monotonic() < deadline and (
            self._threads or time.monotonic() < self._latest + self._QUIET_SECONDS
        ):
            time.sleep(0.01)


_CALLS = _Calls()
atexit.register(_CALLS.end)


def _wait_until_scans_have_started() -> None:
    """Keeps a part from ending while its scan still starts, which would hang the process.

    `Scanner.to_reader`, which DuckDB calls, holds the GIL while it takes a lock of Arrow's. The
    thread on which a part ends holds that lock while it takes the GIL, to open the next part.
    `to_reader` lets go of the GIL only inside our open, so it has returned once no thread is
    there. Only the stacks can tell: a flag would be set a few instructions too late.
    """
    opening = PartFiles.open_input_stream.__code__
    while any(
        frame.f_code is opening
        for top in sys._current_frames().values()
        for frame, _ in traceback.walk_stack(top)
    ):
        time.sleep(0.001)


class _Chunks:
    """A file object for Arrow, which takes a short read for a block."""

    closed = False

    def __init__(self, file: io.BufferedReader, text: TextFormat) -> None:
        self._file, self._text = file, text
        self._chunks: Iterator[bytes] | None = None
        self._rest = memoryview(b"")

    def read(self, size: int) -> bytes:
        with _CALLS:
            return self._read(size)

    def _read(self, size: int) -> bytes:
        if self._chunks is None:
            _wait_until_scans_have_started()
            self._chunks = self._text.chunks(self._file)
        pieces = []
        while size > 0:
            self._rest = self._rest or memoryview(next(self._chunks, b""))
            if not self._rest:
                self._file.close()
                self._chunks = iter(())
                break
            pieces.append(self._rest[:size])
            self._rest, size = self._rest[size:], size - len(pieces[-1])
        return b"".join(pieces)

    def close(self) -> None:
        self.closed = True
        self._file.close()


class _Plan:
    """The remote parts that one scan will open, in order."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._places = {part: at for at, part in enumerate(parts)}
        self._opening: dict[Part, Future[io.BufferedReader]] = {}
        self._started = self._taken = 0
        self._lock = threading.Lock()

    def open(self, part: Part) -> io.BufferedReader:
        with self._lock:
            opening = self._opening.pop(part, None)
            if (place := self._places.get(part)) is not None:
                # A scan that ends after a few rows has cost only a few parts.
                self._taken += 1
                end = place + 1 + min(_MOST_AHEAD, 8 * self._taken)
                later = self._parts[max(self._started, place + 1) : end]
                self._opening |= {other: _open_in_thread(other) for other in later}
                self._started = max(self._started, end)
        return opening.result() if opening else part.open()


def _open_in_thread(part: Part) -> Future[io.BufferedReader]:
    opened: Future[io.BufferedReader] = Future()

    def run() -> None:
        try:
            opened.set_result(part.open())
        except BaseException as error:
            opened.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return opened


class PartFiles(pyarrow.fs.FileSystemHandler):  # type: ignore[misc]
    def __init__(self, parts: Sequence[Part], text: TextFormat) -> None:
        # Arrow picks a decompressor by a path's suffix, so each path ends in its part's number.
        self.parts = {f"{part.path}#{part.number}": part for part in parts}
        self.text = text
        self._plan = _Plan([])

    def __reduce__(self) -> tuple[Any, ...]:
        return PartFiles, ([*self.parts.values()], self.text)

    def expect(self, paths: Sequence[str]) -> None:
        parts = map(self.parts.__getitem__, paths)
        self._plan = _Plan([part for part in parts if not part.path.startswith("/")])

    def open_input_stream(self, path: str) -> pa.NativeFile:
        with _CALLS:
            return pa.PythonFile(_Chunks(self._plan.open(self.parts[path]), self.text), "r")

    open_input_file = open_input_stream

    def get_type_name(self) -> str:
        return "lzofs"

    def normalize_path(self, path: str) -> str:
        return path

    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError("the parts of a dataset can only be read")

    get_file_info = get_file_info_selector = create_dir = delete_dir = delete_file = _refuse
    delete_dir_contents = delete_root_dir_contents = move = copy_file = _refuse
    open_output_stream = open_append_stream = _refuse

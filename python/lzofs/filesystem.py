"""The fsspec protocol `lzofs`."""

from __future__ import annotations

import errno
import io
import os
import posixpath
import re
import threading
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from datetime import datetime, timezone
from typing import Any, NoReturn

from fsspec import AbstractFileSystem
from fsspec.compression import register_compression
from fsspec.spec import AbstractBufferedFile
from fsspec.utils import stringify_path

from lzofs import _files, _native
from lzofs._options import Location, TreeOptions, to_keywords
from lzofs._reading import BUFFER_SIZE, RawReader

__all__ = ["LzoFileSystem"]

_SCANS_AT_ONCE = 16
_STANDARD_OPTIONS = ["use_listings_cache", "listings_expiry_time", "max_paths"]
_STANDARD_OPTIONS += ["asynchronous", "loop", "batch_size"]
_SOURCE_SUFFIX = re.compile(r"\.(lzo|lzo_deflate|snappy|lz4)$", re.IGNORECASE)

register_compression("lzo", _files.open, ["lzo", "lzo_deflate"], force=True)


class LzoFileSystem(AbstractFileSystem):  # type: ignore[misc]
    """A read-only filesystem that shows what `lzofs mount --table` shows.

    Args:
        source: The folder or file to show, as a path or a URL. Without one, paths are those of
            the local disk, as in `lzofs:///data/table/a.csv`.
        options: The mount's options, such as `views`, `exclude`, `split_size` and `endpoint_url`.
    """

    protocol = "lzofs"
    root_marker = "/"

    def __init__(
        self,
        source: Location | None = None,
        *,
        fo: str | None = None,
        target_protocol: str | None = None,
        target_options: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> None:
        standard = {name: options.pop(name) for name in _STANDARD_OPTIONS if name in options}
        super().__init__(**standard)
        if standard.get("use_listings_cache") is False:
            options.setdefault("metadata_ttl", "0s")
        elif (seconds := standard.get("listings_expiry_time")) is not None:
            options.setdefault("metadata_ttl", f"{round(seconds * 1000)}ms")
        if fo is not None:
            # The rest of a chained URL, as in `lzofs://a.csv::s3://logs/phones`.
            source = fo if "://" in fo or not target_protocol else f"{target_protocol}://{fo}"
            for name, value in (target_options or {}).items():
                options.setdefault("no_sign_request" if name == "anon" else name, value)
        if not options.get("table", True) and options.get("views") is None:
            options["views"] = "lzo,index,plain,splits"
        self._source = None if source is None else os.fsdecode(source)
        self._keywords = to_keywords(options, TreeOptions)
        self._tree = _native.Tree(self._source, self._keywords)

    @classmethod
    def _strip_protocol(cls, path: Any) -> Any:
        if isinstance(path, list):
            return [cls._strip_protocol(one) for one in path]
        path = stringify_path(path).removeprefix("lzofs://")
        return posixpath.normpath("/" + path.lstrip("/"))

    def invalidate_cache(self, path: str | None = None) -> None:
        self._tree = _native.Tree(self._source, self._keywords)

    def _ask(self, question: Callable[[str], Any], path: str) -> Any:
        try:
            return question(path)
        except FileNotFoundError as error:
            plain = _SOURCE_SUFFIX.sub("", path)
            if plain != path and self.isfile(plain):
                error.strerror = f"{error.strerror}; its content is shown as {plain}"
            raise

    def info(self, path: str, **kwargs: Any) -> dict[str, Any]:
        path = self._strip_protocol(path)
        kind, size, mtime, version = self._ask(self._tree.describe, path)
        return {"name": path, "type": kind, "size": size, "mtime": mtime, "version": version}

    def ls(self, path: str, detail: bool = True, sizes: bool = True, **kwargs: Any) -> list[Any]:
        path = self._strip_protocol(path)
        kind = self._tree.type_of(path)
        entries = {path: kind}
        if kind == "directory":
            entries = {posixpath.join(path, name): kind for name, kind in self._tree.list(path)}
        if not detail:
            return list(entries)
        if not sizes:
            return [{"name": name, "type": kind, "size": None} for name, kind in entries.items()]
        return _map_in_threads(self.info, list(entries))

    # A size costs a scan, so these ask for none unless their callers do.

    def find(
        self,
        path: str,
        maxdepth: int | None = None,
        withdirs: bool = False,
        detail: bool = False,
        **kwargs: Any,
    ) -> Any:
        return super().find(path, maxdepth, withdirs, detail, **{"sizes": detail, **kwargs})

    def glob(self, path: str, maxdepth: int | None = None, **kwargs: Any) -> Any:
        found = super().glob(path, maxdepth, **{"sizes": kwargs.get("detail", False), **kwargs})
        if not path.endswith("**/*"):
            return found
        # It means every file to DuckDB, which would open the folders too.
        files = [name for name in found if not self.isdir(name)]
        return {name: found[name] for name in files} if isinstance(found, dict) else files

    # fsspec's own versions of these take any failure for an absent name, which would lose rows.

    def walk(
        self,
        path: str,
        maxdepth: int | None = None,
        topdown: bool = True,
        on_error: Any = None,
        **kwargs: Any,
    ) -> Any:
        kwargs.setdefault("sizes", kwargs.get("detail", False))
        return super().walk(path, maxdepth, topdown, on_error or _raise_unless_absent, **kwargs)

    def exists(self, path: str, **kwargs: Any) -> bool:
        return self._type_of(path) is not None

    def isdir(self, path: str) -> bool:
        return self._type_of(path) == "directory"

    def isfile(self, path: str) -> bool:
        return self._type_of(path) == "file"

    def _type_of(self, path: str) -> str | None:
        try:
            return self._tree.type_of(self._strip_protocol(path))
        except FileNotFoundError:
            return None

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["mtime"], timezone.utc)

    def _open(self, path: str, mode: str = "rb", **kwargs: Any) -> Any:
        if mode != "rb":
            self._refuse(path)
        file = _File(RawReader(self._ask(self._tree.open, path), path), BUFFER_SIZE)
        file.fs = self
        if "cache_type" not in kwargs:
            return file
        return _CachedFile(file, kwargs.get("block_size") or "default", kwargs["cache_type"])

    def _refuse(self, path: Any, *args: Any, **kwargs: Any) -> NoReturn:
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), path)

    mkdir = makedirs = rmdir = rm = rm_file = cp_file = mv = _refuse


class _File(io.BufferedReader):
    raw: RawReader
    fs: LzoFileSystem

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return _reopened, (self.fs, self.raw.name, self.tell())

    @property
    def size(self) -> int:
        return self.raw.reader.size()


class _CachedFile(AbstractBufferedFile):  # type: ignore[misc]
    """For callers that bring one of fsspec's caches, as `blockcache::` does."""

    def __init__(self, file: _File, block_size: int | str, cache_type: str) -> None:
        self._file = file
        super().__init__(file.fs, file.raw.name, "rb", block_size, True, cache_type, size=file.size)

    def _fetch_range(self, start: int, end: int) -> bytes:
        self._file.seek(start)
        return self._file.read(end - start)


def _reopened(fs: LzoFileSystem, path: str, position: int) -> Any:
    file = fs.open(path)
    file.seek(position)
    return file


def _map_in_threads(work: Callable[[str], Any], names: list[str]) -> list[Any]:
    """Python joins the threads of an executor at exit, which after Ctrl-C could take a minute."""
    results: list[Future[Any]] = [Future() for _ in names]
    waiting = deque(zip(names, results, strict=True))

    def serve() -> None:
        while True:
            try:
                name, result = waiting.popleft()
            except IndexError:
                return
            try:
                result.set_result(work(name))
            except BaseException as error:
                result.set_exception(error)

    try:
        for _ in names[:_SCANS_AT_ONCE]:
            threading.Thread(target=serve, daemon=True).start()
        return [result.result() for result in results]
    finally:
        waiting.clear()


def _raise_unless_absent(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error

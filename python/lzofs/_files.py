"""`open`, as in gzip, and whole files as bytes."""

from __future__ import annotations

import builtins
import io
import os
from typing import IO, TYPE_CHECKING, Any, Literal, overload

from lzofs import _native
from lzofs._options import LOCATION_TYPES, Keywords, Location, ReadOptions, to_keywords
from lzofs._reading import RawReader, buffered
from lzofs._writing import BinaryWriter, TextWriter

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer, SupportsRead, SupportsWrite
    from typing_extensions import Unpack


@overload
def open(
    file: Location | SupportsRead[bytes],
    mode: Literal["r", "rb"] = "rb",
    **options: Unpack[ReadOptions],
) -> io.BufferedReader: ...
@overload
def open(
    file: Location | SupportsWrite[bytes],
    mode: Literal["w", "wb", "x", "xb"],
    **options: Unpack[ReadOptions],
) -> io.BufferedIOBase: ...
@overload
def open(
    file: Location | SupportsRead[bytes] | SupportsWrite[bytes],
    mode: Literal["rt", "wt", "xt"],
    *,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Unpack[ReadOptions],
) -> io.TextIOWrapper: ...
def open(
    file: Any,
    mode: str = "rb",
    *,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
    **options: Unpack[ReadOptions],
) -> io.IOBase:
    """Opens an LZO file, as `gzip.open` does a gzip file.

    Reading decodes on all cores, and can seek wherever the source can. Damage raises
    `DamageError` after the good bytes. A written file appears only when it is closed: an
    exception that leaves its `with` block leaves no file.

    Args:
        file: A path, a URL or a binary file object, which is left open.
        mode: "rb", "rt", "wb", "wt", "xb" or "xt".
        encoding, errors, newline: As for `io.TextIOWrapper`, in the text modes.
        options: The command's options, such as `endpoint_url`, `profile`, `region`,
            `no_sign_request`, `index_dir` and `allow_truncated`.
    """
    text = text_options(mode, "rwx", encoding, errors, newline)
    keywords = to_keywords(options, ReadOptions)
    if mode[0] == "r":
        reader = buffered(_raw_reader(file, keywords))
        return reader if text is None else io.TextIOWrapper(reader, **text)
    writer: Any = _binary_writer(file, mode[0] == "w", keywords)
    return writer if text is None else TextWriter(writer, **text)


def compress(data: ReadableBuffer) -> bytes:
    """Returns a whole `.lzo` file of this content, which lzop and hadoop-lzo read."""
    output = io.BytesIO()
    with open(output, "wb") as file:
        file.write(data)
    return output.getvalue()


def decompress(data: ReadableBuffer) -> bytes:
    """Returns the content of a whole `.lzo` or `.lzo_deflate` file, or raises `DamageError`."""
    with open(io.BytesIO(data)) as file:
        return file.read()


def text_options(
    mode: str, actions: str, encoding: str | None, errors: str | None, newline: str | None
) -> dict[str, Any] | None:
    """Checks a mode, and returns the arguments of its `TextIOWrapper` if it has one."""
    if mode not in [action + kind for action in actions for kind in ("", "b", "t")]:
        raise ValueError(f"invalid mode: {mode!r}")
    text: dict[str, Any] = {"encoding": encoding, "errors": errors, "newline": newline}
    if mode.endswith("t"):
        # A wrong encoding should fail before any file is opened.
        io.TextIOWrapper(io.BytesIO(), **text)
        return text
    for name, value in text.items():
        if value is not None:
            raise ValueError(f"argument {name!r} is not supported in binary mode")
    return None


def _raw_reader(file: Any, keywords: Keywords) -> RawReader:
    owned: IO[bytes] | None = None
    if isinstance(file, LOCATION_TYPES):
        location = os.fsdecode(file)
        if not _is_irregular(location):
            return RawReader(
                _native.open_file(location, keywords), _native.without_secrets(location)
            )
        file = owned = builtins.open(location, "rb", buffering=0)  # noqa: SIM115
    name = _name_of(file, "read")
    try:
        start = file.tell() if file.seekable() else None
    except AttributeError:
        # So it is too with a member of a streamed tar, which asks a stream that has no `seekable`.
        start = None
    return RawReader(_native.open_stream(file, start, name, keywords), name, owned)


def _binary_writer(file: Any, may_replace: bool, keywords: Keywords) -> BinaryWriter:
    owned: IO[bytes] | None = None
    if isinstance(file, LOCATION_TYPES):
        location = os.fsdecode(file)
        if not (may_replace and _is_irregular(location)):
            if may_replace and os.path.islink(location):
                location = os.path.realpath(location)
            writer = _native.create_file(location, may_replace, keywords)
            return BinaryWriter(writer, _native.without_secrets(location))
        file = owned = builtins.open(location, "wb", buffering=0)  # noqa: SIM115
    name = _name_of(file, "write")
    return BinaryWriter(_native.create_stream(file, name), name, owned)


def _is_irregular(path: str) -> bool:
    """Python opens a pipe or a device for us, and names what is wrong with a folder."""
    return os.path.exists(path) and not os.path.isfile(path)


def _name_of(file: object, method: str) -> str:
    if not hasattr(file, method):
        raise TypeError(f"file must be a path, a URL or an object with {method}()")
    name = getattr(file, "name", None)
    return os.fsdecode(name) if isinstance(name, LOCATION_TYPES) else "<file object>"

"""The parts of a file or a table, for workers to read side by side."""

from __future__ import annotations

import dataclasses
import io
import os
from typing import TYPE_CHECKING, Any, Literal, overload

from lzofs import _native
from lzofs._files import text_options
from lzofs._options import Location, PartsOptions, to_keywords
from lzofs._reading import RawReader, buffered

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class Part:
    """Whole records of one file, as `parts` gives them. It pickles small, and with no secret.

    Attributes:
        path: The file's absolute path, or its URL with no secret.
        number: The part's place in its file, from 0.
    """

    __module__ = "lzofs"

    path: str
    number: int
    _count: int = dataclasses.field(repr=False)
    _version: str = dataclasses.field(repr=False)
    _bounds: tuple[int, int, int] | None = dataclasses.field(repr=False)
    _keywords: tuple[tuple[str, Any], ...] = dataclasses.field(repr=False)
    _location: str = dataclasses.field(repr=False, compare=False)

    @overload
    def open(self, mode: Literal["r", "rb"] = "rb") -> io.BufferedReader: ...
    @overload
    def open(
        self,
        mode: Literal["rt"],
        *,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> io.TextIOWrapper: ...
    def open(
        self,
        mode: str = "rb",
        *,
        encoding: str | None = None,
        errors: str | None = None,
        newline: str | None = None,
    ) -> io.IOBase:
        """Opens the part's header and records. Raises `OSError` if the file has changed."""
        text = text_options(mode, "r", encoding, errors, newline)
        keywords = dict(self._keywords)
        reader = _native.open_part(
            self._location, self._version, self.number, self._count, self._bounds, keywords
        )
        file = buffered(RawReader(reader, self.path))
        return file if text is None else io.TextIOWrapper(file, **text)

    def __reduce__(self) -> tuple[Any, ...]:
        kept = tuple((name, _without_secrets(name, value)) for name, value in self._keywords)
        fields = self.path, self.number, self._count, self._version, self._bounds, kept, self.path
        return type(self), fields


def parts(source: Location, **options: Unpack[PartsOptions]) -> list[Part]:
    """Returns the parts of a file, or of every file that `mount --table` shows under a folder.

    They come in order, and hold each record once. A data file that is not LZO raises
    `DamageError`, unless it is excluded. Remote files are listed and not scanned, except under
    a `quote` character, `escape`, `scan` or a split size below 1 MiB.

    Args:
        source: A path or a URL.
        options: The command's options: `split_size` or `parts`, `record_delimiter`,
            `header_lines`, `quote`, `field_separator`, `escape`, `csv_glob`, `exclude` and
            `scan`, and those of `open`.
    """
    keywords = to_keywords(options, PartsOptions)
    kept = tuple(keyword for keyword in keywords.items() if keyword[0] != "exclude")
    found = []
    for location, version, count, bounds in _native.list_parts(os.fsdecode(source), keywords):
        path = _native.without_secrets(location)
        for number in range(count):
            own_bounds = bounds[number] if bounds else None
            found.append(Part(path, number, count, version, own_bounds, kept, location))
    return found


def _without_secrets(name: str, value: Any) -> Any:
    is_url = name in ("endpoint_url", "index_dir") and "://" in value
    return _native.without_secrets(value) if is_url else value

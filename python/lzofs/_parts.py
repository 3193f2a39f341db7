"""The parts of a file or a table, for workers to read side by side."""

from __future__ import annotations

import dataclasses
import io
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, overload

from lzofs import _native
from lzofs._files import text_options
from lzofs._options import LOCATION_TYPES, Location, PartsOptions, to_keywords
from lzofs._reading import RawReader, buffered

if TYPE_CHECKING:
    from typing_extensions import Unpack


@dataclasses.dataclass(frozen=True)
class Part:
    """Whole records of one file, as `parts` gives them. It pickles small, and with no secret.

    Attributes:
        path: The file's absolute path, or its URL with no secret.
        number: The part's place in its file, from 0.
        compressed_size: How many bytes of the file it stands for.
    """

    __module__ = "lzofs"

    path: str
    number: int
    compressed_size: int
    _count: int = dataclasses.field(repr=False)
    _ticket: str = dataclasses.field(repr=False)
    _bounds: tuple[int, int, int] | None = dataclasses.field(repr=False)
    _partition: tuple[tuple[str, str | None], ...] = dataclasses.field(repr=False)
    _keywords: tuple[tuple[str, Any], ...] = dataclasses.field(repr=False)
    _location: str = dataclasses.field(repr=False, compare=False)

    @property
    def partition(self) -> dict[str, str | None]:
        """The `k=v` folders of its table that it lies in. Hive's default partition is None."""
        return dict(self._partition)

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
            self._location, self._ticket, self.number, self._count, self._bounds, keywords
        )
        file = buffered(RawReader(reader, self.path))
        return file if text is None else io.TextIOWrapper(file, **text)

    def __reduce__(self) -> tuple[Any, ...]:
        kept = tuple((name, _without_secrets(name, value)) for name, value in self._keywords)
        public = self.path, self.number, self.compressed_size
        listed = self._count, self._ticket, self._bounds, self._partition
        return type(self), (*public, *listed, kept, self.path)


def parts(source: Location | Iterable[Location], **options: Unpack[PartsOptions]) -> list[Part]:
    """Returns the parts of a file, or of every data file of a table, whatever their codecs.

    They come in order, and hold each record once. A data file that holds no text, such as ORC,
    raises `DamageError` here or when it is opened. Remote files are listed and not scanned, except
    under `quote`, `escape`, `scan` or a split size below 1 MiB.

    Args:
        source: A path, a URL or a glob, or a list of them.
        options: The command's options: `split_size` or `parts`, `record_delimiter`,
            `header_lines`, `quote`, `field_separator`, `escape`, `csv_glob`, `exclude`,
            `include` and `scan`, and those of `open`.
    """
    keywords = to_keywords(options, PartsOptions)
    kept = tuple(item for item in keywords.items() if item[0] not in ("exclude", "include"))
    sources = [source] if isinstance(source, LOCATION_TYPES) else source
    files = _native.list_parts([os.fsdecode(one) for one in sources], keywords)
    return [
        Part(path, number, size, len(listed), ticket, bounds, tuple(partition), kept, location)
        for location, ticket, partition, listed in files
        for path in [_native.without_secrets(location)]
        for number, (size, bounds) in enumerate(listed)
    ]


def _without_secrets(name: str, value: Any) -> Any:
    is_url = name in ("endpoint_url", "index_dir") and "://" in value
    return _native.without_secrets(value) if is_url else value

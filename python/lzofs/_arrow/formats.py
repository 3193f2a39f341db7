"""The formats of a dataset's text.

A dataset can be read only by Arrow's own parsers. So where a format is not quite CSV, its text is
rewritten on the way to the CSV parser, a run of whole lines at a time.
"""

import io
import itertools
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.dataset as ds
import pyarrow.json

from lzofs import _native
from lzofs._options import Character

_HIVE_NULL = b"\\N"


@dataclass
class TextFormat:
    block_size: int
    # None until the start of a file or a schema has told them.
    names: list[str] | None = None
    delimiter: bytes = b","

    def split_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """The options under which `parts` cuts between this format's rows."""
        return {**given, "quote": "none"}

    def learn(self, stored: pa.Schema) -> None:
        """Hears the types of the columns that the files hold."""
        self.names = self.names or stored.names

    def needs_first_line(self) -> bool:
        return False

    def look_at(self, first_line: bytes) -> None:
        """Hears how the table starts, if there is no schema."""

    def for_arrow(self) -> ds.FileFormat:
        raise NotImplementedError

    def chunks(self, file: io.BufferedReader) -> Iterator[bytes]:
        """The text that Arrow's parser gets."""
        return iter(lambda: file.read(self.block_size), b"")

    def _whole_lines(self, file: io.BufferedReader) -> Iterator[bytes]:
        return iter(lambda: file.read(self.block_size) + file.readline(), b"")

    def _csv(self, convert: Mapping[str, Any], **parse: Any) -> ds.FileFormat:
        """Skips a first line, since Arrow refuses a part with no lines at all."""
        read = pyarrow.csv.ReadOptions(
            column_names=self.names, skip_rows=1, block_size=self.block_size
        )
        return ds.CsvFileFormat(
            pyarrow.csv.ParseOptions(delimiter=self.delimiter.decode(), **parse),
            read_options=read,
            convert_options=pyarrow.csv.ConvertOptions(**convert),
        )


@dataclass
class _Csv(TextFormat):
    has_header: bool = True
    quote: str | bool = '"'
    escape: str | bool = False

    def split_options(self, given: Mapping[str, Any]) -> dict[str, Any]:
        quote = given.get("quote") or "double"
        self.quote = False if quote == "none" else _character(quote).decode()
        escape = _character(given["escape"]).decode() if given.get("escape") else False
        self.escape = escape != self.quote and escape
        options = {**given, "quote": quote, "field_separator": self.delimiter}
        if self.quote and not given.get("split_size"):
            # Finding the cuts between quoted rows takes a pass over the file.
            options["parts"] = given.get("parts") or 1
        return {**options, "header_lines": int(self.has_header)}

    def for_arrow(self) -> ds.FileFormat:
        parse = {"quote_char": self.quote, "escape_char": self.escape, "newlines_in_values": True}
        if not self.has_header:
            return self._csv({}, **parse)
        return ds.CsvFileFormat(
            pyarrow.csv.ParseOptions(delimiter=self.delimiter.decode(), **parse),
            read_options=pyarrow.csv.ReadOptions(block_size=self.block_size),
        )

    def chunks(self, file: io.BufferedReader) -> Iterator[bytes]:
        first = file.read(self.block_size).removeprefix(b"\xef\xbb\xbf")
        if not self.has_header:
            first = b"-\n" + first
        elif len(first) < self.block_size - 3 and not first.endswith(b"\n"):
            # Arrow refuses a header with no line end, and a part with no header.
            first = (first or b"-") + b"\n"
        return itertools.chain([first], super().chunks(file))


@dataclass
class _Hive(TextFormat):
    # The fields in which Hive takes an empty text for null.
    not_strings: set[int] = field(default_factory=set)

    def learn(self, stored: pa.Schema) -> None:
        super().learn(stored)
        others = {column.name for column in stored if not _holds_text(column.type)}
        self.not_strings = {at for at, name in enumerate(self.names or []) if name in others}

    def needs_first_line(self) -> bool:
        return self.names is None

    def look_at(self, first_line: bytes) -> None:
        self.names = self.names or [f"_c{at}" for at in range(first_line.count(self.delimiter) + 1)]

    def for_arrow(self) -> ds.FileFormat:
        convert = {"null_values": [_HIVE_NULL], "strings_can_be_null": True}
        return self._csv(convert, quote_char=False, ignore_empty_lines=False)

    def chunks(self, file: io.BufferedReader) -> Iterator[bytes]:
        return _after_a_first_line(map(self._regular, self._whole_lines(file)))

    def _regular(self, chunk: bytes) -> bytes:
        """Gives each line one field for each column, as Hive does: it drops or adds the last."""
        if b"\r" in chunk:
            chunk = chunk.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        between, width = self.delimiter, len(self.names or [])
        lines = pc.split_pattern(pa.array([chunk.removesuffix(b"\n")]), b"\n").flatten()
        counts = pc.min_max(pc.count_substring(lines, between)).as_py()
        joined = between + chunk.removesuffix(b"\n").replace(b"\n", between) + between
        has_empty_field = self.not_strings and between * 2 in joined
        if counts["min"] == counts["max"] == width - 1 and not has_empty_field:
            return chunk
        padded = pc.binary_join_element_wise(lines, (between + _HIVE_NULL) * width, b"")
        rows = pc.split_pattern(padded, between, max_splits=width)
        columns = [pc.list_element(rows, at) for at in range(width)]
        for at in self.not_strings:
            columns[at] = pc.if_else(pc.equal(columns[at], b""), _HIVE_NULL, columns[at])
        lines = pc.binary_join_element_wise(*columns, between)
        text: bytes = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\n")[
            0
        ].as_py()
        return text + b"\n"


class _Lines(TextFormat):
    """A line may hold any byte, so the parser's delimiter is escaped."""

    def for_arrow(self) -> ds.FileFormat:
        convert = {"column_types": {"value": pa.string()}}
        return self._csv(convert, quote_char=False, escape_char="\x1f", ignore_empty_lines=False)

    def chunks(self, file: io.BufferedReader) -> Iterator[bytes]:
        return _after_a_first_line(
            chunk.replace(b"\x1f", b"\x1f\x1f").replace(self.delimiter, b"\x1f" + self.delimiter)
            for chunk in super().chunks(file)
        )


class Json(TextFormat):
    def for_arrow(self) -> ds.FileFormat:
        return ds.JsonFileFormat(read_options=pyarrow.json.ReadOptions(block_size=self.block_size))


def text_format(
    name: str, column_names: Sequence[str] | None, delimiter: Character | None, block_size: int
) -> TextFormat:
    if isinstance(column_names, str):
        raise TypeError("column_names must be a list of names")
    names = None if column_names is None else [*column_names]
    if name == "csv":
        return _Csv(block_size, names, _character(delimiter or ","), has_header=names is None)
    if name == "hive":
        return _Hive(block_size, names, _character(delimiter or "\x01"))
    if name not in ("json", "lines"):
        raise ValueError(f"format must be csv, hive, json or lines, not {name!r}")
    if names is not None or delimiter is not None:
        raise ValueError(f"the format {name} takes no column_names and no delimiter")
    return Json(block_size) if name == "json" else _Lines(block_size, ["value"], b"\x1e")


def _after_a_first_line(chunks: Iterator[bytes]) -> Iterator[bytes]:
    first = next(chunks, b"").removeprefix(b"\xef\xbb\xbf")
    return itertools.chain([b"-\n" + first], chunks)


def _holds_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _character(given: Character) -> bytes:
    text = {"double": '"', "single": "'"}.get(os.fsdecode(given), os.fsdecode(given))
    return bytes([_native.character(text)])

"""Cutting a part into columns of text, as Spark's own readers do.

Arrow's CSV reader takes whatever is regular. It has other rules than Spark for stray quotes, for
backslashes outside quotes and for rows of the wrong length, so such records are cut here.
"""

import codecs
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

_CHUNK = 2 << 20
_MAX_RECORD = 1 << 30
_BLANKS = bytes(range(33))
_SURROGATE = re.compile(rb"\xed[\xa0-\xbf][\x80-\xbf]?")
ANY_LINE_END = [b"\r\n", b"\r"]

Row = list[bytes | None]


class MalformedRecord(ValueError):
    """A record that cannot be read or, under `mode=FAILFAST`, does not fit the schema."""


@dataclass(frozen=True)
class Dialect:
    separator: str
    # These two are empty if there is none.
    quote: str
    escape: str
    null: str
    has_header: bool
    is_multi_line: bool
    fails_fast: bool

    def split_options(self) -> dict[str, Any]:
        if not (self.is_multi_line and self.quote):
            # Every line is a record then, whatever quote it leaves open.
            return {"quote": "none"}
        escape = self.escape or None
        return {"quote": self.quote, "escape": escape, "field_separator": self.separator}


def read_lines(file: IO[bytes], dialect: Dialect, is_first: bool) -> Iterator[pa.Table]:
    skipped = int(is_first and dialect.has_header)
    for chunk in _chunks(file, is_first):
        text = pa.array([_with_line_feeds(chunk, ANY_LINE_END)], pa.binary())
        lines = pc.split_pattern(text, b"\n").flatten()[skipped:-1]
        skipped = 0
        # A view checks nothing, so bytes that are not UTF-8 stay, as in Spark's text reader.
        yield pa.table([lines.view(pa.string())], ["value"])


def read_csv(
    file: IO[bytes],
    dialect: Dialect,
    width: int,
    line_ends: list[bytes],
    is_first: bool,
    is_last: bool,
) -> Iterator[pa.Table]:
    parser, rest = _Parser(dialect, max(width, 1), is_first and dialect.has_header), b""
    for chunk in _chunks(file, is_first):
        table, rest = parser.parse(rest + _with_line_feeds(chunk, line_ends))
        if len(rest) > _MAX_RECORD:
            raise ValueError(f"{file.name}: a quote is still open after 1 GiB")
        yield table
    if rest and not is_last:
        raise ValueError(f"{file.name}: a part ends inside quotes; set the option parts to 1")
    yield parser.table(parser.rows(rest, is_whole=True)[0])


def _chunks(file: IO[bytes], is_first: bool) -> Iterator[bytes]:
    """Whole lines, each with its end."""
    while chunk := file.read(_CHUNK):
        chunk += file.readline()
        if is_first:
            if chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise ValueError(f"{file.name} is UTF-16, and the lzo data source reads UTF-8")
            chunk, is_first = chunk.removeprefix(codecs.BOM_UTF8), False
        yield chunk if chunk.endswith(b"\n") or not chunk else chunk + b"\n"


def first_line_end(file: io.BufferedReader) -> list[bytes]:
    """Empty for a line feed. Reads nothing."""
    found = re.search(rb"\r\n?|\n", file.peek())
    return [found[0]] if found and found[0] != b"\n" else []


def _with_line_feeds(chunk: bytes, line_ends: list[bytes]) -> bytes:
    for line_end in line_ends if b"\r" in chunk else []:
        chunk = chunk.replace(line_end, b"\n")
    return chunk


class _Parser:
    def __init__(self, dialect: Dialect, width: int, awaits_header: bool) -> None:
        self.dialect = dialect
        self.awaits_header = awaits_header
        self.names = [str(number) for number in range(width)]
        self.separator = dialect.separator.encode()
        self.quote = dialect.quote.encode()
        self.escape = dialect.escape.encode()
        # Spark drops a line of blanks, which could pass for a row only in these cases.
        self.blanks_may_be_a_row = not dialect.is_multi_line and (
            width == 1 or self.separator in _BLANKS
        )
        self.special = re.compile(
            b"[%s]" % _escaped(dialect.quote + dialect.escape + "\0").encode()
        )
        self.field_end = re.compile(b"[%s\n]" % _escaped(dialect.separator).encode())

    def parse(self, chunk: bytes) -> tuple[pa.Table, bytes]:
        """Returns the whole records, and the start of one whose quote is still open."""
        regular, escape = self._regular_prefix(chunk)
        try:
            tables = [self._by_arrow(chunk[:regular], escape)] if regular else []
        except pa.ArrowInvalid:
            tables, regular = [], 0
        tables = [table[self._header_rows(table.num_rows) :] for table in tables]
        rows, rest = self.rows(chunk[regular:], is_whole=False)
        return pa.concat_tables([*tables, self.table(rows)]), rest

    def _header_rows(self, next_rows: int) -> int:
        """How many of the next rows are the header."""
        if not (self.awaits_header and next_rows):
            return 0
        self.awaits_header = False
        return 1

    def _regular_prefix(self, chunk: bytes) -> tuple[int, str]:
        """How many bytes Arrow reads as Spark does, and with which escape character."""
        if chunk.startswith(codecs.BOM_UTF8) or (
            self.blanks_may_be_a_row and not _unmatched(chunk, r"(?:.*\n)?[\x00-\t\x0b- ]+\n.*")
        ):
            return 0, ""
        if not self.quote or self.quote not in chunk:
            return 0 if b"\r" in chunk else len(chunk), ""
        dialect = self.dialect
        separator, quote, escape = map(_escaped, (dialect.separator, dialect.quote, dialect.escape))
        is_escaped = any(self.escape + then in chunk for then in (self.quote, self.escape))
        used = dialect.escape if is_escaped else ""
        never_plain = separator + r"\r\n" + (escape if used != dialect.quote and used else "")
        never_quoted = quote + (escape if used else "") + ("" if dialect.is_multi_line else r"\n")
        in_quotes = f"[^{never_quoted}]" + (f"|{escape}[{quote}{escape}]" if used else "")
        field = f"(?:[^{never_plain}{quote}][^{never_plain}]*|{quote}(?:{in_quotes})*{quote})?"
        return len(chunk) - _unmatched(chunk, rf"(?:{field}(?:{separator}{field})*\n)*"), used

    def _by_arrow(self, records: bytes, escape: str) -> pa.Table:
        dialect = self.dialect
        table = csv.read_csv(
            pa.BufferReader(records),
            csv.ReadOptions(use_threads=False, block_size=len(records), column_names=self.names),
            csv.ParseOptions(
                delimiter=dialect.separator,
                quote_char=dialect.quote or False,
                escape_char=(escape != dialect.quote and escape) or False,
                newlines_in_values=dialect.is_multi_line,
            ),
            csv.ConvertOptions(
                column_types=dict.fromkeys(self.names, pa.string()),
                null_values=["", dialect.null],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not dialect.null,
            ),
        )
        if dialect.null and self.quote and self.quote + dialect.null.encode() in records:
            columns = [pc.if_else(pc.equal(c, dialect.null), None, c) for c in table.columns]
            return pa.table(columns, self.names)
        return table

    def table(self, rows: list[Row]) -> pa.Table:
        """Pads short rows with nulls and cuts long ones, unless the dialect fails fast."""
        rows = rows[self._header_rows(len(rows)) :]
        for row in rows if self.dialect.fails_fast else []:
            if len(row) != len(self.names):
                shown = self.separator.join(field or b"" for field in row)
                raise MalformedRecord(
                    f"{len(row)} fields for {len(self.names)} columns in {_decoded(shown)!r:.200}"
                )

        def text(row: Row, at: int) -> str | None:
            field = row[at] if at < len(row) else None
            value = None if field is None else _decoded(field)
            return None if value == self.dialect.null else value

        columns = ([text(row, at) for row in rows] for at in range(len(self.names)))
        return pa.table([pa.array(column, pa.string()) for column in columns], self.names)

    def rows(self, chunk: bytes, is_whole: bool) -> tuple[list[Row], bytes]:
        rows: list[Row] = []
        start = 0
        while start < len(chunk):
            end = chunk.index(b"\n", start)
            line = chunk[start:end]
            if self.quote and self.quote in line:
                row, end = self._row(
                    chunk, start, len(chunk) if self.dialect.is_multi_line else end
                )
                if end == len(chunk) and not is_whole:
                    break
                rows.append(row)
            elif line if self.dialect.is_multi_line else line.strip(_BLANKS):
                rows.append([field or None for field in line.split(self.separator)])
            start = end + 1
        return rows, chunk[start:]

    def _row(self, chunk: bytes, at: int, limit: int) -> tuple[Row, int]:
        """Returns the fields, and where the record ends: at a line feed, or at `limit`."""
        row: Row = []
        while True:
            if chunk.startswith(self.quote, at):
                field, at = self._quoted(chunk, at + 1, limit)
                row.append(field)
            else:
                start, at = at, self._end_of_field(chunk, at, limit)
                row.append(chunk[start:at] or None)
            if not chunk.startswith(self.separator, at):
                return row, at
            at += 1

    def _end_of_field(self, chunk: bytes, at: int, limit: int) -> int:
        end = self.field_end.search(chunk, at, limit)
        return end.start() if end else limit

    def _quoted(self, chunk: bytes, at: int, limit: int) -> tuple[bytes, int]:
        quote, escape, value = self.quote, self.escape, bytearray()
        if at == limit:
            return quote, limit
        while special := self.special.search(chunk, at, limit):
            value += chunk[at : special.start()]
            at, found = special.end(), special[0]
            following = chunk[at : at + 1]
            if found == escape and following in (quote, escape):
                value += following
                at += 1
            elif found == quote:
                # Where doubling is no escape, a run of quotes is text but for its last.
                while chunk.startswith(quote, at):
                    value += quote
                    at += 1
                end = self._end_of_field(chunk, at, limit)
                if not chunk[at:end].strip(_BLANKS):
                    return bytes(value), end
                return self._unquoted(bytes(value), chunk[at:end], end == limit), end
            elif at < limit or found != escape:
                value += found
        return bytes(value) + chunk[at:limit], limit

    def _unquoted(self, before: bytes, after: bytes, ends_input: bool) -> bytes:
        """Spark takes a field with a stray quote for one that was never quoted."""
        field = self.quote + before + self.quote + after
        if self.escape and after.startswith(self.escape):
            # Here Spark drops characters, and joins fields and even lines.
            raise MalformedRecord(
                f"the escape character follows a stray quote in {_decoded(field)!r:.200}; "
                "if this file doubles its quotes, set the option escape to its quote"
            )
        # Spark adds a quote to a line that ends like `"size" 5"`.
        gains_quote = after[0] in _BLANKS and after.lstrip(_BLANKS).find(self.quote) == 1
        return field + self.quote if ends_input and gains_quote else field


def _decoded(field: bytes) -> str:
    """Java puts one U+FFFD for an encoded surrogate, where Python would put one for each byte."""
    try:
        return field.decode()
    except UnicodeDecodeError:
        return _SURROGATE.sub(b"\xff", field).decode(errors="replace")


def _escaped(characters: str) -> str:
    return "".join(rf"\x{ord(character):02x}" for character in characters)


def _unmatched(chunk: bytes, prefix: str) -> int:
    """How many bytes follow the match. Arrow's regular expressions are far faster than Python's."""
    rest = pc.replace_substring_regex(pa.array([chunk], pa.binary()), rf"(?s)\A{prefix}", "")
    return int(pc.binary_length(rest)[0].as_py())

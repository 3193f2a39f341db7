"""A Spark 4 data source named `lzo`, with a partition for each part.

spark.dataSource.register(LzoDataSource)
spark.read.format("lzo").schema("id LONG, brand STRING").load("s3://logs/phones")

The reader has no `pushFilters`, on purpose. Spark 4.3 keeps one list of partitions for each
`load()`, and each pushed filter replaces it. Were `df.where("dt = 3")` to prune that list, a later
`df.count()` or the other side of a union would get the pruned one, and Python would not be told.
"""

import io
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql.datasource import DataSource, DataSourceReader, InputPartition
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import DataType, StructType, TimestampType

import lzofs
from lzofs import _native
from lzofs.spark import _folders
from lzofs.spark._records import (
    ANY_LINE_END,
    Dialect,
    MalformedRecord,
    first_line_end,
    read_csv,
    read_lines,
)
from lzofs.spark._values import convert

__all__ = ["LzoDataSource"]

_CSV_OPTIONS = ["sep", "delimiter", "quote", "escape", "multiline", "nullvalue"]
_OWN_OPTIONS = ["path", "paths", "basepath", "schema", "header", "mode", "timezone", *_CSV_OPTIONS]
_SWITCHES = ["no_sign_request", "allow_truncated", "allow_unterminated", "ignore_crc", "scan"]
_PASSED_ON = ["split_size", "parts", "exclude", "threads", "connections", "index_dir"]
_PASSED_ON += ["include", "index_dir_size", "endpoint_url", "profile", "region", *_SWITCHES]


class LzoDataSource(DataSource):
    """Reads lines as `value`, or CSV columns under a schema. `k=v` folders become columns.

    The options `sep`, `header`, `quote`, `escape`, `multiLine`, `nullValue`, `mode`, `timeZone` and
    `basePath` are those of Spark's CSV reader. `schema` is a schema to which the folders' columns
    are added. Those of `lzofs.parts`, such as `splitSize`, `exclude` and `endpointUrl`, say what
    is read.
    """

    @classmethod
    def name(cls) -> str:
        return "lzo"

    def schema(self) -> str:
        for name in _CSV_OPTIONS:
            if name in self.options and "schema" not in self.options:
                raise ValueError(f"the option {name} needs a schema: columns are not inferred")
        whole_files = {"parts": 1, "split_size": None}
        files = [values for _, values in self._parts(whole_files)]
        return _folders.with_columns(self.options.get("schema", "value STRING"), files)

    def reader(self, schema: StructType) -> DataSourceReader:
        if "_corrupt_record" in schema.names:
            # What Spark puts there depends on the query's columns, which a source is not told.
            raise ValueError(
                "the lzo data source does not fill _corrupt_record: take it out of the schema, "
                "and set the option mode to FAILFAST to find malformed records"
            )
        dialect = _dialect(self.options)
        parts = self._parts(dialect.split_options())
        in_folders = parts[0][1] if parts else {}
        _folders.check_last(schema.names, in_folders)
        stored = [field for field in schema if field.name.lower() not in _lower(in_folders)]
        has_csv_option = any(name in self.options for name in _CSV_OPTIONS)
        is_text = not has_csv_option and StructType(stored).simpleString() == "struct<value:string>"
        return _Reader(
            [
                _Partition(
                    part,
                    first_of_file=parts[at - part.number][0],
                    is_last=at + 1 == len(parts) or parts[at + 1][0].number == 0,
                    in_folders=_lower(values),
                )
                for at, (part, values) in enumerate(parts)
            ],
            pa.schema([(f.name, _arrow_type(f.dataType), f.nullable) for f in schema]),
            None if is_text else len(stored),
            dialect,
            self.options.get("timezone"),
        )

    def _parts(self, overrides: Mapping[str, Any]) -> list[tuple[lzofs.Part, _folders.Values]]:
        sources = json.loads(self.options.get("paths", "[]"))
        sources += [self.options["path"]] if "path" in self.options else []
        if not sources:
            raise ValueError("give load() the path or URL of a file or a table")
        sources = [*map(_as_url, sources)]
        options = {**_parts_options(self.options), **overrides}
        is_remote = not all(_native.without_secrets(one).startswith("/") for one in sources)
        follows_quotes = options.get("quote", "none") != "none"
        if is_remote and follows_quotes and not options.get("split_size"):
            # Finding the cuts between quoted records would download a remote file twice.
            options["parts"] = options.get("parts") or 1
        base = _as_url(self.options["basepath"]) if "basepath" in self.options else None
        found = [(part, _folders.values(part, base)) for part in lzofs.parts(sources, **options)]
        _folders.check_alike({part.path: values for part, values in found})
        return found


@dataclass
class _Partition(InputPartition):
    part: lzofs.Part
    first_of_file: lzofs.Part
    is_last: bool
    in_folders: _folders.Values


@dataclass
class _Reader(DataSourceReader):
    parts: list[_Partition]
    schema: pa.Schema
    # None for lines of text.
    width: int | None
    dialect: Dialect
    time_zone: str | None

    def partitions(self) -> list[_Partition]:
        return self.parts

    def read(self, partition: InputPartition) -> Iterator[pa.RecordBatch]:
        # Spark asks for None if there are no partitions.
        if not isinstance(partition, _Partition):
            return
        try:
            yield from self._batches(partition)
        except MalformedRecord as error:
            raise MalformedRecord(f"{partition.part.path} is malformed: {error}") from None

    def _batches(self, partition: _Partition) -> Iterator[pa.RecordBatch]:
        with partition.part.open() as file:
            is_first, is_last = partition.part.number == 0, partition.is_last
            if self.width is None:
                tables = read_lines(file, self.dialect, is_first)
            else:
                line_ends = self._line_ends(file, partition)
                tables = read_csv(file, self.dialect, self.width, line_ends, is_first, is_last)
            for table in tables:
                for strings in table.to_batches():
                    yield self._typed(strings, partition.in_folders)

    def _line_ends(self, file: io.BufferedReader, partition: _Partition) -> list[bytes]:
        """Under `multiLine`, Spark knows only the kind of line end that a file has first."""
        if not self.dialect.is_multi_line:
            return ANY_LINE_END
        if partition.part.number == 0:
            return first_line_end(file)
        with partition.first_of_file.open() as start:
            return first_line_end(start)

    def _typed(self, strings: pa.RecordBatch, in_folders: _folders.Values) -> pa.RecordBatch:
        stored, columns = iter(strings.columns), []
        for field in self.schema:
            if field.name.lower() in in_folders:
                text = in_folders[field.name.lower()]
                value = convert(pa.array([text], pa.string()), field.type, self.time_zone)[0]
                if text is not None and not value.is_valid:
                    raise ValueError(f"the folder {field.name}={text} holds no {field.type}")
                columns.append(pa.repeat(value, strings.num_rows))
            else:
                columns.append(self._column(next(stored), field))
            if columns[-1].null_count and not field.nullable:
                # Spark's own readers drop NOT NULL from a schema. Here Spark would rely on it.
                raise ValueError(f"the column {field.name} holds a null: make it nullable")
        return pa.record_batch(columns, schema=self.schema)

    def _column(self, strings: pa.Array, field: pa.Field) -> pa.Array:
        values = convert(strings, field.type, self.time_zone)
        if self.dialect.fails_fast and values.null_count > strings.null_count:
            unfit = pc.drop_null(strings.filter(values.is_null()))[0].as_py()
            raise MalformedRecord(f"{unfit!r:.200} does not fit the column {field.name}")
        return values


def _as_url(source: str) -> str:
    """Hadoop writes `file:///path` as `file:/path`."""
    return re.sub(r"(?i)\Afile:/(?!/)", "file:///", source)


def _arrow_type(kind: DataType) -> pa.DataType:
    return pa.timestamp("us", "UTC") if isinstance(kind, TimestampType) else to_arrow_type(kind)


def _lower(values: _folders.Values) -> _folders.Values:
    return {name.lower(): value for name, value in values.items()}


def _switch(name: str, value: str) -> bool:
    if value.lower() not in ("true", "false"):
        raise ValueError(f"the option {name} must be true or false")
    return value.lower() == "true"


def _dialect(options: Mapping[str, str]) -> Dialect:
    def character(name: str, default: str) -> str:
        value = options.get(name, default)
        value = {"\\t": "\t", "\\u0001": "\x01", "\\001": "\x01", "\\u0000": "", "\0": ""}.get(
            value, value
        )
        if len(value) > 1 or not value.isascii() or value in ("\r", "\n"):
            raise ValueError(f"the option {name} must be one ASCII character")
        return value

    mode = options.get("mode", "PERMISSIVE").upper()
    if mode not in ("PERMISSIVE", "FAILFAST"):
        raise ValueError("the option mode must be PERMISSIVE or FAILFAST")
    dialect = Dialect(
        separator=character("sep" if "sep" in options else "delimiter", ","),
        quote=character("quote", '"'),
        escape=character("escape", "\\"),
        null=options.get("nullvalue", ""),
        has_header=_switch("header", options.get("header", "false")),
        is_multi_line=_switch("multiLine", options.get("multiline", "false")),
        fails_fast=mode == "FAILFAST",
    )
    if dialect.separator in ("", dialect.quote, dialect.escape):
        raise ValueError("the option sep must be a character other than quote and escape")
    return dialect


def _parts_options(options: Mapping[str, str]) -> dict[str, Any]:
    """Takes `splitSize` for `split_size` too. Ignoring an unknown option could change the rows."""
    known = {name.replace("_", ""): name for name in _PASSED_ON}
    passed_on: dict[str, Any] = {}
    for given, value in options.items():
        if name := known.get(given.lower().replace("_", "")):
            passed_on[name] = _switch(given, value) if name in _SWITCHES else value
        elif given.lower() not in _OWN_OPTIONS:
            raise ValueError(f"the lzo data source has no option {given!r}")
    return passed_on

"""Scans of a table's native batches, with the columns and the filter that Arrow's callers give."""

from __future__ import annotations

import atexit
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.dataset as ds

from lzofs import _native
from lzofs._options import Keywords
from lzofs._parts import _without_secrets

if TYPE_CHECKING:
    from lzofs._native import _Listed

Columns = Sequence[str] | Mapping[str, ds.Expression] | None

atexit.register(_native.end_scans)


class Table:
    """The native reader of some files. It pickles with no secret, and unpickles with no request."""

    def __init__(
        self,
        files: list[_Listed],
        keywords: Keywords,
        row_keywords: dict[str, Any],
        described: tuple[pa.Schema, list[str]] | None = None,
    ) -> None:
        self.files, self._keywords, self._row_keywords = files, keywords, row_keywords
        self.rows = _native.Rows(files, keywords, row_keywords, described)
        self.schema = pa.schema(self.rows)
        self.partition_values = pa.record_batch(self.rows.partition_values())

    def path(self, file: int) -> str:
        return _native.without_secrets(self.files[file][0])

    def of_one_file(self, file: int) -> Table:
        return Table([self.files[file]], self._keywords, self._row_keywords, self._described())

    def _described(self) -> tuple[pa.Schema, list[str]]:
        return self.schema, self.partition_values.schema.names

    def __reduce__(self) -> tuple[Any, ...]:
        files = [(self.path(at), *file[1:]) for at, file in enumerate(self.files)]
        keywords = {name: _without_secrets(name, value) for name, value in self._keywords.items()}
        # A DDL's LOCATION may hold a password.
        row_keywords = {
            name: re.sub("(?<=://)[^:/'\"]*:[^@'\"]*@", "", value) if name == "ddl" else value
            for name, value in self._row_keywords.items()
        }
        return Table, (files, keywords, row_keywords, self._described())


class Scans:
    """The ways to read that a dataset and a fragment have in common."""

    _table: Table
    # What `Dataset.filter` has been given.
    _filter: ds.Expression | None

    def _start(self, columns: list[int], filter: ds.Expression | None) -> _native.Scan:
        """A scan of these columns, in the files that may have rows for the filter."""
        raise NotImplementedError

    def _narrowed(self, filter: ds.Expression | None) -> ds.Expression | None:
        if self._filter is None:
            return filter
        return self._filter if filter is None else self._filter & filter

    def scanner(
        self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any
    ) -> Scanner | ds.Scanner:
        """Given `use_threads`, as by `write_dataset`, it returns a scanner of Arrow's own class."""
        scanner = Scanner(self, columns, filter, options)
        return scanner.of_arrow(options["use_threads"]) if "use_threads" in options else scanner

    def to_batches(
        self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any
    ) -> Iterator[pa.RecordBatch]:
        return Scanner(self, columns, filter, options).to_batches()

    def to_table(
        self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any
    ) -> pa.Table:
        return Scanner(self, columns, filter, options).to_table()

    def head(
        self,
        num_rows: int,
        columns: Columns = None,
        filter: ds.Expression | None = None,
        **options: Any,
    ) -> pa.Table:
        return Scanner(self, columns, filter, options).head(num_rows)

    def take(
        self,
        indices: Any,
        columns: Columns = None,
        filter: ds.Expression | None = None,
        **options: Any,
    ) -> pa.Table:
        return Scanner(self, columns, filter, options).take(indices)

    def count_rows(self, filter: ds.Expression | None = None, **options: Any) -> int:
        return Scanner(self, [], filter, options).count_rows()


class Scanner:
    """Stands in for Arrow's scanner, which runs up to a gigabyte ahead of a slow reader if it has
    threads, and reads the whole table when it is dropped if it has none.
    """

    def __init__(
        self, scans: Scans, columns: Columns, filter: ds.Expression | None, options: dict[str, Any]
    ) -> None:
        schema, filter = scans._table.schema, scans._narrowed(filter)
        own = {"columns": columns, "filter": filter, "use_threads": False}
        self._options: dict[str, Any] = options | own
        self.dataset_schema = schema
        no_rows = ds.InMemoryDataset([], schema).scanner(**self._options)
        self.projected_schema = no_rows.projected_schema
        names, places = self.projected_schema.names, {n: at for at, n in enumerate(schema.names)}
        is_selection = not isinstance(columns, Mapping) and {*(columns or [])} <= places.keys()
        # Then the native batches are the answer, but for their sizes.
        self._is_plain = is_selection and filter is None
        needed = [places[n] for n in names] if self._is_plain else _needed(schema, columns, filter)
        self._start = functools.partial(scans._start, needed, filter)

    def of_arrow(self, use_threads: bool, scan: _native.Scan | None = None) -> ds.Scanner:
        """Returns a scanner of Arrow's own class, which can be read once."""
        reader = pa.RecordBatchReader.from_stream(scan or self._start())
        return ds.Scanner.from_batches(reader, **self._options | {"use_threads": use_threads})

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        scan = self._start()
        if self._is_plain and "batch_size" not in self._options:
            return scan.__arrow_c_stream__()
        return scan.through(self.of_arrow(False, scan).to_reader())

    def to_reader(self) -> pa.RecordBatchReader:
        return pa.RecordBatchReader.from_stream(self)

    def to_batches(self) -> Iterator[pa.RecordBatch]:
        """Unlike a reader, this answers Ctrl-C and raises our own exceptions."""
        for batch in map(pa.record_batch, self._start()):
            if self._is_plain:
                most = self._options.get("batch_size") or batch.num_rows
                yield from (batch.slice(start, most) for start in range(0, batch.num_rows, most))
            else:
                yield from ds.dataset(batch).to_table(**self._options).to_batches()

    def to_table(self) -> pa.Table:
        return pa.Table.from_batches(self.to_batches(), self.projected_schema)

    def head(self, num_rows: int) -> pa.Table:
        batches, kept = self.to_batches(), []
        while num_rows > 0 and (batch := next(batches, None)) is not None:
            kept.append(batch.slice(0, num_rows))
            num_rows -= batch.num_rows
        return pa.Table.from_batches(kept, self.projected_schema)

    def take(self, indices: Any) -> pa.Table:
        return self.of_arrow(True).take(indices)

    def count_rows(self) -> int:
        return sum(batch.num_rows for batch in self.to_batches())


def _needed(schema: pa.Schema, columns: Columns, filter: ds.Expression | None) -> list[int]:
    """The places of the columns that a scan refers to, and rarely of a few more.

    An expression does not list its fields, but its text names them. Were one missed, Arrow would
    refuse the expression.
    """
    expressions = [*columns.values()] if isinstance(columns, Mapping) else []
    text = " ".join(
        str(expression) for expression in [*expressions, filter] if expression is not None
    )
    names = set() if columns is None or isinstance(columns, Mapping) else {*columns}
    if made_up := [name for name in names - {*schema.names} if name.startswith("__")]:
        raise ValueError(f"the dataset has no column {made_up[0]}")
    # A field may be given by its place, or by a path into a struct.
    if columns is None or "FieldPath" in text or not names <= {*schema.names}:
        return [*range(len(schema))]
    return [
        at
        for at, name in enumerate(schema.names)
        if name in names or (name in text and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))
    ]

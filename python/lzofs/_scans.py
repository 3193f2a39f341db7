"""Scans of a table's native batches, with the columns and the filter that Arrow's callers give."""

from __future__ import annotations

import atexit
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
        self,
        columns: Columns = None,
        filter: ds.Expression | None = None,
        use_threads: bool = False,
        **options: Any,
    ) -> ds.Scanner:
        """Returns a scanner, which can be read once.

        The text is parsed on all cores in any case. With threads of its own, Arrow would also
        read up to a gigabyte ahead of a slow caller.
        """
        filter = self._narrowed(filter)
        scan = self._start(_needed(self._table.schema, columns, filter), filter)
        reader = pa.RecordBatchReader.from_stream(scan)
        options |= {"columns": columns, "filter": filter, "use_threads": use_threads}
        return ds.Scanner.from_batches(reader, **options)

    def to_batches(
        self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any
    ) -> Iterator[pa.RecordBatch]:
        """Returns the rows in order. Unlike a scanner, it answers Ctrl-C and raises our errors."""
        filter, schema = self._narrowed(filter), self._table.schema
        needed = _needed(schema, columns, filter)
        # Bad arguments raise here, and not at the first batch.
        names = _projected(schema, columns, filter, options).names
        batches = map(pa.record_batch, self._start(needed, filter))
        if filter is None and not isinstance(columns, Mapping) and {*names} <= {*schema.names}:
            most = options.get("batch_size") or 1 << 17
            return (
                batch.select(names).slice(start, most)
                for batch in batches
                for start in range(0, batch.num_rows, most)
            )
        options |= {"columns": columns, "filter": filter, "use_threads": False}
        return (piece for batch in batches for piece in ds.dataset(batch).to_batches(**options))

    def to_table(
        self, columns: Columns = None, filter: ds.Expression | None = None, **options: Any
    ) -> pa.Table:
        schema = _projected(self._table.schema, columns, filter, options)
        return pa.Table.from_batches(self.to_batches(columns, filter, **options), schema)

    def head(
        self,
        num_rows: int,
        columns: Columns = None,
        filter: ds.Expression | None = None,
        **options: Any,
    ) -> pa.Table:
        batches, kept = self.to_batches(columns, filter, **options), []
        while num_rows > 0 and (batch := next(batches, None)) is not None:
            kept.append(batch.slice(0, num_rows))
            num_rows -= batch.num_rows
        return pa.Table.from_batches(kept, _projected(self._table.schema, columns, filter, options))

    def count_rows(self, filter: ds.Expression | None = None, **options: Any) -> int:
        return sum(batch.num_rows for batch in self.to_batches([], filter, **options))

    def take(self, indices: Any, columns: Columns = None, **options: Any) -> pa.Table:
        return self.scanner(columns, **options).take(indices)


def _projected(
    schema: pa.Schema, columns: Columns, filter: ds.Expression | None, options: Mapping[str, Any]
) -> pa.Schema:
    no_rows = ds.InMemoryDataset([], schema)
    return no_rows.scanner(columns=columns, filter=filter, **options).projected_schema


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

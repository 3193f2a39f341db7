"""The dataset and the fragments that `lzofs.dataset` gives.

Engines take only pyarrow's own kinds of dataset, so this is a `FileSystemDataset` that overrides
each way to read. The fragments that Arrow knows of are placeholders, one for each partition. They
let Arrow match a filter against the folders, and they fail whatever tries to read them.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from lzofs import _native
from lzofs._scans import Scans, Table

# Nothing can be opened below /dev/null, and the error shows the path.
_PLACEHOLDER = "/dev/null/ (call scanner() or to_table() on an lzofs dataset, and pass that on) /"


class TextDataset(Scans, ds.FileSystemDataset):  # type: ignore[misc]
    def __init__(self, table: Table, filter: ds.Expression | None = None) -> None:
        self._table, self._filter = table, filter
        by_folders: dict[tuple[Any, ...], list[int]] = {}
        for file, (_, _, partition, _) in enumerate(table.files):
            by_folders.setdefault(tuple(partition), []).append(file)
        self._partitions = [*by_folders.values()]
        any_format, disk = ds.IpcFileFormat(), pyarrow.fs.LocalFileSystem()
        placeholders = [
            any_format.make_fragment(f"{_PLACEHOLDER}{at}", disk, _condition(table, files[0]))
            for at, files in enumerate(self._partitions)
        ]
        super().__init__(placeholders, table.schema, any_format, disk)

    def __reduce__(self) -> tuple[Any, ...]:
        return TextDataset, (self._table, self._filter)

    def _files_for(self, filter: ds.Expression | None) -> list[int]:
        kept = (int(one.path.removeprefix(_PLACEHOLDER)) for one in super().get_fragments(filter))
        return sorted(file for partition in kept for file in self._partitions[partition])

    def _start(self, columns: list[int], filter: ds.Expression | None) -> _native.Scan:
        return self._table.rows.scan(self._files_for(filter), None, columns)

    @property
    def files(self) -> list[str]:
        return [self._table.path(file) for file in range(len(self._table.files))]

    def get_fragments(self, filter: ds.Expression | None = None) -> Iterator[Fragment]:
        """Returns a fragment for each part of the files that may have rows for the filter."""
        for file in self._files_for(self._narrowed(filter)):
            table = self._table.of_one_file(file)
            for part in range(len(table.files[0][3])):
                yield Fragment(table, part, self._filter)

    def filter(self, expression: ds.Expression) -> TextDataset:
        return TextDataset(self._table, self._narrowed(expression))

    def sort_by(self, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).sort_by(*arguments, **options)

    def join(self, right_dataset: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).join(_in_memory(right_dataset), *arguments, **options)

    def join_asof(self, right_dataset: ds.Dataset, *arguments: Any, **options: Any) -> ds.Dataset:
        return _in_memory(self).join_asof(_in_memory(right_dataset), *arguments, **options)


class Fragment(Scans):
    """One part of a file. It pickles small, for a worker to read."""

    def __init__(self, table: Table, part: int, filter: ds.Expression | None) -> None:
        self._table, self._part, self._filter = table, part, filter
        self.path, self.physical_schema = table.path(0), table.schema
        self.partition_expression = _condition(table, 0)

    def _start(self, columns: list[int], filter: ds.Expression | None) -> _native.Scan:
        return self._table.rows.scan([0], self._part, columns)


def _in_memory(dataset: ds.Dataset) -> ds.Dataset:
    return ds.dataset(dataset.to_table()) if isinstance(dataset, TextDataset) else dataset


def _condition(table: Table, file: int) -> ds.Expression:
    """What the folders of a file say of each of its rows."""

    def of_folder(name: str, value: pa.Scalar) -> ds.Expression:
        return ds.field(name) == value if value.is_valid else ds.field(name).is_null()

    values = table.partition_values
    conditions = (of_folder(name, values[name][file]) for name in values.schema.names)
    return functools.reduce(operator.and_, conditions, ds.scalar(True))

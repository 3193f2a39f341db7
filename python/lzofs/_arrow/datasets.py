"""From parts to a dataset: its schema, and what each part's folders say about its rows."""

import functools
import operator
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.fs

from lzofs._arrow.files import PartFiles
from lzofs._arrow.formats import Json, TextFormat
from lzofs._options import Location
from lzofs._parts import Part, parts

# No compressor needs more for a file with no content.
_LONGEST_EMPTY_FILE = 320


class _Dataset(ds.FileSystemDataset):  # type: ignore[misc]
    def _scanner_options(self, options: dict[str, Any]) -> Any:
        """pyarrow calls this before each scan. Without it a scan is only slower."""
        options = super()._scanner_options(options)
        wanted = self._get_fragments(options.get("filter"))
        self.filesystem.handler.expect([fragment.path for fragment in wanted])
        return options


def build(
    source: Location | Iterable[Location],
    schema: pa.Schema | None,
    text: TextFormat,
    options: Mapping[str, Any],
) -> ds.Dataset:
    for name in ("header_lines", "record_delimiter", "field_separator", "csv_glob"):
        if options.get(name):
            raise ValueError(f"dataset takes no {name}: format and delimiter say what a row is")
    found = parts(source, **text.split_options(options))
    if isinstance(text, Json):
        # Arrow refuses JSON with no rows.
        found = [p for p in found if p.compressed_size > _LONGEST_EMPTY_FILE or _first_line(p)]
    in_folders = _folder_columns(found, schema)
    files = PartFiles(found, text)
    filesystem = pyarrow.fs.PyFileSystem(files)
    if schema is None:
        schema = _inferred(files, filesystem)
    stored = pa.schema(column for column in schema if column.name not in in_folders.names)
    text.learn(stored)
    added = [column for column in in_folders if column.name not in schema.names]
    typed = [in_folders.field(c.name) if c.name in in_folders.names else c for c in schema]
    arrow_format = text.for_arrow()
    condition = functools.cache(lambda values: _condition(values, in_folders))
    fragments = [
        arrow_format.make_fragment(path, filesystem, condition(tuple(part.partition.items())))
        for path, part in files.parts.items()
    ]
    return _Dataset(fragments, pa.schema(typed + added, schema.metadata), arrow_format, filesystem)


def _first_line(part: Part) -> bytes:
    with part.open() as file:
        return file.readline(1 << 20)


def _inferred(files: PartFiles, filesystem: pyarrow.fs.FileSystem) -> pa.Schema:
    """From the first part that has text. A column with no value there holds strings."""
    for path, part in files.parts.items():
        is_small = part.compressed_size <= _LONGEST_EMPTY_FILE
        if is_small or files.text.needs_first_line():
            if not (line := _first_line(part)):
                continue
            files.text.look_at(line)
        columns = files.text.for_arrow().inspect(path, filesystem)
        return pa.schema(c.with_type(pa.string()) if c.type == pa.null() else c for c in columns)
    return pa.schema((name, pa.string()) for name in files.text.names or [])


def _folder_columns(found: Sequence[Part], schema: pa.Schema | None) -> pa.Schema:
    """Whole numbers are integers unless that would lose a leading zero. All else is a string."""
    texts: dict[str, set[str | None]] = {}
    for part in found:
        for name, value in part.partition.items():
            texts.setdefault(name, set()).add(value)

    def column(name: str) -> pa.Field:
        if schema is not None and name in schema.names:
            return schema.field(name)
        values = [value for value in texts[name] if value is not None]
        are_whole = values and all(re.fullmatch("0|-?[1-9][0-9]{0,17}", text) for text in values)
        return pa.field(name, pa.int64() if are_whole else pa.string())

    return pa.schema(map(column, texts))


def _condition(values: Iterable[tuple[str, str | None]], in_folders: pa.Schema) -> ds.Expression:
    """What is true of each row below these folders."""

    def of_folder(name: str, text: str | None) -> ds.Expression:
        if text is None:
            return ds.field(name).is_null()
        return ds.field(name) == pa.scalar(text).cast(in_folders.field(name).type)

    return functools.reduce(operator.and_, (of_folder(*pair) for pair in values), ds.scalar(True))

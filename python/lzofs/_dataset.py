"""`dataset`, which imports pyarrow only when it is called."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from lzofs import _native
from lzofs._options import LOCATION_TYPES, Character, Location, PartsOptions, to_keywords

if TYPE_CHECKING:
    import pyarrow.dataset
    from typing_extensions import Unpack


def to_row_keywords(**given: Any) -> dict[str, Any]:
    """Those that say what a row is, as the binding takes them. None stands for the default."""
    keywords = {name: value for name, value in given.items() if value is not None}
    if isinstance(keywords.get("column_names"), str):
        raise TypeError("column_names must be a list of names")
    if delimiter := keywords.pop("delimiter", None):
        (keywords["delimiter"],) = to_keywords(
            {"field_separator": delimiter}, PartsOptions
        ).values()
    forms: dict[str, Any] = {"column_names": list, "block_size": str, "skip_rows": str}
    return keywords | {
        name: form(keywords[name]) for name, form in forms.items() if name in keywords
    }


def dataset(
    source: Location | Iterable[Location] | None = None,
    schema: pyarrow.Schema | None = None,
    *,
    format: Literal["csv", "hive", "json", "lines"] | None = None,
    column_names: Sequence[str] | None = None,
    delimiter: Character | None = None,
    block_size: int = 1 << 20,
    ddl: str | None = None,
    encoding: str | None = None,
    null_value: str | None = None,
    skip_rows: int | None = None,
    bad_values: Literal["error", "null"] = "error",
    infer: Literal["sample", "all"] = "sample",
    partitions: bool = True,
    **options: Unpack[PartsOptions],
) -> pyarrow.dataset.Dataset:
    """Returns a table as an Arrow dataset. A value arrives as it was meant, or the read raises.

    `k=v` folders are columns, and a filter on them opens no other file.

    Args:
        source: As for `parts`. It may be left out for the `LOCATION` of `ddl`.
        schema: The columns' types, which may include those of the folders. Without it or `ddl`,
            they are inferred.
        format: "csv", the default, is RFC 4180, with a header in each file unless `column_names`
            is given. "hive" is Hive's text. "json" has one object on each line. "lines" gives one
            column, `value`.
        column_names: Of the fields of "csv" or "hive", in order.
        delimiter: What separates those fields, if not the header's own or Hive's `\\x01`.
        block_size: A row with more bytes than this is an error.
        ddl: Hive's `CREATE TABLE`, which gives the columns and the format. Other options win.
        encoding: Of files with no byte-order mark, if not UTF-8.
        null_value: The text that stands for null, if not Hive's `\\N` or CSV's empty field.
        skip_rows: How many lines to skip at the top of each file, before any header.
        bad_values: "null" gives null for a value that does not fit, and U+FFFD for bytes that are
            not text, and logs a warning with their count.
        infer: Whether types come from the starts of the first and last files, or from all rows.
        partitions: Whether folders are columns.
        options: Those of `parts`.
    """
    from lzofs._datasets import TextDataset
    from lzofs._scans import Table

    keywords = to_keywords(options, PartsOptions)
    for name in ("header_lines", "record_delimiter", "field_separator", "csv_glob"):
        if keywords.pop(name, None) and options.get(name):
            raise ValueError(f"dataset takes no {name}: format and skip_rows say what a row is")
    row_keywords = to_row_keywords(
        schema=schema,
        format=format,
        column_names=column_names,
        delimiter=delimiter,
        quote=keywords.pop("quote", None),
        escape=keywords.pop("escape", None),
        block_size=block_size,
        ddl=ddl,
        encoding=encoding,
        null_value=null_value,
        skip_rows=skip_rows,
        bad_values=bad_values,
        infer=infer,
        partitions=partitions,
        has_split_size="split_size" in keywords or "parts" in keywords,
    )
    sources = [source] if isinstance(source, LOCATION_TYPES) else source
    paths = None if sources is None else [os.fsdecode(one) for one in sources]
    files = _native.list_row_parts(paths, keywords, row_keywords)
    return TextDataset(Table(files, keywords, row_keywords))

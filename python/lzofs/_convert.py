"""`convert`, which moves a table off LZO."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from lzofs import _native
from lzofs._dataset import to_row_keywords
from lzofs._errors import ConvertError
from lzofs._options import Character, Location, ReadOptions, to_keywords

if TYPE_CHECKING:
    import pyarrow
    from typing_extensions import Unpack


class _Selection(ReadOptions, total=False):
    exclude: str | Sequence[str] | None
    include: str | Sequence[str] | None
    quote: Character | None
    escape: Character | None


class _Rows(TypedDict, total=False):
    schema: pyarrow.Schema | None
    ddl: str | None
    format: Literal["csv", "hive", "json", "lines"] | None
    column_names: Sequence[str] | None
    delimiter: Character | None
    block_size: int
    encoding: str | None
    null_value: str | None
    skip_rows: int | None
    bad_values: Literal["error", "null"]
    infer: Literal["sample", "all"]
    partitions: bool


class ConvertOptions(_Selection, _Rows, total=False):
    pass


def convert(
    source: Location | None,
    destination: Location,
    to: Literal["parquet", "zstd", "gzip"] = "parquet",
    *,
    record: Location | None = None,
    dry_run: bool = False,
    check: bool = False,
    **options: Unpack[ConvertOptions],
) -> dict[str, Any]:
    """Does what `lzofs convert` does, and returns the totals that its `--json` prints.

    If any file fails, it raises `ConvertError` once the others are done.

    Args:
        source: A folder, a file or a glob. None stands for the `LOCATION` of `ddl`.
        destination: The folder for the outputs.
        to: What text becomes.
        record: Where the record of the runs is kept, if not beside the destination.
        dry_run: Writes nothing, and says what is left to do.
        check: Writes nothing, and reads every output.
        options: `include`, `exclude` and those of `open`. For Parquet, also those of `dataset` that
            say what a row is, where `infer` is "all" by default.
    """
    rows = {name: value for name, value in options.items() if name in _Rows.__annotations__}
    keywords = to_keywords({k: v for k, v in options.items() if k not in rows}, _Selection)
    rows |= {name: keywords.pop(name) for name in ("quote", "escape") if name in keywords}
    if to != "parquet" and any(value is not None for value in rows.values()):
        raise ValueError('the options for rows need to="parquet"')
    places = _text(source), os.fsdecode(destination), _text(record)
    row_keywords = to_row_keywords(**{"infer": "all", **rows})
    report = _native.convert(places, None if check else to, dry_run, keywords, row_keywords)
    totals: dict[str, Any] = json.loads(report)
    if totals["failures"]:
        raise ConvertError(totals)
    return totals


def _text(location: Location | None) -> str | None:
    return None if location is None else os.fsdecode(location)

"""`dataset`, which imports pyarrow only when it is called."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal

from lzofs._options import Character, Location, PartsOptions

if TYPE_CHECKING:
    import pyarrow.dataset
    from typing_extensions import Unpack


def dataset(
    source: Location | Iterable[Location],
    schema: pyarrow.Schema | None = None,
    *,
    format: Literal["csv", "hive", "json", "lines"] = "csv",
    column_names: Sequence[str] | None = None,
    delimiter: Character | None = None,
    block_size: int = 1 << 20,
    **options: Unpack[PartsOptions],
) -> pyarrow.dataset.Dataset:
    """Returns a table as an Arrow dataset, with a fragment for each part.

    `k=v` folders are columns, and a filter on them opens no other file. Damage raises.

    Args:
        source: As for `parts`.
        schema: The columns' types, which may include those of the folders. Without it they are
            inferred from the start of one file.
        format: "csv" is RFC 4180, with a header in each file unless `column_names` is given.
            "hive" is Hive's text. "json" has one object on each line. "lines" gives one column,
            `value`.
        column_names: Of the fields of "csv" or "hive", in order.
        delimiter: What separates those fields, if not a comma or Hive's `\\x01`.
        block_size: How many bytes Arrow parses at once. A longer row is an error.
        options: Those of `parts`.
    """
    from lzofs._arrow.datasets import build
    from lzofs._arrow.formats import text_format

    text = text_format(format, column_names, delimiter, block_size)
    return build(source, schema, text, options)

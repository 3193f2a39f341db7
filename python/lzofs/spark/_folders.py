"""The columns that `k=v` folders stand for."""

import re
from collections.abc import Mapping, Sequence
from datetime import date
from urllib.parse import unquote

from lzofs import _native

Values = Mapping[str, str | None]

_NULL = "__HIVE_DEFAULT_PARTITION__"


def values(source: str, path: str) -> Values:
    """Of the folders between a table and one of its files."""
    below = path.removeprefix(_native.without_secrets(source))
    pairs = (folder.partition("=") for folder in below.split("/")[:-1])
    return {
        unquote(name): None if value == _NULL else unquote(value)
        for name, _, value in pairs
        if name and value
    }


def check_alike(files: Mapping[str, Values]) -> None:
    layouts = {tuple(map(str.lower, names)): path for path, names in files.items()}
    if len(layouts) > 1:
        raise ValueError(f"these files have different partition columns: {[*layouts.values()]}")


def columns(files: Sequence[Values], besides: str) -> list[str]:
    """The declarations of those columns that the schema `besides` lacks."""
    declarations = []
    for at, name in enumerate(files[0] if files else []):
        if not re.search(rf"(^|,)\s*`?{re.escape(name)}`?[\s:]", besides, re.IGNORECASE):
            texts = {[*file.values()][at] for file in files}
            kind = _narrowest_type({text for text in texts if text is not None})
            declarations.append(f"`{name.replace('`', '``')}` {kind}")
    return declarations


def _narrowest_type(texts: set[str]) -> str:
    def all_match(pattern: str) -> bool:
        return bool(texts) and all(re.fullmatch(pattern, text, re.ASCII) for text in texts)

    if all_match(r"[+-]?\d{1,38}"):
        bits = max(max(number, ~number).bit_length() for number in map(int, texts))
        return "INT" if bits < 32 else "BIGINT" if bits < 64 else "DECIMAL(38, 0)"
    if all_match(r"[+-]?(\d{1,15}\.?\d*|\.\d+)([eE][+-]?\d+)?"):
        return "DOUBLE"
    return "DATE" if all_match(r"\d{4}-\d\d-\d\d") and all(map(_is_date, texts)) else "STRING"


def _is_date(text: str) -> bool:
    try:
        date.fromisoformat(text)
    except ValueError:
        return False
    return True

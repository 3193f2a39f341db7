"""Keywords, which take the values that the command's options do."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

Location = str | bytes | os.PathLike[str] | os.PathLike[bytes]
LOCATION_TYPES = (str, bytes, os.PathLike)
Character = str | bytes
Keywords = dict[str, bool | str | tuple[str, ...]]

_CHARACTERS = {"record_delimiter", "field_separator", "escape"}
_SWITCHES = {
    "allow_truncated",
    "allow_unterminated",
    "ignore_crc",
    "no_sign_request",
    "scan",
    "table",
}


class ReadOptions(TypedDict, total=False):
    endpoint_url: str | None
    profile: str | None
    region: str | None
    no_sign_request: bool
    connections: int
    metadata_ttl: str
    index_dir: Location | None
    index_dir_size: int | str
    allow_truncated: bool
    allow_unterminated: bool
    ignore_crc: bool
    threads: int | None


class SplitOptions(ReadOptions, total=False):
    split_size: int | str | None
    parts: int | None
    record_delimiter: Character | None
    header_lines: int
    quote: Character | None
    field_separator: Character | None
    escape: Character | None
    csv_glob: str | None
    exclude: str | Sequence[str] | None
    include: str | Sequence[str] | None


class PartsOptions(SplitOptions, total=False):
    scan: bool


class TreeOptions(SplitOptions, total=False):
    views: str | Sequence[str] | None
    table: bool
    cache_size: int | str


def to_keywords(options: Mapping[str, Any], known: type) -> Keywords:
    """Leaves out None, and False for a switch, which both stand for the default."""
    keywords: Keywords = {}
    for name, given in options.items():
        if name not in known.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        if name in _SWITCHES:
            if given not in (True, False, None):
                raise TypeError(f"{name} must be True or False")
            if given:
                keywords[name] = True
        elif given is not None:
            keywords[name] = _value(name, given)
    return keywords


def _value(name: str, given: Any) -> str | tuple[str, ...]:
    if name in ("exclude", "include", "views"):
        items = tuple(map(os.fsdecode, [given] if isinstance(given, LOCATION_TYPES) else given))
        return ",".join(items) if name == "views" else items
    if not isinstance(given, LOCATION_TYPES):
        return str(given)
    encoded = os.fsencode(given)
    is_one_byte = name in _CHARACTERS and len(encoded) == 1
    return f"0x{encoded.hex()}" if is_one_byte else os.fsdecode(encoded)

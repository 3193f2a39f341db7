"""Keywords. They become the command's flags, and the command's own parser reads them."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

Location = str | bytes | os.PathLike[str] | os.PathLike[bytes]
LOCATION_TYPES = (str, bytes, os.PathLike)
Character = str | bytes

_CHARACTERS = {"record_delimiter", "field_separator", "escape"}
_SWITCHES = {"allow_truncated", "ignore_crc", "no_sign_request", "scan", "table"}


class ReadOptions(TypedDict, total=False):
    endpoint_url: str | None
    profile: str | None
    region: str | None
    no_sign_request: bool
    connections: int
    metadata_ttl: str
    index_dir: Location | None
    allow_truncated: bool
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


class PartsOptions(SplitOptions, total=False):
    scan: bool


class TreeOptions(SplitOptions, total=False):
    views: str | Sequence[str] | None
    table: bool
    cache_size: int | str


def to_flags(options: Mapping[str, Any], known: type) -> list[str]:
    """None, like False for a switch, stands for the default."""
    flags = []
    for name, given in options.items():
        if name not in known.__annotations__:
            raise TypeError(f"unexpected keyword argument {name!r}")
        flag = "--" + name.replace("_", "-")
        if name in _SWITCHES:
            if given not in (True, False, None):
                raise TypeError(f"{name} must be True or False")
            flags += [flag] if given else []
        elif given is not None:
            flags += [f"{flag}={value}" for value in _values(name, given)]
    return flags


def _values(name: str, given: Any) -> list[str]:
    if name in ("exclude", "views") and not isinstance(given, LOCATION_TYPES):
        items = [os.fsdecode(item) for item in given]
        return items if name == "exclude" else [",".join(items)]
    if not isinstance(given, LOCATION_TYPES):
        return [str(given)]
    encoded = os.fsencode(given)
    is_one_byte = name in _CHARACTERS and len(encoded) == 1
    return [f"0x{encoded.hex()}" if is_one_byte else os.fsdecode(encoded)]

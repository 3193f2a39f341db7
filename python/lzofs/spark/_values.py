"""Turning text into Spark's types. As in Spark's CSV reader, what does not fit is null."""

import decimal
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from lzofs.spark import _times

_INTEGER = re.compile(r"[+-]?\d+")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_DECIMAL = re.compile(_NUMBER)
_HEXADECIMAL = r"[+-]?0[xX](?:[\da-fA-F]+\.?[\da-fA-F]*|\.[\da-fA-F]+)[pP][+-]?\d+"
_FLOAT = re.compile(
    rf"[\0- ]*(?:(?:({_NUMBER})|({_HEXADECIMAL}))[dDfF]?|([+-]?(?:NaN|Infinity)))[\0- ]*|(-?Inf)",
    re.ASCII,
)

Parse = Callable[[str], Any]


def convert(strings: pa.Array, kind: pa.DataType, time_zone: str | None) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        return strings.cast(kind)
    alphabet, parse = _parser(kind, time_zone)
    if alphabet and _suits_arrow(strings, alphabet, kind):
        with suppress(pa.ArrowInvalid):
            return strings.cast(kind)
    encoded = strings.dictionary_encode()
    distinct = [_or_null(parse, text) for text in encoded.dictionary.to_pylist()]
    parsed = pa.array(distinct, pa.string() if pa.types.is_floating(kind) else kind)
    return parsed.cast(kind).take(encoded.indices)


def _suits_arrow(strings: pa.Array, alphabet: bytes, kind: pa.DataType) -> bool:
    """Whether Arrow's cast, which is far faster, will either agree with Spark or refuse."""
    text = strings.buffers()[2]
    if text is None or text.to_pybytes().translate(None, alphabet):
        return False
    if not pa.types.is_decimal(kind):
        return True
    # With too many digits, Arrow's decimals wrap around.
    digits = rf"^-?0?\d{{0,{kind.precision - kind.scale}}}(\.\d{{0,{kind.scale}}})?$"
    return bool(pc.all(pc.match_substring_regex(strings, digits)).as_py())


def _or_null(parse: Parse, text: str) -> Any:
    try:
        return parse(text)
    except (ValueError, ArithmeticError, KeyError):
        return None


def _parser(kind: pa.DataType, time_zone: str | None) -> tuple[bytes, Parse]:
    if pa.types.is_integer(kind):
        return b"0123456789-", lambda text: _fitting(int(_whole(_INTEGER, text)[0]), kind)
    if pa.types.is_floating(kind):
        return b"0123456789-+.eE", _float
    if pa.types.is_decimal(kind):
        return b"0123456789-.", lambda text: _decimal(text, kind.precision, kind.scale)
    if pa.types.is_date(kind):
        return b"0123456789-", lambda text: _fitting(_even_with_gmt(_times.days, text), kind)
    if pa.types.is_boolean(kind):
        return b"", lambda text: {"true": True, "false": False}[text.lower()]
    if pa.types.is_timestamp(kind) and kind.tz is None:
        return b"0123456789-: T.", lambda text: _fitting(_times.wall_time(text), kind)
    if pa.types.is_timestamp(kind):
        zone = None if time_zone is None else _times.zone(time_zone)

        def instant(text: str) -> int:
            return _times.instant(text, zone)

        return b"", lambda text: _fitting(_even_with_gmt(instant, text), kind)
    raise TypeError(f"a CSV column cannot be of type {kind}")


def _whole(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if match := pattern.fullmatch(text):
        return match
    raise ValueError(text)


def _fitting(number: int, kind: pa.DataType) -> int | None:
    return number if max(number, ~number).bit_length() < kind.bit_width else None


def _float(text: str) -> str:
    """Returns text for Arrow to cast. By way of Python's double, a `FLOAT` is rounded twice."""
    match = _whole(_FLOAT, text)
    if not match[2]:
        return "".join(match.groups(""))
    try:
        return repr(float.fromhex(match[2]))
    except OverflowError:
        return "-inf" if match[2].startswith("-") else "inf"


def _decimal(text: str, precision: int, scale: int) -> decimal.Decimal:
    number = decimal.Decimal(_whole(_DECIMAL, text.replace(",", ""))[0])
    context = decimal.Context(precision, decimal.ROUND_HALF_UP)
    return context.quantize(number, decimal.Decimal(1).scaleb(-scale))


def _even_with_gmt(parse: Callable[[str], int], text: str) -> int:
    """Spark gives a date or a time that it cannot read a second try, without its `GMT`."""
    try:
        return parse(text)
    except ValueError:
        return parse(text.replace("GMT", "", 1))

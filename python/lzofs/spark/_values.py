"""Turning text into Spark's types. As in Spark's CSV reader, what does not fit is null."""

import decimal
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import date, datetime, timedelta, timezone, tzinfo
from typing import Any
from zoneinfo import ZoneInfo

import pyarrow as pa

_INTEGER = re.compile(r"[+-]?\d+")
_NUMBER = r"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?"
_FLOAT = re.compile(rf"[\0- ]*(?:({_NUMBER})[dDfF]?|([+-]?(?:NaN|Infinity)))[\0- ]*|(-?Inf)")
_DATE = re.compile(r"(\d{4})(?:-(\d\d?)(?:-(\d\d?)([ T].*)?)?)?", re.ASCII)
_TIME = re.compile(r"[ T](\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))? *(.*))?)?", re.ASCII)
_OFFSET = re.compile(r"(?:UTC|GMT|UT)?([+-])(\d\d?):?(\d\d)?", re.ASCII)


def convert(strings: pa.Array, kind: pa.DataType, time_zone: str | None) -> pa.Array:
    if kind in (pa.string(), pa.binary()):
        return strings.cast(kind)
    alphabet, parse = _parser(kind, time_zone)
    # Arrow's cast agrees with Spark on text of this alphabet, or else refuses it.
    text = strings.buffers()[2]
    if alphabet and text is not None and not text.to_pybytes().translate(None, alphabet):
        with suppress(pa.ArrowInvalid):
            return strings.cast(kind)
    encoded = strings.dictionary_encode()
    distinct = [_or_null(parse, text) for text in encoded.dictionary.to_pylist()]
    return pa.array(distinct, kind).take(encoded.indices)


def _or_null(parse: Callable[[str], Any], text: str) -> Any:
    try:
        return parse(text)
    except (ValueError, ArithmeticError, KeyError):
        return None


def _parser(kind: pa.DataType, time_zone: str | None) -> tuple[bytes, Callable[[str], Any]]:
    if pa.types.is_integer(kind):
        return b"0123456789-", lambda text: _integer(text, kind.bit_width)
    if pa.types.is_floating(kind):
        return b"0123456789-+.eE", lambda text: float("".join(_groups(_FLOAT, text)))
    if pa.types.is_decimal(kind):
        return b"0123456789-.", lambda text: _decimal(text, kind.precision, kind.scale)
    if pa.types.is_date(kind):
        return b"0123456789-", _date
    if pa.types.is_boolean(kind):
        return b"", lambda text: {"true": True, "false": False}[text.lower()]
    if pa.types.is_timestamp(kind) and kind.tz is None:
        return b"0123456789-: T.", lambda text: _without_zone(_timestamp(text))
    if pa.types.is_timestamp(kind):
        zone = None if time_zone is None else _zone(time_zone)
        return b"", lambda text: _instant(_timestamp(text), zone)
    raise TypeError(f"a CSV column cannot be of type {kind}")


def _groups(pattern: re.Pattern[str], text: str) -> tuple[str, ...]:
    if match := pattern.fullmatch(text):
        return match.groups("")
    raise ValueError(text)


def _integer(text: str, bits: int) -> int | None:
    _groups(_INTEGER, text)
    number = int(text)
    return number if max(number, ~number).bit_length() < bits else None


def _decimal(text: str, precision: int, scale: int) -> decimal.Decimal:
    text = text.replace(",", "")
    _groups(re.compile(_NUMBER), text)
    context = decimal.Context(precision, decimal.ROUND_HALF_UP)
    return context.quantize(decimal.Decimal(text), decimal.Decimal(1).scaleb(-scale))


def _date(text: str) -> date:
    year, month, day, _ = _groups(_DATE, text.strip())
    return date(int(year), int(month or 1), int(day or 1))


def _timestamp(text: str) -> datetime:
    day, time = _date(text), _groups(_DATE, text.strip())[3]
    *clock, fraction, zone = _groups(_TIME, time or " 0")
    hour, minute, second = (int(number or 0) for number in clock)
    micros = int(fraction[:6].ljust(6, "0"))
    tz = _zone(zone) if zone else None
    return datetime(day.year, day.month, day.day, hour, minute, second, micros, tz)


def _zone(name: str) -> tzinfo:
    if name in ("Z", "UTC", "GMT"):
        return timezone.utc
    if offset := _OFFSET.fullmatch(name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    return ZoneInfo(name)


def _without_zone(moment: datetime) -> datetime | None:
    return None if moment.tzinfo else moment


def _instant(moment: datetime, zone: tzinfo | None) -> datetime:
    if moment.tzinfo is None and zone is None:
        # A data source is not told the session's time zone.
        raise RuntimeError(f"the time {moment} has no zone: set the option timeZone")
    return moment.replace(tzinfo=moment.tzinfo or zone).astimezone(timezone.utc)

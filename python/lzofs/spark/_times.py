"""Dates and times in Spark's default formats, as days and microseconds since 1970.

The results are numbers because Spark's years run far past both ends of Python's `datetime`. Even
`9999-12-31 23:59:59`, the usual "never", is in the year 10000 in UTC for anyone west of it.
Text that Spark would not take raises `ValueError`.
"""

import functools
import re
from datetime import date, datetime, timedelta, timezone, tzinfo
from importlib import resources
from zoneinfo import ZoneInfo

_ZONE_BLANKS = "".join(map(chr, range(33)))
_BLANKS = _ZONE_BLANKS + "\x7f"
_DATE = re.compile(r"([+-]?\d{4,7})(?:-(\d\d?)(?:-(\d\d?)([ T].*)?)?)?", re.ASCII | re.DOTALL)
_TIME = re.compile(
    r"[ T]?(\d\d?)(?::(\d\d?)(?::(\d\d?)(?:\.(\d*))?(\D.*)?)?)?", re.ASCII | re.DOTALL
)
_TIME_ALONE = re.compile(r"T|[\0- \x7f]*\d\d?:", re.ASCII)
_OFFSET = re.compile(
    r"(?:UTC|GMT|UT)?([+-])"
    r"(?:(\d\d?)(?::(\d\d?))?|(\d\d?):(\d\d):(\d\d)|(\d\d)(\d\d)(\d\d)?)",
    re.ASCII,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
_DAYS_IN_400_YEARS = 146_097
_MICROSECONDS_IN_A_DAY = 86_400_000_000

# The abbreviations that Java knows. Most name a place, so PST in July is summer time.
_ABBREVIATIONS = {
    "ACT": "Australia/Darwin",
    "AET": "Australia/Sydney",
    "AGT": "America/Argentina/Buenos_Aires",
    "ART": "Africa/Cairo",
    "AST": "America/Anchorage",
    "BET": "America/Sao_Paulo",
    "BST": "Asia/Dhaka",
    "CAT": "Africa/Harare",
    "CNT": "America/St_Johns",
    "CST": "America/Chicago",
    "CTT": "Asia/Shanghai",
    "EAT": "Africa/Addis_Ababa",
    "ECT": "Europe/Paris",
    "EST": "-05:00",
    "HST": "-10:00",
    "IET": "America/Indiana/Indianapolis",
    "IST": "Asia/Kolkata",
    "JST": "Asia/Tokyo",
    "MIT": "Pacific/Apia",
    "MST": "-07:00",
    "NET": "Asia/Yerevan",
    "NST": "Pacific/Auckland",
    "PLT": "Asia/Karachi",
    "PNT": "America/Phoenix",
    "PRT": "America/Puerto_Rico",
    "PST": "America/Los_Angeles",
    "SST": "Pacific/Guadalcanal",
    "VST": "Asia/Ho_Chi_Minh",
}
_NOT_IN_JAVA = {"Factory", "GMT+0", "GMT-0", "ROC"}


def days(text: str) -> int:
    day, days_moved, _ = _day(text.strip(_BLANKS))
    return (day - _EPOCH.date()).days + days_moved


def instant(text: str, default_zone: tzinfo | None) -> int:
    """The value of a `TIMESTAMP`."""
    is_today, text = _TIME_ALONE.match(text), text.strip(_BLANKS)
    day, days_moved, time = (None, 0, text) if is_today else _day(text)
    clock, named_zone = _clock(time)
    if (own_zone := named_zone or default_zone) is None:
        # A data source is not told the session's time zone.
        raise RuntimeError(f"the time {text} has no zone: set the option timeZone")
    return _microseconds(day or datetime.now(own_zone).date(), days_moved, clock, own_zone)


def wall_time(text: str) -> int:
    """The value of a `TIMESTAMP_NTZ`."""
    day, days_moved, time = _day(text.strip(_BLANKS))
    clock, named_zone = _clock(time)
    if named_zone:
        raise ValueError(text)
    return _microseconds(day, days_moved, clock, timezone.utc)


@functools.lru_cache(1024)
def zone(name: str) -> tzinfo:
    name = _ABBREVIATIONS.get(name, name)
    if name in ("Z", "UT", "UTC", "GMT"):
        return timezone.utc
    if match := _OFFSET.fullmatch(name):
        sign, *numbers = filter(None, match.groups())
        hours, minutes, seconds = [*map(int, numbers), 0, 0][:3]
        offset = timedelta(hours=hours, minutes=minutes, seconds=seconds)
        if max(minutes, seconds) < 60 and offset <= timedelta(hours=18):
            return timezone(-offset if sign == "-" else offset)
    if name in _places():
        # Not the system's tables: before 1970, Debian's differ from Java's in a hundred places.
        with (resources.files("tzdata") / "zoneinfo" / name).open("rb") as file:
            return ZoneInfo.from_file(file, name)
    area, slash, _ = name.partition("/")
    if slash and area in _areas():
        # Java's tables may be newer and have this zone, and then null would be wrong.
        raise RuntimeError(f"the package tzdata has no time zone {name!r}")
    raise ValueError(f"{name!r} is not a time zone")


@functools.cache
def _places() -> set[str]:
    return {*(resources.files("tzdata") / "zones").read_text().split()} - _NOT_IN_JAVA


@functools.cache
def _areas() -> set[str]:
    return {name.partition("/")[0] for name in _places() if "/" in name} | {"SystemV"}


def _day(text: str) -> tuple[date, int, str]:
    """Returns a day that Python can hold, the days from there to the real one, and what follows.

    The calendar repeats every 400 years, as do the zones' rules before 800 and after 8000.
    """
    if not (match := _DATE.fullmatch(text)):
        raise ValueError(text)
    year, month, day, rest = match.groups("")
    cycle = int(year) // 400
    moved = cycle - min(max(cycle, 1), 20)
    nearby = date(int(year) - 400 * moved, int(month or 1), int(day or 1))
    # Spark allows a date's year one more digit than a timestamp's.
    is_too_long_for_time = len(year.lstrip("+-")) > 6
    return nearby, moved * _DAYS_IN_400_YEARS, "no time" if is_too_long_for_time else rest


def _clock(text: str) -> tuple[list[int], tzinfo | None]:
    """Returns the hour, minute, second and microsecond, and the zone if the text names one."""
    if not (match := _TIME.fullmatch(text or "0")):
        raise ValueError(text)
    *numbers, fraction, name = match.groups("")
    clock = [int(number or 0) for number in (*numbers, fraction[:6].ljust(6, "0"))]
    return clock, zone(name.strip(_ZONE_BLANKS)) if name else None


def _microseconds(day: date, days_moved: int, clock: list[int], own_zone: tzinfo) -> int:
    hour, minute, second, microsecond = clock
    moment = datetime(day.year, day.month, day.day, hour, minute, second, microsecond, own_zone)
    return (moment - _EPOCH) // timedelta(microseconds=1) + days_moved * _MICROSECONDS_IN_A_DAY

"""Random tables, read by us and by the `LazySimpleSerDe` of Hive 4.0 and of Spark's Hive 2.3."""

import base64
import json
import random
import struct
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyspark
import pytest
from support import run

import lzofs

TOP = Path(__file__).parents[2]
TABLES, ROWS = 150, 40
SEPARATORS = [*range(1, 9), 11, *range(14, 27), *range(28, 32), *range(128, 256)]
INTEGERS = "0 +5 -0 007 1.9 -1.9 1. .5 . - 1.2.3 1e3 0x10 127 128 -32769 2147483648 null 5L ~5 5~"
FLOATS = "1.5 ~1.5 1.5~ 1d 1.5f .5 1e 1e400 1e-400 NaN nan -Infinity inf -0 0x10 16777217 null ~"
DECIMALS = "1.005 -1.005 ~1.5 1. .5 1e2 5e-3 1e100 0e50 99999999.995 1BD NaN 0." + "0049".ljust(
    45, "9"
)
DATES = (
    "2016-2-16 2016-02-30 0000-00-00 0001-01-01 1582-10-10 9999-12-31 16-02-16 2016-02-16~ 2016/2/1"
)
TIMES = "~10:00:00 ~1:2:3 ~10:00:00.5~ T10:00:00 ~10:00 ~24:00:00 ~10:00:60 ~10:00:00Z ~10:00:00."
TEXTS = r"a abcd a~~ éèêë 😀😀😀😀 a\nb a\\b \\N a\ a\,b null"
# For each type, its odd spellings, in which a tilde is a space.
ODD = {
    **dict.fromkeys(["tinyint", "smallint", "int", "bigint"], f"{INTEGERS} {2**63} {-(2**63)}"),
    **dict.fromkeys(["float", "double"], FLOATS),
    **dict.fromkeys(["decimal(10,2)", "decimal(38,0)", "decimal(38,30)"], DECIMALS),
    **dict.fromkeys(["string", "char(3)", "varchar(3)"], TEXTS),
    "boolean": "true FALSE tRuE 1 0 t true~",
    "date": DATES,
    "timestamp": " ".join(day + time for day in DATES.split()[:6] for time in TIMES.split()),
    "binary": "aGVsbG8= aGVsbG8 hello a a! a~b~c~d a-_b = ab= ab== abcd= ab=c é",
}


def random_type(rng, levels):
    """A scalar's name, or a tuple of a nested kind and its inner types."""
    kind = rng.choice(["scalar"] * 4 + ["array", "map", "struct"]) if levels >= 2 else "scalar"
    if kind == "map":
        key = rng.choice(["string", "int", "date", "boolean"])
        return kind, key, random_type(rng, levels - 2)
    if kind == "scalar":
        return rng.choice([*ODD])
    return kind, *(random_type(rng, levels - 1) for _ in range(1 + (kind == "struct") * 2))


def spelled(kind):
    if isinstance(kind, str):
        return kind
    inner = [f"m{at}:" * (kind[0] == "struct") + spelled(one) for at, one in enumerate(kind[1:])]
    return f"{kind[0]}<{','.join(inner)}>"


def usual_text(rng, kind):
    if kind in ("date", "timestamp"):
        day = f"{rng.randint(1, 9999):04}-{rng.randint(1, 12):02}-{rng.randint(1, 31):02}"
        return day + (kind == "timestamp") * f" 23:{rng.randrange(60)}:59.{rng.randrange(10**6)}"
    if kind == "binary":
        return base64.b64encode(rng.randbytes(rng.randrange(6))).decode()
    digits = [str(rng.getrandbits(rng.choice([3, 7, 30, 62, 130]))) for _ in range(2)]
    return rng.choice(["", "-"]) + ".".join(digits[: 1 if "int" in kind else 2])


def random_text(rng, kind, separators, null):
    if rng.random() < 0.1:
        return rng.choice([null, b""])
    if isinstance(kind, str):
        is_odd = rng.random() < 0.5
        text = rng.choice(ODD[kind].split()).replace("~", " ") if is_odd else usual_text(rng, kind)
        return text.encode()
    count = rng.randrange(5)
    if kind[0] == "map":
        # None on which the two Hives differ, or their maps could not be compared.
        keys = {"string": TEXTS, "int": "1 01 2 x", "date": "2016-2-1 2016-02-01 x"}
        items = [
            separators[1:2].join(
                [
                    rng.choice([*keys.get(kind[1], "true TRUE x").encode().split(), null, b""]),
                    random_text(rng, kind[2], separators[2:], null),
                ][: rng.choice([1, 2, 2, 2])]
            )
            for _ in range(count)
        ]
    else:
        inner = [*kind[1:]] * 4
        items = [random_text(rng, one, separators[1:], null) for one in inner[:count]]
    return separators[:1].join(items)


def write_table(path, kinds, lines, properties):
    """Returns its DDL."""
    names = [f"c{at}" for at in range(len(kinds))]
    of_hive = {"columns": ",".join(names), "columns.types": ":".join(map(spelled, kinds))}
    escaped = {
        name: "".join(f"\\u{ord(character):04x}" for character in value)
        for name, value in (of_hive | properties).items()
    }
    path.with_suffix(".properties").write_text("".join(f"{k}={v}\n" for k, v in escaped.items()))
    path.with_suffix(".txt").write_bytes(b"".join(lines))
    columns = ", ".join(f"{name} {spelled(kind)}" for name, kind in zip(names, kinds, strict=True))
    pairs = ", ".join(f"'{name}'='{escaped[name]}'" for name in properties)
    return f"CREATE TABLE t ({columns}) TBLPROPERTIES ({pairs})"


def random_table(rng, path):
    kinds = [random_type(rng, 6) for _ in range(rng.randint(1, 6))]
    separators = rng.choice([b"\1\2\3", b"|,:", b"\t;#"]) + bytes(SEPARATORS[3:])
    null = rng.choice([rb"\N", rb"\N", b"null", b""])
    properties = dict(
        zip(
            ["field.delim", "collection.delim", "mapkey.delim"],
            separators[:3].decode(),
            strict=True,
        )
    )
    properties |= {
        "colelction.delim": chr(separators[1]),
        "serialization.null.format": null.decode(),
    }
    properties |= rng.choice([{}, {"escape.delim": "\\"}])
    line_ends = rng.choice([[b"\n"], [b"\n", b"\r\n", b"\r"]])
    lines = []
    for _ in range(ROWS):
        width = rng.choice([len(kinds)] * 3 + [rng.randrange(len(kinds) + 3)])
        fields = [random_text(rng, kind, separators[1:], null) for kind in (kinds * 3)[:width]]
        lines.append(separators[:1].join(fields) + rng.choice(line_ends))
    return path, kinds, write_table(path, kinds, lines, properties)


def deep_table(path):
    kind, text = "int", b"7"
    for separator in reversed(SEPARATORS[1:41]):
        kind, text = ("array", kind), text + bytes([separator])
    properties = {"hive.serialization.extend.additional.nesting.levels": "true"}
    # A file that starts with so many control characters would be refused as binary data.
    return path, [kind], write_table(path, [kind], [b"1\n" * 600, text + b"\n"], properties)


def scalar_of(text, kind):
    if kind == "binary":
        return text
    text = text.decode()
    if kind == "float":
        return repr(struct.unpack("f", struct.pack("f", float(text)))[0])
    parsers = {"boolean": "true".__eq__, "double": lambda text: repr(float(text))}
    parsers |= {"date": date.fromisoformat, "timestamp": datetime.fromisoformat}
    try:
        return parsers.get(kind, int if "int" in kind else Decimal if "dec" in kind else str)(text)
    except ValueError:
        # A day that only one of the two calendars has.
        return text


def agreed(old, new, kind):
    """The value that both Hives give, or else null."""
    if not (isinstance(old, list | str) and isinstance(new, list | str)):
        return None
    if isinstance(kind, str):
        old, new = (scalar_of(base64.b64decode(text), kind) for text in (old, new))
        return old if old == new else None
    if kind[0] == "map":
        return [agreed(*pair, ("struct", *kind[1:])) for pair in zip(old, new, strict=True)]
    kinds = kind[1:] * (len(old) if kind[0] == "array" else 1)
    return [agreed(*three) for three in zip(old, new, kinds, strict=True)]


def plain(value):
    if isinstance(value, dict | list | tuple):
        return [*map(plain, value.values() if isinstance(value, dict) else value)]
    return repr(value) if isinstance(value, float) else value


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """For each table its path, its DDL and the rows on which the Hives agree."""
    folder, rng = tmp_path_factory.mktemp("hive"), random.Random(7)
    written = [random_table(rng, folder / str(number)) for number in range(TABLES)]
    written.append(deep_table(folder / "deep"))
    for at, (kind, texts) in enumerate(ODD.items()):
        lines = [text.replace("~", " ").encode() + b"\n" for text in texts.split()]
        written.append((path := folder / f"odd{at}", [kind], write_table(path, [kind], lines, {})))
    paths, quick = (
        [path for path, *_ in written],
        ["-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC"],
    )
    jars, source = Path(pyspark.__file__).parent / "jars/*", "lzofs/hadoop/hive/SerDeRows.java"
    answers = []
    for hive in [
        ["java", *quick, "-cp", jars, TOP / "java/src/test/java" / source],
        [TOP / "scripts/run-java", "--hive", *quick, "lzofs.hadoop.hive.SerDeRows"],
    ]:
        run(*hive, *paths)
        rows = (path.with_suffix(".rows").read_text().splitlines() for path in paths)
        answers.append([[*map(json.loads, of_table)] for of_table in rows])
    return [
        (path.with_suffix(".txt"), ddl, agreed(old, new, ("array", ("struct", *kinds))))
        for (path, kinds, ddl), old, new in zip(written, *answers, strict=True)
    ]


def test_our_rows_are_those_of_both_hives(tables):
    for path, ddl, rows in tables:
        ours = lzofs.dataset(path, ddl=ddl, bad_values="null").to_table().to_pylist()
        assert plain(ours) == rows, (path, ddl)


def test_a_text_that_hive_makes_null_is_an_error(tables, tmp_path):
    for path, ddl, rows in tables[-len(ODD) :]:
        for line, [value] in zip(path.read_bytes().splitlines(), rows, strict=True):
            (tmp_path / "one").write_bytes(line)
            table = lzofs.dataset(tmp_path / "one", ddl=ddl)
            if value is None:
                with pytest.raises(pa.ArrowInvalid, match="does not fit"):
                    table.to_table()
            else:
                assert plain(table.to_table().to_pylist()) == [[value]]

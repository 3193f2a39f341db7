"""What a text becomes, or the error that it gets."""

import re
from datetime import UTC, date, datetime, time
from decimal import Decimal

import pyarrow as pa
import pytest
from support import write_tree

import lzofs

HIVE, JSON = {"format": "hive"}, {"format": "json"}
NULL = {"bad_values": "null"}
SPARK = b'id,text\n1,"say \\"hi\\""\n2,C:\\Names\n'
GBK = "1|東|7\n".encode("gbk")
OPEN_CSV = "ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde'"
JSON_SERDE = "ROW FORMAT SERDE 'org.openx.data.jsonserde.JsonSerDe'"


def typed(**types):
    return {"schema": pa.schema(types)}


def ddl(columns, rest=""):
    return {"ddl": f"CREATE TABLE t ({columns}) {rest}"}


def table_of(folder, texts, options):
    if not isinstance(texts, dict):
        texts = {
            str(at): text for at, text in enumerate([texts] if type(texts) is bytes else texts)
        }
    return lzofs.dataset(write_tree(folder, texts), **options).to_table()


PAIR = typed(id=pa.int64(), name=pa.string())
BARS = {**HIVE, "delimiter": "|", "column_names": ["a", "b", "c"]}
LATE = {"json": [b'{"id":1}', b'{"id":2,"error":"x"}', b'{"id":3}']}
LATE |= {"csv": [b"id\n1", b"id,error\n2,x", b"id\n3"], "hive": [b"1", b"2\1x", b"3"]}
DRIFT = [b'{"a":1}', b'{"a":"n/a"}', b'{"a":1.50}']

READS = [
    (JSON, LATE["json"][:2], [(1, None), (2, "x")]),
    *(
        ({"format": name, "infer": "all"}, texts, [(1, None), (2, "x"), (3, None)])
        for name, texts in LATE.items()
    ),
    ({**JSON, "infer": "all"}, DRIFT, [("1",), ("n/a",), ("1.50",)]),
    ({}, [b"id,fee\n1,2\n", b" FEE,ID\n4,3\n"], [(1, 2), (3, 4)]),
    ({}, b"id,ID\n1,2\n", [(1, 2)]),
    ({}, b"id,2019\n1,2\n", [(1, 2)]),
    ({}, b"land,2010,2015,2020\nPeru,1,2,3\n", [("Peru", 1, 2, 3)]),
    ({}, b"land,2020-01-01\nPeru,7\n", [("Peru", 7)]),
    ({}, b"land,1/22/20,1/23/20\nPeru,7,8\n", [("Peru", 7, 8)]),
    ({}, b"#,%\nx,y\n", [("x", "y")]),
    ({}, b"land,1,2\nPeru,yes,no\n", [("Peru", "yes", "no")]),
    ({"column_names": ["land", "2019"], "skip_rows": 1}, b"land,2019\nPeru,7\n", [("Peru", 7)]),
    ({}, [b"a,b\n", b"a\n1\n", b""], [(1, None)]),
    ({"escape": "quoted-backslash"}, SPARK, [(1, 'say "hi"'), (2, r"C:\Names")]),
    ({"escape": "backslash"}, b"a,b\nx\\,\\\ny\\0,\\N\n", [("x,\ny\0", None)]),
    ({**HIVE, "delimiter": ",", "escape": "backslash"}, rb"1,a\,b,99426", [(1, "a,b", 99426)]),
    (ddl("a binary, b date"), b"aGVsbG8=\x012016-2-16", [(b"hello", date(2016, 2, 16))]),
    ({**BARS, "encoding": "gbk"}, GBK, [(1, "東", 7)]),
    *(({}, f'a{to}"b,c"\n1{to}2,5\n'.encode(), [(1, "2,5")]) for to in ";\t|"),
    ({}, b"\n a,b\r\n\r\n1,2\r  \n3,4", [(1, 2), (3, 4)]),
    ({}, b"a\n1\n\nx;y\nz\n", [("1",), (None,), ("x;y",), ("z",)]),
    ({}, b',a\n0,""\n1,\n2,5" disk\n', [(0, ""), (1, None), (2, '5" disk')]),
    ({"skip_rows": 2}, b'A "title\n\na;b\n1;2\n', [(1, 2)]),
    ({"null_value": "NA"}, b'a,b\nNA,"NA"\n1,x\n,\n', [(None, "NA"), (1, "x"), (None, "")]),
    ({**ddl("a int, b string"), "null_value": "null"}, b"null\1null", [(None, None)]),
    ({}, "a,b\n1,é\n".encode("utf-16"), [(1, "é")]),
    ({"format": "lines", "encoding": "latin-1"}, b"caf\xe9\x80", [("café\x80",)]),
    ({"format": "lines", "encoding": "cp1252"}, b"\x80", [("€",)]),
    ({"format": "lines", **NULL}, b"caf\xe9", [("caf\ufffd",)]),
    ({**JSON, **NULL}, b'{"a":"\xe9"}\n{"a":\n', [("\ufffd",), (None,)]),
    ({**PAIR, **NULL}, b"id,name\nx,a\n1\n", [(None, "a"), (1, None)]),
    ({**HIVE, "delimiter": b"\xfe"}, b"1\xfe\xc3\xa9", [(1, "é")]),
    (
        JSON,
        b'{"a":{"b":[1,2.5]}}\n{"A":{"c":{}}}',
        [({"b": [1, 2.5], "c": None},), ({"b": None, "c": "{}"},)],
    ),
    (
        {**JSON, **PAIR},
        b'{"id":"7","name":true,"x":1}\n{"name":1.10}',
        [(7, "true"), (None, "1.10")],
    ),
    (ddl("a map<int,binary>", JSON_SERDE), b'{"a":{"1":"aGk="}}', [([(1, b"hi")],)]),
    (ddl("a int, b string", OPEN_CSV), b'"1","x,""y"\n2,\n3\n', [(1, 'x,"y'), (2, ""), (3, None)]),
    ({}, {"dt=03/a": b"id,dt\n1,03\n"}, [(1, "03")]),
    ({"partitions": False}, {"dt=3/a": b"id,dt\n1,4\n"}, [(1, 4)]),
    (
        ddl("a int", "PARTITIONED BY (dt date)"),
        {"DT=2016-05-01/a": b"1", "DT=__HIVE_DEFAULT_PARTITION__/a": b"2"},
        [(1, date(2016, 5, 1)), (2, None)],
    ),
    (
        {**ddl("a timestamp"), **typed(a=pa.string())},
        b"2016-02-16 10:00:00.123456789",
        [("2016-02-16 10:00:00.123456789",)],
    ),
]


@pytest.mark.parametrize(("options", "texts", "rows"), READS)
def test_rows(tmp_path, options, texts, rows):
    assert [(*row.values(),) for row in table_of(tmp_path, texts, options).to_pylist()] == rows


REFUSALS = [
    *(({"format": name}, texts, '/1, line 1: ... infer="all"') for name, texts in LATE.items()),
    (JSON, [b'{"a":{"b":1}}', b'{"a":{"c":1}}', b"{}"], "'c' is new ... infer=\"all\""),
    (JSON, DRIFT, "/1, line 1: in column 'a', '\"n/a\"' ... infer=\"all\""),
    ({}, [b"a\n1", b"a\n007", b"a\n1"], "/1, line 2: in column 'a', '007' ... infer=\"all\""),
    (PAIR, b"1,apple\n2,nokia\n", "'1,apple' ... column_names"),
    ({}, [b"1,apple\n2,nokia\n", b"3,oppo\n4,mi\n"], "'3,oppo' ... column_names"),
    *(
        ({"infer": infer}, [b"", text], "/1: the header ... looks like a row ... column_names")
        for infer in ["sample", "all"]
        for text in [
            b"0\n1\n2\n",
            b"1,apple",
            b"apple,1.5\nnokia,2\n",
            b"apple,2016-5-20\nnokia,2016-05-21\n",
            b"apple,true\nnokia,false\n",
            b",apple,3\n1,nokia,4\n",
            b"1,2,3\n4,5,6\n",
            b"Ann,02134\nBo,10001\nCy,00501\n",
            b"1,02134\n2,10001\n",
            b"10.0.0.1,GET\n10.0.0.2,PUT\n",
            b"Ann,09/02/2016\nBo,10/02/2016\n",
            b"Ann,1950,2010\nBo,1960,2020\n",
        ]
    ),
    ({"null_value": "NA"}, b"NA,3\n1,4\n", "looks like a row"),
    ({}, SPARK, 'line 2: ... escape="quoted-backslash"'),
    ({}, b'a,b\n1,"x\\""\n2,y\n', 'line 2: ... escape="quoted-backslash"'),
    ({}, b'a,b\n1,"x\n2,y\n', 'line 2: ... quote="none"'),
    (ddl("a boolean"), b"true\n1", "/0, line 2: in column 'a', '1' ... bad_values"),
    (ddl("a int"), b"0x10", "'0x10' does not fit Int32"),
    (ddl("a int"), b"null", "'null' ... null_value"),
    (ddl("a array<date>"), b"0000-00-00", "'0000-00-00' does not fit Date32"),
    (ddl("a timestamp"), b"2016-02-16 10:00:00.123456789", "nanoseconds"),
    (BARS, GBK, r"line 1: in column 'b', '\x96' is not UTF-8 ... encoding"),
    ({**BARS, "encoding": "gbk"}, GBK + b"\x96\n", "line 2: ... is not GBK"),
    (ddl("a string, b string"), b"1,apple\n2,nokia\n", "no line holds the delimiter"),
    (
        {**HIVE, **typed(a=pa.int8(), dt=pa.int8(), b=pa.int8())},
        {"dt=3/a": b"1\x013\x012"},
        "3 fields",
    ),
    ({}, b"A title\na,b\n1,2\n", "skip_rows"),
    ({}, b"A title,,\na,b,c\n1,2,3\n", "skip_rows"),
    ({}, b"Who,,What,\nid,name,brand,fee\n1,a,b,2\n", "skip_rows"),
    ({}, b"A title\na;b\n1;2\n", "skip_rows"),
    ({}, b"a;b|c\n1;2|3\n", "Pass delimiter"),
    ({}, b"a,a\n1,2\n", "'a' twice"),
    ({}, "a,b\n1,2\n".encode("utf-16-le"), "encoding"),
    ({}, b'a,b\n"1\n",2\n3\n', "line 4: '3' has 1 fields, not 2"),
    ({"block_size": 8}, b"a\n12345678\n123456789\n", "line 3: ... block_size"),
    (JSON, b'{"a":1}\n[1]\n', "line 2: '[1]' is no JSON object"),
    (JSON, b'{"a":1}\n{"a":"\xe9"}', "line 2: ... not UTF-8 ... encoding"),
    (JSON | NULL, [b"{}", b'"%s"\n{"a":1}' % (b"\xff" * 50), b"{}"], "/1, line 2: the field 'a'"),
    (JSON, b'{"a":1,"a":2}', "'a' twice"),
    (JSON, b'{"a":' * 66 + b"1" + b"}" * 66, "64 levels"),
    ({**JSON, **PAIR}, b'{"key":1}', "no object has a field of the schema"),
    ({}, {"dt=3/a": b"id,dt\n1,3\n2,4\n"}, "line 3: in column 'dt', '4' ... partitions=False"),
    (JSON, {"dt=3/a": b'{"dt":"3"}\n{"dt":4}'}, "line 2: ... partitions=False"),
    (typed(a=pa.int8(), dt=pa.int8()), {"dt=x/a": b"a\n1\n"}, "the folder's value 'x'"),
    (ddl("a int", "PARTITIONED BY (dt int)"), b"1", "no folder names ... partitions=False"),
    (typed(a=pa.list_(pa.int8())), b"a\n1\n", "can be nested"),
    (ddl("a int"), b"\x1b[2J\0", r"'\u{1b}[2J\0'"),
]


@pytest.mark.parametrize(("options", "texts", "message"), REFUSALS)
def test_refusals(tmp_path, options, texts, message):
    with pytest.raises(ValueError, match=".*".join(map(re.escape, message.split(" ... ")))):
        table_of(tmp_path, texts, options)


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        *(
            (texts, texts.split())
            for texts in [
                "00901 1",
                "48060666308725993174",
                "0x1F",
                "+4915112345",
                "9007199254740993 0.5",
                "0.12345678901234567891",
                "1e999",
                "1 true",
                "01/02/2024",
                "2016-02-30",
                "2016-02-16 2016-02-16T10:00:00",
                "2016-02-16T10:00:00+01:00",
                "2016-02-16T10:00:00.123456789",
            ]
        ),
        ("0 -9223372036854775808", [0, -(2**63)]),
        ("1 1.50 1e-05 0.30000000000000004 -inf", [1.0, 1.5, 1e-5, 0.1 + 0.2, -float("inf")]),
        ("true FALSE", [True, False]),
        ("2016-2-16", [date(2016, 2, 16)]),
        ("2016-02-16T10:00:00.5Z", [datetime(2016, 2, 16, 10, 0, 0, 500_000, UTC)]),
    ],
)
def test_an_inferred_type_loses_nothing(tmp_path, texts, values):
    found = table_of(tmp_path, "\n".join(texts.split()).encode(), HIVE)["_c0"].to_pylist()
    assert [(type(value), value) for value in found] == [(type(value), value) for value in values]


@pytest.mark.parametrize(
    ("kind", "good", "value", "bad"),
    [
        (pa.int8(), " +5.0 ", 5, "1.5"),
        (pa.uint64(), "18446744073709551615", 2**64 - 1, "-1"),
        (pa.bool_(), "TRUE", True, "1"),
        (pa.float32(), "0.5", 0.5, "1e39"),
        (pa.decimal128(4, 2), "1.500", Decimal("1.50"), "1.005"),
        (pa.date64(), "2016-2-16", date(2016, 2, 16), "16/2/2016"),
        (pa.time32("s"), "9:30", time(9, 30), "9:30:00.5"),
        (pa.timestamp("s"), "2016-02-16", datetime(2016, 2, 16), "2016-02-16 10:00+01"),
        (
            pa.timestamp("ms", "Europe/Paris"),
            "2016-02-16T01:30:00+01:30",
            datetime(2016, 2, 16, tzinfo=UTC),
            "2016-02-16 10:00",
        ),
        *((kind, "é", "é", "\udcff") for kind in [pa.large_string(), pa.string_view()]),
        (pa.dictionary(pa.int32(), pa.string()), "x", "x", "\udcff"),
    ],
)
def test_declared_types_of_csv(tmp_path, kind, good, value, bad):
    text = f"a\n{good}\n\n".encode()
    assert table_of(tmp_path / "good", text, typed(a=kind))["a"].to_pylist() == [value, None]
    with pytest.raises(pa.ArrowInvalid, match="line 4: in column 'a'"):
        table_of(tmp_path / "bad", text + bad.encode(errors="surrogateescape"), typed(a=kind))


def test_what_show_create_table_prints(tmp_path):
    text = b"head\n1\t\xe9\\\t\ta,b\tk:v\nnil\t\t\t\nfoot\n"
    write_tree(tmp_path, {"dt=2016-05-01/000000_0": text})
    printed = f"""CREATE EXTERNAL TABLE `shop`.`orders`(
      `id` bigint COMMENT 'the order\\'s, (unique)',
      `note` varchar(10),
      `tags` array<string>,
      `attributes` map<string,string>)
    COMMENT 'Orders'
    PARTITIONED BY (`dt` string)
    CLUSTERED BY (id) SORTED BY (id ASC) INTO 4 BUCKETS
    ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe'
    WITH SERDEPROPERTIES ('colelction.delim'=',', 'escape.delim'='\\\\', 'field.delim'='\\t',
      'mapkey.delim'=':', 'line.delim'='\\n', 'serialization.format'='\\u0001',
      'serialization.encoding'='ISO-8859-1')
    STORED AS INPUTFORMAT 'com.hadoop.mapred.DeprecatedLzoTextInputFormat'
    OUTPUTFORMAT 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'
    LOCATION 'file:{tmp_path}'
    TBLPROPERTIES ('serialization.null.format'='nil', 'skip.header.line.count'='1',
      'skip.footer.line.count'='1', 'transient_lastDdlTime'='1462060800')"""
    lines = "".join(f"| {line} |\n" for line in printed.splitlines())
    for statement in [printed, f"+---+\n| createtab_stmt |\n+---+\n{lines}+---+\n"]:
        assert [
            (*row.values(),) for row in lzofs.dataset(ddl=statement).to_table().to_pylist()
        ] == [
            (1, "é\t", ["a", "b"], [("k", "v")], "2016-05-01"),
            (None, "", [], [], "2016-05-01"),
        ]


@pytest.mark.parametrize(
    ("statement", "named"),
    [
        ("(a int) STORED AS ORC", "ORC"),
        ("(a int) STORED AS INPUTFORMAT 'x.SequenceFileInputFormat'", "SequenceFileInputFormat"),
        ("(a int) ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.RegexSerDe'", "RegexSerDe"),
        ("(a int) ROW FORMAT DELIMITED FIELDS TERMINATED BY '||'", "field.delim"),
        ("(a int) TBLPROPERTIES ('timestamp.formats'='millis')", "timestamp.formats"),
        (f"(a int) {JSON_SERDE} WITH SERDEPROPERTIES ('mapping.a'='b')", "mapping.a"),
        ("(a uniontype<int,string>)", "uniontype"),
        ("(a timestamp with time zone)", "with"),
        (f"(a {'array<' * 65}int{'>' * 65})", "64 levels"),
        ("(a int); DROP TABLE t", "one statement"),
    ],
)
def test_a_ddl_is_refused_by_name(tmp_path, statement, named):
    with pytest.raises(ValueError, match=f"in the DDL, .*{named}"):
        lzofs.dataset(tmp_path, ddl=f"CREATE TABLE t {statement}")

"""The `lzo` data source on a cluster, against Spark's own readers on the uncompressed table."""

import random
from collections import Counter

import pytest
from s3 import counting_endpoint, upload
from support import lzo_deflate, lzop, write_tree

from count_spark import SCHEMA, count_brands
from lzofs.spark import LzoDataSource

ODD_RECORDS = [
    rb"1,plain,text",
    rb"2,\N,C:\temp\new",
    rb'3,"\N",""',
    rb"4,,",
    rb'5,"a,b","say \"hi\" \\ \n"',
    rb'6,"doubled ""quotes""",x',
    rb'7,12" pipe,"stray"quote',
    rb'8,"spaces"  , "after"',
    rb"9,short",
    rb"10,too,many,fields",
    b"",
    b"   ",
    b"11,windows,line\r",
    "12,größe,日本".encode(),
    b"13,not \xff UTF-8,x",
    b"not a number,x,y",
]
VALUES = [
    *["1", "-7", "+5", " 3", "0x10", "1.5", "1.255", "1e3", "2147483648", "1d", "1,000", ""],
    *["NaN", "nan", "Inf", "-Inf", "inf", "Infinity", "true", "FALSE", "2016", "2016-9-6"],
    *["2016-09-06", "2016-02-30", "2016-09-06 01:02:03.25", "2016-09-06T01:02:03+02:00"],
]


@pytest.fixture(scope="module")
def lzo(spark):
    spark.dataSource.register(LzoDataSource)
    return lambda **options: spark.read.format("lzo").options(**options)


def twin_tables(folder, files):
    """Returns the uncompressed table's URL and the compressed one's path."""
    packed = {f"{name}.lzo": lzop(content) for name, content in files.items()}
    return f"file://{write_tree(folder / 'plain', files)}", str(write_tree(folder / "lzo", packed))


def assert_same_rows(ours, sparks):
    assert ours.dtypes == sparks.dtypes
    # As text, since NaN is not equal to itself.
    ours, sparks = (Counter(map(repr, frame.collect())) for frame in (ours, sparks))
    assert sparks
    assert (ours - sparks, sparks - ours) == ({}, {})


@pytest.mark.parametrize(
    "options",
    [{}, {"nullValue": r"\N", "header": True}, {"escape": '"', "multiLine": True}, {"quote": ""}],
    ids=str,
)
def test_odd_records_are_those_of_sparks_csv_reader(spark, lzo, tmp_path, options):
    # Alone in a file, a regular record goes through Arrow. Among the others, it does not.
    files = {f"alone={at}/a": b"0,b,c\n%s\n" % record for at, record in enumerate(ODD_RECORDS)}
    if "multiLine" in options:
        for at, end in enumerate([b"\n", b"\r\n"]):
            files[f"alone={-2 - at}/a"] = end.join([b"0,b,c", b'1,"x\r\ny","p\nq"', b""])
    files["alone=-1/a"] = b"\xef\xbb\xbf" + b"\n".join(reversed(ODD_RECORDS))
    plain, packed = twin_tables(tmp_path, files)
    schema = "id INT, first STRING, second STRING"
    assert_same_rows(
        lzo(schema=schema, **options).load(packed),
        spark.read.options(**options).csv(plain, schema=schema),
    )


def test_values_are_typed_as_by_sparks_csv_reader(spark, lzo, tmp_path):
    types = [
        "INT",
        "BIGINT",
        "DOUBLE",
        "FLOAT",
        "DECIMAL(6,2)",
        "BOOLEAN",
        "DATE",
        "TIMESTAMP",
        "TIMESTAMP_NTZ",
    ]
    schema = ", ".join(["text STRING", *(f"c{at} {kind}" for at, kind in enumerate(types))])
    lines = ["\t".join([value] * (1 + len(types))) + "\n" for value in VALUES]
    plain, packed = twin_tables(
        tmp_path, {"all": "".join(lines).encode(), "one": lines[0].encode()}
    )
    options = {"sep": r"\t", "timeZone": "Asia/Tokyo"}
    assert_same_rows(
        lzo(**options).schema(schema).load(packed),
        spark.read.options(**options).csv(plain, schema=schema),
    )


def test_quoted_newlines_headers_and_folders_survive_the_cuts(spark, lzo, tmp_path):
    rng = random.Random(12)
    notes = ['"one\ntwo"', '"a \\"b\\",\n\nc"', '"\n"', "plain", r"\N", '"x,y"']
    records = "".join(f"{at},{rng.choice(notes)},{rng.random()}\n" for at in range(40_000))
    files = {
        "day=2016-09-06/hour=1/city=Rio%3A/a": f"id,note,share\n{records}".encode(),
        "day=2016-09-07/hour=02/city=__HIVE_DEFAULT_PARTITION__/a": b"id,note,share\n1,x,2",
    }
    plain, packed = twin_tables(tmp_path, files)
    options = {"header": True, "multiLine": True, "nullValue": r"\N"}
    schema = "id INT, note STRING, share DOUBLE"
    ours = lzo(schema=schema, splitSize="100K", **options).load(packed)
    assert ours.rdd.getNumPartitions() > 4
    assert_same_rows(ours, spark.read.options(**options).csv(plain, schema=schema))


def test_lines_are_those_of_sparks_text_reader(spark, lzo, tmp_path):
    text = b'\xef\xbb\xbfone\r\n\n"two\rthree\n  \n' + b"a line, again\n" * 50_000 + b"no end"
    plain, packed = twin_tables(tmp_path, {"k=1/a": text, "k=x/b": text})
    (tmp_path / "lzo/k=x/b.lzo").unlink()
    write_tree(tmp_path / "lzo", {"k=x/b.lzo_deflate": lzo_deflate(text), "_SUCCESS": b""})
    assert_same_rows(lzo(parts=2).load(packed), spark.read.text(plain))


def test_a_table_on_s3_is_downloaded_once(spark, lzo, phones, expected_counts):
    url = upload(phones.parent)
    with counting_endpoint() as (endpoint, downloaded):
        options = {"endpointUrl": endpoint, "indexDir": "none", "parts": 2}
        assert count_brands(spark, lzo(**options).schema(SCHEMA).load(url)) == expected_counts
        print(f"The job downloaded {downloaded() / phones.stat().st_size:.3f} times the table")
        assert 1 <= downloaded() / phones.stat().st_size <= 1.2


def test_damage_and_unknown_options_fail_the_job(lzo, tmp_path):
    cut = write_tree(tmp_path, {"a.lzo": lzop(b"1,2\n" * 200_000)[:-100]})
    with pytest.raises(Exception, match="DamageError: truncated at offset"):
        lzo().schema("a INT, b INT").load(str(cut)).count()
    with pytest.raises(Exception, match="no option 'comment'"):
        lzo(comment="#").load(str(cut))

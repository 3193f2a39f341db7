"""The `lzo` data source on a cluster, against Spark's own readers on the uncompressed table."""

import random
from collections import Counter

import pytest
from pyspark.sql.datasource import CaseInsensitiveDict
from pyspark.sql.types import StructType
from s3 import counting_endpoint, upload
from support import in_every_codec, lzo_deflate, lzop, write_tree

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
    b"14,a surrogate \xed\xa0\xbd,cut \xf0\x9f",
    rb'15,"5"", and more",x',
    rb'16,"ends in two""',
    rb'17,x,"size" 5"',
]
# Under multiLine, these would take the next record in.
OPEN_RECORDS = [b'18,x,"', b'19,x,"open\\']
VALUES = [
    *["1", "-7", "+5", " 3", "0x10", "1.5", "1.255", "1e3", "2147483648", "1d", "1,000", ""],
    *["NaN", "nan", "Inf", "-Inf", "inf", "Infinity", "true", "FALSE", "2016", "2016-9-6"],
    *["2016-09-06", "2016-02-30", "2016-09-06 01:02:03.25", "2016-09-06T01:02:03+02:00"],
    *["0x1.8p1", "-0x1p9999", "1e400", "1.00000017881393432617187499", "\u0663"],
    *["9999-12-31 23:59:59", "9999-12-31 23:59:59-08:00", "0001-01-01", "0000-01-01", "0000-00-00"],
    *["-0044-03-15", "+12345-07-01 00:00:00 PST", "294248-01-01", "0002016", "9999999-01-01"],
    *["2016-03-13 02:30:00 PST", "2016-11-06 01:30:00 PST", "2016-09-06 01:02GMT", "2016GMT"],
    *["0001-01-01 00:00:00 Europe/Oslo", "2016-09-06 24:00:00", "\x012016-09-06\u2003"],
]
ZONES = [
    *["Z", "UT", "+1", "+1:5", "-0130", "+130", "-01:30:15", "+013015", "+18:01", "+01:60"],
    *["GMT+8", "UTC-08:00", "US/Pacific", "America", "PDT", "utc", "ROC", "N/A", "localtime"],
]
# Each is alone in a file, so that no other value keeps Arrow's cast away from it.
VALUES_ALONE = ["1", str(2**128 + 5), "0." + "25" * 25, "9999.995", "0000-01-01"]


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
    # As the bytes of their text, since Python holds neither the year 10000 nor broken UTF-8.
    columns = [f"binary(string(`{name}`))" for name in ours.columns]
    ours, sparks = (
        Counter(repr(tuple(row)) for row in frame.selectExpr(columns).collect())
        for frame in (ours, sparks)
    )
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
    else:
        files["alone=-2/a"] = b"\n".join([b"0,b,c", *OPEN_RECORDS])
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
    abbreviations = spark._jvm.java.time.ZoneId.SHORT_IDS
    times = [f"2016-07-06 01:02:03 {zone}" for zone in [*ZONES, *abbreviations]]

    def lines(*values):
        return "".join("\t".join([value] * (1 + len(types))) + "\n" for value in values).encode()

    files = {f"alone{at}": lines(value) for at, value in enumerate(VALUES_ALONE)}
    plain, packed = twin_tables(tmp_path, {"all": lines(*VALUES, *times), **files})
    options = {"sep": r"\t", "timeZone": "JST"}
    assert_same_rows(
        lzo(**options).schema(schema).load(packed),
        spark.read.options(**options).csv(plain, schema=schema),
    )


def test_quoted_newlines_headers_and_folders_survive_the_cuts(spark, lzo, tmp_path):
    rng = random.Random(12)
    notes = ['"one\ntwo"', '"a \\"b\\",\n\nc"', '"\n"', "plain", r"\N", '"x,y"']
    records = "".join(f"{at},{rng.choice(notes)},{rng.random()}\n" for at in range(40_000))
    files = {
        "day=2016-09-06/hour=1/city=Rio%3A%E9/a": f"id,note,share\n{records}".encode(),
        "day=2016-09-07/hour=02/city=__HIVE_DEFAULT_PARTITION__/a": b"id,note,share\n1,x,2",
    }
    plain, packed = twin_tables(tmp_path, files)
    options = {"header": True, "multiLine": True, "nullValue": r"\N"}
    schema = "City STRING COMMENT 'a, b', id INT, `hour` DECIMAL(4,1), note STRING, share DOUBLE"
    ours = lzo(schema=schema, splitSize="100K", **options).load(packed)
    assert ours.rdd.getNumPartitions() > 4
    assert_same_rows(ours, spark.read.options(**options).csv(plain, schema=schema))


def test_lines_are_those_of_sparks_text_reader(spark, lzo, tmp_path):
    text = (
        b'\xef\xbb\xbfone\r\n\n"two\rthree\n  \n\xe9\xff\n'
        + b"a line, again\n" * 50_000
        + b"no end"
    )
    plain, packed = twin_tables(tmp_path, {"k=1/a": text, "k=x/b": text})
    (tmp_path / "lzo/k=x/b.lzo").unlink()
    write_tree(tmp_path / "lzo", {"k=x/b.lzo_deflate": lzo_deflate(text), "_SUCCESS": b""})
    assert_same_rows(lzo(parts=2).load(f"file:{packed}"), spark.read.text(plain))


def test_a_filter_takes_no_rows_from_another_use_of_the_frame(spark, lzo, tmp_path):
    """Fails if the reader prunes by pushed filters while Spark shares their outcome."""
    _, packed = twin_tables(tmp_path, {"k=1/a": b"one", "k=2/a": b"two"})
    spark.conf.set("spark.sql.python.filterPushdown.enabled", True)
    try:
        table = lzo().load(packed)
        rows = table.where("k = 1").union(table).collect()
    finally:
        spark.conf.unset("spark.sql.python.filterPushdown.enabled")
    assert sorted(map(tuple, rows)) == [("one", 1), ("one", 1), ("two", 2)]


def test_base_path_keeps_the_columns_and_reads_no_other_folder(spark, lzo, tmp_path):
    plain, packed = twin_tables(tmp_path, {"k=1/h=2/a": b"one", "k=2/h=3/a": b"two"})
    (tmp_path / "lzo/k=2/h=3/a.lzo").write_bytes(b"damaged")
    assert_same_rows(
        lzo(basePath=f"file:{packed}/").load(f"{packed}/k=1"),
        spark.read.option("basePath", plain).text(f"{plain}/k=1"),
    )


def test_a_table_of_every_codec_gives_its_count_also_by_glob(lzo, tmp_path):
    files = in_every_codec(b"a row\n" * 100)
    write_tree(tmp_path, {f"dt={at}/{name}": file for at, (name, file) in enumerate(files.items())})
    for table in (str(tmp_path), upload(tmp_path)):
        assert lzo().load(table).where("value = 'a row'").count() == 100 * len(files)
    assert Counter(row.dt for row in lzo().load(f"{table}/dt=[36]").collect()) == {3: 100, 6: 100}


def read_here(path, schema, **options):
    """Does what Spark's workers would, in this process, which is far quicker than a job."""
    reader = LzoDataSource(CaseInsensitiveDict(path=str(path), **options)).reader(schema)
    batches = (batch for part in reader.partitions() for batch in reader.read(part))
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.parametrize("options", [{}, {"nullValue": r"\N", "multiLine": "true"}], ids=str)
def test_failfast_fails_on_the_records_that_spark_calls_corrupt(spark, tmp_path, options):
    records = [*ODD_RECORDS, b",,", b'"",x,y', rb"\N,x,y", b"1,x,y,", b"2147483648,x,y"]
    files = {f"at={at}/a": b"short header\n0,b,c\n%s\n" % row for at, row in enumerate(records)}
    plain, packed = twin_tables(tmp_path, files)
    options = {"header": "true", **options}
    columns = "id INT, first STRING, second STRING"
    sparks = spark.read.options(**options).csv(plain, f"{columns}, _corrupt_record STRING")
    rows, schema = sparks.collect(), StructType.fromDDL(columns)
    corrupt = {row.at for row in rows if row._corrupt_record is not None}
    assert 0 < len(corrupt) < len(records)
    for at in range(len(records)):
        if at in corrupt:
            with pytest.raises(ValueError, match=rf"at={at}/a\.lzo is malformed"):
                read_here(f"{packed}/at={at}", schema, mode="FAILFAST", **options)
        else:
            ours = read_here(f"{packed}/at={at}", schema, mode="failFast", **options)
            assert ours == [row[:3] for row in rows if row.at == at]


@pytest.mark.parametrize(
    ("content", "schema", "options", "message"),
    [
        (b"1", "a INT, _corrupt_record STRING", {}, "does not fill _corrupt_record"),
        (b"1", "K INT, a INT, h INT", {}, "order the schema as a, K, h"),
        (b"1", "a INT, h INT, k INT", {}, "order the schema as a, k, h"),
        (b"x", "a INT NOT NULL", {}, "the column a holds a null"),
        (b"1", "a INT", {"mode": "DROPMALFORMED"}, "PERMISSIVE or FAILFAST"),
        (b"1", "a INT", {"basePath": "/elsewhere"}, "is not under /elsewhere"),
        (rb'"a"\,b', "a STRING", {}, "follows a stray quote"),
        ("1\n".encode("utf-16"), "value STRING", {}, "is UTF-16"),
        (b"2016-09-06 01:02:03", "a TIMESTAMP", {}, "set the option timeZone"),
        (b"2016-09-06 01:02:03 Asia/Newtown", "a TIMESTAMP", {}, "no time zone 'Asia/Newtown'"),
    ],
)
def test_what_cannot_be_as_in_spark_is_an_error(spark, tmp_path, content, schema, options, message):
    write_tree(tmp_path, {"k=1/h=2/a.lzo": lzop(content)})
    with pytest.raises((ValueError, RuntimeError), match=message):
        read_here(tmp_path, StructType.fromDDL(schema), **options)


def test_a_csv_option_without_a_schema_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="the option sep needs a schema"):
        LzoDataSource(CaseInsensitiveDict(path=str(tmp_path), sep=",")).schema()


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

"""A table as years of Hadoop jobs leave it, through `mount --table` and five engines."""

import duckdb
import polars
import pyarrow.csv
import pyarrow.dataset
import pytest
from s3 import upload
from support import hadoop_crc, hadoop_index, lzo_deflate, lzop, run, write_tree

ROWS_PER_FILE = 30_000
ROWS_PER_DAY = {1: 2 * ROWS_PER_FILE, 2: 3 * ROWS_PER_FILE, 3: 2 * ROWS_PER_FILE}
ROWS = sum(ROWS_PER_DAY.values())
# Each row has a number of its own, so a lost file and a repeated one cannot cancel out.
EXPECTED = ROWS_PER_DAY, sum(range(ROWS))


def rows(file_number):
    numbers = range(file_number * ROWS_PER_FILE, (file_number + 1) * ROWS_PER_FILE)
    return b"".join(b"%d,needle in a haystack\n" % number for number in numbers)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    unchecked, deflate = lzop(rows(0), "--no-checksum"), lzo_deflate(rows(1))
    stale_index = hadoop_index(lzop(rows(0) + rows(1)))
    files = {
        "_SUCCESS": b"",
        "._SUCCESS.crc": hadoop_crc(b""),
        "_temporary/0/000000_0.lzo": lzop(rows(9)),
        "day=1_$folder$": b"",
        "day=1/000000_0.lzo": unchecked,
        "day=1/.000000_0.lzo.crc": hadoop_crc(unchecked),
        "day=1/000000_0.lzo.index": stale_index,
        "day=1/.000000_0.lzo.index.crc": hadoop_crc(stale_index),
        "day=1/000001_0.lzo_deflate": deflate,
        "day=1/.000001_0.lzo_deflate.crc": hadoop_crc(deflate),
        "day=1/000002_0.lzo": lzop(b""),
        "day=1/000003_0.lzo_deflate": lzo_deflate(b""),
        "day=2/000000_0": lzop(rows(2)),
        "day=2/events.lzo.tmp": lzop(rows(3)),
        "day=2/plain.csv": rows(4),
        "day=2/.plain.csv.crc": hadoop_crc(rows(4)),
        "day=2/000001_0": b"",
        "day=2/gone.lzo.index": stale_index,
        "day=3/twin.lzo": lzop(rows(5)),
        "day=3/twin.lzo_deflate": lzo_deflate(rows(6)),
        "day=3/twin.lzo.index.tmp": stale_index,
        "day=3/late.lzo._COPYING_": lzop(rows(9))[:5000],
        "day=4/_SUCCESS": b"",
    }
    return write_tree(tmp_path_factory.mktemp("table"), files)


@pytest.fixture(scope="module", params=["disk", "s3"])
def shown(request, table, cluster, tmp_path_factory):
    source = upload(table) if request.param == "s3" else table
    mountpoint = tmp_path_factory.mktemp("mount")
    with cluster.mounted(source, mountpoint, "--table"):
        yield mountpoint


def totals(days):
    days = list(days)
    return {day: count for day, count, _ in days}, sum(total for _, _, total in days)


def test_duckdb(shown):
    files = "read_csv($files, header = false, names = ['id', 'text'], hive_partitioning = true)"
    query = f"SELECT day, count(*), sum(id) FROM {files} GROUP BY day"
    assert totals(duckdb.execute(query, {"files": f"{shown}/**"}).fetchall()) == EXPECTED


def test_polars(shown):
    options = {"has_header": False, "new_columns": ["id", "text"], "include_file_paths": "path"}
    day = polars.col("path").str.extract(r"day=(\d)").cast(int)
    days = polars.scan_csv(f"{shown}/**/*", **options).group_by(day)
    assert totals(days.agg(polars.len(), polars.sum("id")).collect().rows()) == EXPECTED


def test_pyarrow(shown):
    names = pyarrow.csv.ReadOptions(column_names=["id", "text"])
    csv = pyarrow.dataset.CsvFileFormat(read_options=names)
    days = pyarrow.dataset.dataset(shown, format=csv, partitioning="hive").to_table()
    days = days.group_by("day").aggregate([("id", "count"), ("id", "sum")])
    assert totals(row.values() for row in days.to_pylist()) == EXPECTED


def test_spark(shown, spark):
    table = spark.read.csv(f"file://{shown}", schema="id LONG, text STRING")
    days = spark.sql("SELECT day, count(*), sum(id) FROM {table} GROUP BY day", table=table)
    assert totals(days.collect()) == EXPECTED


def test_grep(shown):
    found = run("grep", "-rh", "needle", shown).splitlines()
    assert sorted(int(line.partition(b",")[0]) for line in found) == list(range(ROWS))

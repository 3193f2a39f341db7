"""One untidy table through every front end: all give the same rows, or all fail."""

import json

import duckdb
import fsspec
import pytest
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from s3 import counting_endpoint, upload
from support import lzop, write_tree

import lzofs
from lzofs.spark import LzoDataSource

ROWS_PER_FILE = 4000
# The real access.log, which holds file 0, is excluded by name.
EXPECTED = list(range(ROWS_PER_FILE, 8 * ROWS_PER_FILE))
FAILURES = OSError, duckdb.Error, Py4JJavaError, PySparkException


def rows(file_number):
    numbers = range(file_number * ROWS_PER_FILE, (file_number + 1) * ROWS_PER_FILE)
    return b"".join(b"%d\n" % number for number in numbers)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    committed = json.dumps({"path": "file:///elsewhere/part-0.lzo", "action": "add"})
    files = {
        "logs/access.log": rows(0),
        "logs/access.log.lzo": lzop(rows(1)),
        "logs/half.log": rows(2)[:5000],
        "logs/half.log.lzo": lzop(rows(2)),
        "logs/kept.log": rows(3),
        "logs/kept.log.lzo": lzop(rows(3)),
        "logs/frozen.lzo": lzop(rows(4)),
        "logs/frozen_0": lzop(rows(5)),
        "hive/delta_0000001_0000001/000000_0.lzo": lzop(rows(9)),
        "hive/base_0000002/000000_0.lzo": lzop(rows(6)),
        "stream/_spark_metadata/0": f"v1\n{committed}".encode(),
        "stream/part-0.lzo": lzop(rows(7)),
        "stream/part-1.lzo": lzop(rows(7)),
    }
    return upload(write_tree(tmp_path_factory.mktemp("untidy"), files))


class Readers:
    """Each method gives every row's number."""

    def __init__(self, table, endpoint, mountpoint, spark):
        self.table, self.endpoint, self.mountpoint, self.spark = table, endpoint, mountpoint, spark
        self.options = {"endpoint_url": endpoint, "exclude": "access.log", "index_dir": "none"}

    def duckdb_on_the_mount(self):
        query = "SELECT * FROM read_csv($files, header = false, columns = {'id': 'BIGINT'})"
        found = duckdb.execute(query, {"files": f"{self.mountpoint}/*/**"}).fetchall()
        return [row[0] for row in found]

    def plan_on_the_mount(self):
        return self.spark.read.text(f"file://{self.mountpoint}", recursiveFileLookup=True)

    def spark_on_the_mount(self):
        return [int(row.value) for row in self.plan_on_the_mount().collect()]

    def parts(self):
        return [int(row) for part in lzofs.parts(self.table, **self.options) for row in part.open()]

    def fsspec(self):
        fs = fsspec.filesystem("lzofs", source=self.table, skip_instance_cache=True, **self.options)
        return [int(row) for name in fs.find("/") for row in fs.cat(name).split()]

    def data_source(self):
        options = {"endpointUrl": self.endpoint, "exclude": "access.log", "indexDir": "none"}
        found = self.spark.read.format("lzo").load(self.table, **options).collect()
        return [int(row.value) for row in found]

    def all(self):
        on_the_mount = [self.duckdb_on_the_mount, self.spark_on_the_mount]
        return [*on_the_mount, self.parts, self.fsspec, self.data_source]


@pytest.fixture
def archived():
    return set()


@pytest.fixture
def readers(table, archived, cluster, spark, tmp_path):
    spark.dataSource.register(LzoDataSource)
    with counting_endpoint(archived) as (endpoint, _):
        options = "--table", "--exclude=access.log", f"--endpoint-url={endpoint}"
        with cluster.mounted(table, tmp_path / "mount", *options):
            yield Readers(table, endpoint, tmp_path / "mount", spark)


def test_all_fail_while_an_object_is_archived_and_agree_once_it_is_not(readers, archived):
    archived.add("frozen.lzo")
    for read in readers.all():
        with pytest.raises(FAILURES):
            read()
    planned = readers.plan_on_the_mount()
    archived.clear()
    assert sorted(int(row.value) for row in planned.collect()) == EXPECTED
    for read in readers.all():
        assert sorted(read()) == EXPECTED, read


def test_a_file_whose_first_bytes_cannot_be_read_does_not_vanish(readers, archived):
    archived.add("frozen_0")
    for read in [readers.duckdb_on_the_mount, readers.parts, readers.fsspec]:
        with pytest.raises(FAILURES):
            read()
    archived.clear()
    assert sorted(readers.duckdb_on_the_mount()) == EXPECTED

import errno
import pickle
import sys

import dask.dataframe
import duckdb
import fsspec
import pandas
import pyarrow.dataset
import pytest
from fsspec.implementations.local import LocalFileSystem
from fsspec.tests.abstract import AbstractFixtures, AbstractGetTests
from s3 import counting_endpoint
from support import lzo_deflate, lzop, mounted, run, write_tree

ROWS = 300_001


@pytest.mark.parametrize(
    "options",
    [{"table": True}, {"views": "lzo,index,plain,splits", "parts": 3, "exclude": "*.bak"}],
    ids=str,
)
def test_it_shows_what_a_mount_shows(tmp_path, csv, options):
    text = csv[:900_000]
    files = {"a.csv.lzo": lzop(text), "a.csv.lzo.index": b"stale", "b.bak": b"b", "_SUCCESS": b""}
    files |= {"k=1/c.lzo_deflate": lzo_deflate(text), "k=1/d": lzop(b"d"), "k=1/e.lzo": lzop(b"")}
    source = write_tree(tmp_path / "source", files)
    flags = [f"--{name}={value}".removesuffix("=True") for name, value in options.items()]
    with mounted(source, tmp_path / "mount", *flags) as mount:
        shown = {f"/{path.relative_to(mount)}": path for path in mount.rglob("*")}
        shown = {
            name: path.read_bytes() if path.is_file() else None for name, path in shown.items()
        }

    fs = pickle.loads(pickle.dumps(fsspec.filesystem("lzofs", source=source, **options)))
    found = fs.find("/", withdirs=True, detail=True)
    del found["/"]
    assert {name: fs.cat(name) if fs.isfile(name) else None for name in found} == shown
    assert all(info["size"] == len(shown[name] or b"") for name, info in found.items())
    assert fs.cat_file("a.csv", -20, -10) == text[-20:-10]
    assert not fs.exists("a.csv.lzo.splits/part-00003.csv") and not fs.exists("a.csv/x")


def test_pandas_needs_no_import_and_lzofs_imports_no_engine(local_table):
    read = "import pandas, sys; print(len(pandas.read_csv(sys.argv[1])))"
    assert run(sys.executable, "-c", read, f"lzofs://{local_table}/day=1/a.csv") == b"300000\n"
    modules = run(sys.executable, "-c", "import lzofs, sys; print(*sys.modules)").split()
    assert not {b"fsspec", b"pyarrow", b"pyspark", b"typing_extensions"} & set(modules)


def test_pandas(table):
    frame = pandas.read_csv("lzofs://day=1/a.csv", storage_options={"source": table})
    assert list(frame["id"]) == list(range(300_000))


@pytest.mark.parametrize("scheduler", ["threads", "processes"])
def test_dask(table, scheduler):
    options = {"blocksize": "3MB", "storage_options": {"source": table}}
    frame = dask.dataframe.read_csv("lzofs:///*/*.csv", **options)
    assert frame.npartitions > 3
    ids = frame["id"].compute(scheduler=scheduler, num_workers=2)
    assert list(ids) == [*range(300_000), -1]


def test_pyarrow(table):
    fs = fsspec.filesystem("lzofs", source=table)
    rows = pyarrow.dataset.dataset("/", filesystem=fs, format="csv", partitioning="hive").to_table()
    assert rows["day"].to_pylist() == [1] * (ROWS - 1) + [2]


def test_duckdb(table):
    with duckdb.connect() as database:
        database.register_filesystem(fsspec.filesystem("lzofs", source=table))
        query = "SELECT count(*), count(DISTINCT id), max(day) FROM read_csv('lzofs:///**/*.csv')"
        assert database.sql(query).fetchall() == [(ROWS, ROWS, 2)]


def test_names_cost_no_scan_and_reading_through_costs_none_either(remote_table, packed, csv):
    with counting_endpoint() as (endpoint, downloaded):
        fs = fsspec.filesystem("lzofs", source=remote_table, endpoint_url=endpoint)
        assert fs.glob("**/*.csv") == fs.find("/") == ["/day=1/a.csv", "/day=2/b.csv"]
        assert downloaded() < 100_000
        assert fs.cat("day=1/a.csv") == csv
        assert downloaded() < 1.05 * len(packed)


def test_a_refusal_is_not_an_empty_listing(remote_table, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    fs = fsspec.filesystem("lzofs", source=remote_table, skip_instance_cache=True)
    for ask in [fs.exists, fs.isdir, fs.find, fs.glob, lambda path: list(fs.walk(path))]:
        with pytest.raises(PermissionError):
            ask("/day=1")


def test_it_is_read_only(local_table):
    fs, path = fsspec.filesystem("lzofs"), f"{local_table}/day=1/a.csv"
    for change in [fs.rm, fs.mkdir, fs.touch, lambda path: fs.pipe(path, b"")]:
        with pytest.raises(OSError) as raised:
            change(path)
        assert raised.value.errno == errno.EROFS


class TestFsspecsOwnSuite(AbstractGetTests, AbstractFixtures):
    @pytest.fixture
    def fs(self):
        return fsspec.filesystem("lzofs", views="plain")

    @pytest.fixture
    def fs_path(self, tmp_path):
        return str(tmp_path)

    @pytest.fixture(autouse=True)
    def sources_are_made_on_disk(self, fs, monkeypatch):
        def write(path, value=b""):
            disk.pipe(f"{path}.lzo", lzop(value))

        disk = LocalFileSystem(auto_mkdir=True)
        changes = {"mkdir": disk.mkdir, "makedirs": disk.makedirs, "rm": disk.rm}
        for name, change in {**changes, "touch": write, "pipe": write}.items():
            monkeypatch.setattr(fs, name, change)


def test_it_fits_in_with_the_rest_of_fsspec(table, local_table, csv, tmp_path):
    fs = fsspec.filesystem("lzofs", source=table, use_listings_cache=False)
    with pytest.raises(FileNotFoundError, match=r"shown as /day=1/a\.csv:"):
        fs.open("/day=1/a.csv.lzo")
    assert fs.glob("/**/*") == ["/day=1/a.csv", "/day=2/b.csv"]
    with fs.open("/day=1/a.csv") as file:
        file.seek(9)
        assert pickle.loads(pickle.dumps(file)).read(20) == csv[9:29]
    cache = {"blockcache": {"cache_storage": str(tmp_path)}}
    for url, options in [
        (f"lzofs://day=1/a.csv::file://{local_table}", {}),
        (f"blockcache::lzofs://{local_table}/day=1/a.csv", cache),
        (f"{local_table}/day=1/a.csv.lzo", {"compression": "infer"}),
    ]:
        with fsspec.open(url, **options) as file:
            assert file.read() == csv, url

import gzip
import pickle
import sys
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.dataset as ds
import pytest
from s3 import counting_endpoint, upload
from support import in_every_codec, lzop, run, write_tree

import lzofs

ROWS = 2000
TEXT = b"".join(b"%d\x01brand %d\n" % (at, at % 7) for at in range(ROWS))
HIVE = {"format": "hive", "column_names": ["id", "brand"]}
FILES = {f"dt={at}/{name}": file for at, (name, file) in enumerate(in_every_codec(TEXT).items())}
ALL_ROWS = len(FILES) * ROWS


@pytest.fixture(scope="module", params=["disk", "s3"])
def mixed(request, tmp_path_factory):
    table = write_tree(tmp_path_factory.mktemp("mixed"), FILES)
    return upload(table) if request.param == "s3" else str(table)


def test_every_way_in_counts_a_table_of_every_codec(mixed):
    assert run("lzofs", "cat", "--table", mixed) == TEXT * len(FILES)
    assert [part.open().read() for part in lzofs.parts(mixed)] == [TEXT] * len(FILES)
    phones = lzofs.dataset(mixed, **HIVE)
    assert duckdb.sql("SELECT count(*), max(dt) FROM phones").fetchall() == [(ALL_ROWS, 10)]
    assert duckdb.sql("SELECT count(*) FROM phones WHERE dt = 3").fetchall() == [(ROWS,)]
    assert polars.scan_pyarrow_dataset(phones).collect().height == ALL_ROWS
    assert pickle.loads(pickle.dumps(phones)).to_table().to_pandas().shape == (ALL_ROWS, 3)


def test_the_recipe_of_the_docs_writes_parquet(mixed, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tables.md").read_text()
    recipe = page.split("## Moving a table to Parquet")[1].split("```")[1].removeprefix("python")
    monkeypatch.chdir(tmp_path)
    exec(recipe.replace("s3://logs/phones", mixed), {})
    written = ds.dataset("phones.parquet", partitioning="hive")
    assert written.count_rows() == ALL_ROWS
    assert written.to_table(filter=ds.field("dt") == 4)["id"].to_pylist() == [*range(ROWS)]


def test_parts_takes_globs_and_lists(mixed):
    parts = lzofs.parts([f"{mixed}/dt=[12]", f"{mixed}/*/*.gz", f"{mixed}/dt=1"])
    assert [part.partition for part in parts] == [{"dt": "1"}, {"dt": "2"}, {"dt": "6"}]
    assert parts[2].compressed_size == len(FILES["dt=6/a.gz"])
    assert lzofs.parts(mixed, include=["dt=1", "dt=2", "*.gz"]) == parts


def test_a_filter_fetches_only_its_partition_and_a_part_only_its_bytes(tmp_path):
    table = upload(write_tree(tmp_path, {f"dt={n // 2}/e.{n}": TEXT for n in range(20)}))
    with counting_endpoint() as (endpoint, downloaded):
        phones = lzofs.dataset(table, endpoint_url=endpoint, **HIVE)
        before = downloaded()
        assert phones.count_rows(filter=ds.field("dt") == 3) == 2 * ROWS
        # The headers of one more reply would pass this.
        assert 0 < downloaded() - before - 2 * len(TEXT) < 1500


@pytest.mark.parametrize("is_remote", [False, True], ids=["disk", "s3"])
def test_text_is_split_at_records_and_gzip_is_not(tmp_path, csv, is_remote):
    write_tree(tmp_path, {"a.gz": gzip.compress(csv, 1), "b.csv": csv})
    whole, *parts = lzofs.parts(upload(tmp_path) if is_remote else tmp_path, split_size="2M")
    pieces = [part.open().read() for part in parts]
    assert b"".join(pieces) == csv
    assert [piece[-1:] for piece in pieces] == [b"\n"] * 5
    with whole.open() as file:
        assert file.seek(-9, 2) == len(csv) - 9
        assert file.read() == csv[-9:]


@pytest.mark.parametrize(
    ("options", "text", "rows"),
    [
        ({}, b'a,b\r\n1,"x\n""y"""\r\n', [[1, 'x\n"y"']]),
        ({"column_names": ["a", "b"], "delimiter": r"\t"}, b"\xef\xbb\xbf1\tx", [[1, "x"]]),
        (
            {"format": "hive", "schema": pa.schema({"a": pa.int8(), "b": pa.string()})},
            b'1\x01"\x01extra\n2\n\x01\n\\N\x01\\N',
            [[1, '"'], [2, None], [None, ""], [None, None]],
        ),
        ({"format": "hive"}, b"1\x01x\n", [[1, "x"]]),
        ({"format": "json"}, b'{"a": 1, "b": [2]}\n', [[1, [2]]]),
        ({"format": "lines"}, b'1\n\n"\x1e\x1f,\r\nNULL', [["1"], [""], ['"\x1e\x1f,'], ["NULL"]]),
    ],
)
def test_formats(tmp_path, options, text, rows):
    write_tree(tmp_path, {"a.gz": gzip.compress(b""), "b.lzo": lzop(text)})
    found = lzofs.dataset(tmp_path, **options).to_table().to_pylist()
    assert [[*row.values()] for row in found] == rows


def test_damage_fails_the_query(tmp_path):
    write_tree(tmp_path, {"a": TEXT, "b.gz": gzip.compress(TEXT)[:-5]})
    phones = lzofs.dataset(tmp_path, **HIVE)
    with pytest.raises(lzofs.DamageError, match="truncated"):
        phones.to_table()
    with pytest.raises(duckdb.Error, match="truncated"):
        duckdb.sql("SELECT count(*) FROM phones").fetchall()


def test_python_exits_cleanly_from_a_scan_that_a_query_has_left(tmp_path):
    write_tree(tmp_path, {str(number): TEXT for number in range(300)})
    script = f"""
import duckdb, lzofs
phones = lzofs.dataset({str(tmp_path)!r}, format="hive")
print(len(duckdb.sql("FROM phones LIMIT 5").fetchall()))
"""
    assert run(sys.executable, "-c", script) == b"5\n"


def test_a_part_that_ends_while_its_scan_starts_hangs_nothing(tmp_path):
    write_tree(tmp_path, {str(number): b"1,2\n" for number in range(12)})
    script = f"""
import faulthandler, sys, lzofs
pairs = lzofs.dataset({str(tmp_path)!r}, column_names=["a", "b"])
sys.setswitchinterval(1e-5)
counts = set()
for _ in range(200):
    faulthandler.dump_traceback_later(60, exit=True)
    counts.add(pairs.scanner().to_reader().read_all().num_rows)
print(counts)
"""
    assert run(sys.executable, "-c", script) == b"{12}\n"

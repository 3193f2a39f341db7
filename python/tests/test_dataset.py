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
from support import in_every_codec, lzop, run, wait_until, write_tree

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


def example(heading):
    page = (Path(__file__).parents[2] / "docs/datasets.md").read_text()
    return page.split(f"# {heading}\n")[1].split("```")[1].removeprefix("python")


def test_the_first_example_of_the_docs_keeps_nullable_integers_exact(tmp_path):
    write_tree(tmp_path, {"dt=2016-05-01/a.lzo": lzop(b"9007199254740993\x01MI\n\\N\x01MI\n")})
    names = {}
    exec(example("Typed rows").replace("s3://logs/phones", str(tmp_path)), names)
    assert names["frame"]["id"].dropna().tolist() == [9007199254740993]


def test_pyarrow_writes_a_dataset_as_parquet(mixed, tmp_path):
    phones = lzofs.dataset(mixed, ddl="CREATE TABLE phones (id BIGINT, brand STRING)")
    folder = tmp_path / "phones.parquet"
    ds.write_dataset(
        phones, folder, format="parquet", partitioning=["dt"], partitioning_flavor="hive"
    )
    written = ds.dataset(folder, partitioning="hive")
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


@pytest.fixture
def days(tmp_path):
    files = {f"dt={day}/a.lzo": lzop(b"id,tag\n%d,x\n%d,y\n" % (day, -day)) for day in (1, 2)}
    return lzofs.dataset(write_tree(tmp_path, files))


def test_each_way_to_read_gives_the_rows(days):
    ids = [1, -1, 2, -2]
    is_x = ds.field("tag") == "x"
    assert days.to_table(columns=["dt", "id"]).to_pydict() == {"dt": [1, 1, 2, 2], "id": ids}
    assert days.to_table(columns={"n": ds.field("id") * 2}, filter=is_x)["n"].to_pylist() == [2, 4]
    assert days.to_table(columns=["id"], filter=ds.field(1) == "y")["id"].to_pylist() == [-1, -2]
    assert [batch.num_rows for batch in days.to_batches(batch_size=1)] == [1] * 4
    assert days.scanner(columns=["id"], filter=is_x).to_table()["id"].to_pylist() == [1, 2]
    assert days.head(3)["id"].to_pylist() == ids[:3]
    assert days.take([3, 0])["id"].to_pylist() == [-2, 1]
    assert (days.count_rows(), days.count_rows(filter=is_x)) == (4, 2)
    assert days.filter(is_x).filter(ds.field("dt") == 2).to_table()["id"].to_pylist() == [2]
    assert days.sort_by("id").to_table()["id"].to_pylist() == sorted(ids)
    assert days.join(days, "id", right_suffix="2").count_rows() == 4
    assert duckdb.sql("SELECT count(*) FROM days a JOIN days b USING (tag)").fetchall() == [(8,)]
    of_polars = polars.scan_pyarrow_dataset(days).filter(polars.col("dt") == 2).select("id")
    assert of_polars.collect()["id"].to_list() == [2, -2]


def test_engines_take_a_scanner(days, tmp_path_factory):
    scanner, folder = days.scanner(["id"], ds.field("tag") == "x"), tmp_path_factory.mktemp("out")
    ds.write_dataset(scanner, folder, format="parquet")
    assert ds.dataset(folder).to_table()["id"].to_pylist() == [1, 2]
    assert duckdb.sql("FROM scanner").fetchall() == [(1,), (2,)]


@pytest.mark.parametrize("where", ["", "WHERE id > 5"])
def test_a_limit_fetches_few_files(tmp_path, where):
    table = upload(write_tree(tmp_path, {str(number): TEXT for number in range(400)}))
    with counting_endpoint() as (endpoint, downloaded):
        phones = duckdb.from_arrow(lzofs.dataset(table, endpoint_url=endpoint, **HIVE))
        assert len(phones.query("t", f"FROM t {where} LIMIT 5").fetchall()) == 5
        del phones
        assert downloaded() < 200 * len(TEXT)


def test_what_reads_around_the_dataset_fails(days):
    for around in [ds.Scanner.from_dataset(days), ds.dataset([days, days])]:
        with pytest.raises(OSError, match=r"call scanner\(\)"):
            around.to_table()


def test_only_the_columns_and_files_of_a_query_are_parsed(tmp_path):
    write_tree(tmp_path, {"dt=1/a": b"1\x01x\n", "dt=2/a": b"x\x01x\n"})
    pairs = duckdb.from_arrow(lzofs.dataset(tmp_path, ddl="CREATE TABLE t (a int, b int)"))
    assert pairs.filter("dt = 1").select("a").fetchall() == [(1,)]
    with pytest.raises(duckdb.Error, match="dt=1/a', line 1: in column 'b'"):
        pairs.select("b").fetchall()


@pytest.mark.parametrize("is_remote", [False, True], ids=["disk", "s3"])
def test_the_fragments_hold_each_row_once(tmp_path, csv, is_remote):
    write_tree(tmp_path, {"dt=1/a.lzo": lzop(b"A title\n" + csv)})
    table = lzofs.dataset(upload(tmp_path) if is_remote else tmp_path, skip_rows=1, parts=3)
    fragments = pickle.loads(pickle.dumps([*table.get_fragments()]))
    assert len(fragments) == 3
    assert pa.concat_tables(fragment.to_table() for fragment in fragments) == table.to_table()
    assert not [*table.get_fragments(ds.field("dt") == 2)]


def test_parts_and_fragments_follow_sparks_escape(tmp_path):
    write_tree(tmp_path, {"a.lzo": lzop(b'C:\\,"\\"\n"\n' * 100_000)})
    options = {"escape": "quoted-backslash", "parts": 3}
    assert [part.open().read(4) for part in lzofs.parts(tmp_path, **options)] == [b"C:\\,"] * 3
    table = lzofs.dataset(tmp_path, column_names=["a", "b"], **options)
    found = [fragment.to_table() for fragment in table.get_fragments()]
    assert len(found) == 3
    assert pa.concat_tables(found).to_pylist() == [{"a": "C:\\", "b": '"\n'}] * 100_000


def test_a_pickle_has_no_password(tmp_path):
    write_tree(tmp_path, {"a": b"1\n"})
    ddl = "CREATE TABLE t (a int) LOCATION 'https://user:hidden@127.0.0.1/t'"
    table = lzofs.dataset(tmp_path, ddl=ddl, endpoint_url="http://user:hidden@127.0.0.1:1")
    assert b"hidden" not in pickle.dumps(table)


def test_the_warning_of_an_engines_query_comes_with_no_further_call(tmp_path, caplog):
    write_tree(tmp_path, {"a": b"1\nx\ny\n"})
    numbers = lzofs.dataset(tmp_path, ddl="CREATE TABLE t (a int)", bad_values="null")
    assert duckdb.from_arrow(numbers).sum("a").fetchall() == [(1,)]
    wait_until(lambda: caplog.messages)
    assert "U+FFFD: 2, the first in" in caplog.messages[0]


LEAVE = {
    "duckdb": 'held = duckdb.sql("FROM phones LIMIT 5").fetchall()',
    "batches": "held = phones.to_batches(); next(held)",
    "scanner": "held = phones.scanner().to_reader(); held.read_next_batch()",
    "filter": "held = phones.filter(ds.field(0) > 5).scanner().to_reader(); next(held)",
    "thread": "threading.Thread(target=phones.to_table, daemon=True).start()",
}


@pytest.mark.parametrize("leave", LEAVE.values(), ids=LEAVE)
def test_a_process_may_fork_and_exit_with_a_scan_half_read(tmp_path, leave):
    """DuckDB's own destructors crash in a child, whatever it has read."""
    write_tree(tmp_path, {str(number): TEXT for number in range(300)})
    script = f"""
import os, sys, threading, lzofs, pyarrow.dataset as ds
{"import duckdb" if "duckdb" in leave else ""}
phones = lzofs.dataset({str(tmp_path)!r}, format="hive")
{leave}
if not (child := os.fork()):
    print(phones.count_rows(), flush=True)
    {"os._exit(0)" if "duckdb" in leave else "sys.exit()"}
print(os.waitpid(child, 0)[1])
"""
    assert run(sys.executable, "-c", script) == b"600000\n0\n"


def test_a_child_cannot_go_on_with_its_parents_scan_and_exits(tmp_path):
    write_tree(tmp_path, {str(number): TEXT for number in range(30)})
    script = f"""
import os, lzofs
batches = lzofs.dataset({str(tmp_path)!r}, format="hive").to_batches()
next(batches)
if child := os.fork():
    print(os.waitpid(child, 0)[1], sum(batch.num_rows for batch in batches))
else:
    try:
        next(batches)
    except ValueError as error:
        print("another process" in str(error), flush=True)
"""
    assert run(sys.executable, "-c", script) == b"True\n0 58000\n"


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

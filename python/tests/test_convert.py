"""What `convert` makes of each kind of file, and who can read that."""

import gzip
import json
import os
import subprocess
from datetime import date
from pathlib import Path

import duckdb
import polars
import pyarrow as pa
import pyarrow.dataset
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from support import in_every_codec, lzop, run, write_tree

import lzofs

LZO_PARQUET = Path(__file__).parents[2] / "tests/fixtures/lzo-parquet"


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def refusal(*arguments, status=1):
    done = subprocess.run(["lzofs", "convert", *arguments], capture_output=True, timeout=120)
    assert done.returncode == status, done.stderr
    return done.stderr.decode()


@pytest.mark.parametrize(("to", "suffix"), [("zstd", "zst"), ("gzip", "gz")])
def test_text_in_every_codec_keeps_its_bytes(to, suffix, csv, tmp_path):
    files = in_every_codec(csv[:5000].rpartition(b"\n")[0])
    old, new = write_tree(tmp_path / "old", {**files, "big.csv.lzo": lzop(csv)}), tmp_path / "new"
    totals = lzofs.convert(old, new, to)
    outputs = [name for name in files_in(new) if name != "_SUCCESS"]
    assert len(outputs) == totals["files"] == totals["converted"] == len(files) + 1
    assert {f"a.{suffix}", f"a-2.{suffix}", f"plain.{suffix}"} <= {*outputs}
    assert totals["bytes_after"] == sum((new / name).stat().st_size for name in outputs)
    for name in outputs:
        content = pa.input_stream(new / name, to).read()
        assert content == (csv if name.startswith("big") else files["plain"])
    # It has several frames or members.
    big, rows = str(new / f"big.csv.{suffix}"), csv.count(b"\n") - 1
    assert duckdb.execute("SELECT count(*) FROM read_csv(?)", [big]).fetchall() == [(rows,)]
    assert len(polars.read_csv(big, infer_schema=False)) == rows
    assert to != "gzip" or gzip.decompress(Path(big).read_bytes()) == csv


def test_three_engines_read_the_parquet_with_its_partitions(tmp_path):
    # Enough for several row groups.
    many = b"".join(b"%d,%b\n" % (number, b"x" * 100) for number in range(400_000))
    files = {
        "dt=1/a.csv.lzo": lzop(b"id,note\n" + many),
        "dt=2/delta_0000001_0000001_0000/0.lzo": lzop(b"NOTE,id,day\nb,-1,2016-02-16\n"),
        "dt=2/delta_0000002_0000002_0000/0.lzo": lzop(b"id,dt\n-2,2\n"),
        "dt=3/header-only.csv": b"id\n",
    }
    old, new = write_tree(tmp_path / "old", files), tmp_path / "new"
    assert lzofs.convert(old, new)["rows"] == 400_002
    names = ["dt=1/a.csv", "dt=2/0-2", "dt=2/0", "dt=3/header-only.csv"]
    assert files_in(new) == ["_SUCCESS", *(f"{name}.parquet" for name in names)]
    metadata = pq.read_metadata(new / "dt=1/a.csv.parquet")
    assert metadata.num_row_groups > 1 and metadata.row_group(0).column(0).compression == "ZSTD"
    assert metadata.schema.names == ["id", "note", "day"]

    query = f"FROM read_parquet('{new}/*/*.parquet', hive_partitioning = true)"
    for table in [
        pyarrow.dataset.dataset(new, partitioning="hive").to_table(),
        polars.read_parquet(new, hive_partitioning=True).to_arrow(),
        duckdb.sql(query).to_arrow_table(),
    ]:
        assert table.sort_by("id")["id"].to_pylist() == [*range(-2, 400_000)]
        assert table.sort_by("id").slice(0, 2).to_pylist() == [
            {"id": -2, "note": None, "day": None, "dt": 2},
            {"id": -1, "note": "b", "day": date(2016, 2, 16), "dt": 2},
        ]


@pytest.mark.parametrize(
    ("flags", "texts"),
    [
        ([], [b"id;a `b`;at\n1;;2016-01-01T10:00Z\n", b"at,id\n2016-01-02T10:00Z,2\n"]),
        (["--escape=quoted-backslash", "--skip-rows=1"], [b'title\na,b\n1,"x\\"y"\n']),
        (["--format=json"], [b'{"a":[{"b c":1.5}],"d":{"e":true}}\n', b'{"z":"x"}\n']),
        (["--format=hive", "--delimiter=|", "--column-names=a,b"], [b"1|\\N\n2|x\n"]),
        (["--encoding=latin-1", "--null-value=NULL"], [b"caf\xe9,b\n\xe9,NULL\n,1\n"]),
    ],
    ids=["csv", "spark", "json", "hive", "latin-1"],
)
def test_a_dry_run_prints_what_ddl_takes_back(flags, texts, tmp_path):
    files = {f"dt={number}/a.lzo": lzop(text) for number, text in enumerate(texts)}
    old, convert = write_tree(tmp_path / "old", files), ["lzofs", "convert", "--to=parquet"]
    printed = run(*convert, "--dry-run", *flags, old, tmp_path / "inferred")
    assert [path.name for path in tmp_path.iterdir()] == ["old"]
    assert b"inferred/dt=0/a.parquet" in printed
    (tmp_path / "t.sql").write_bytes(printed)
    run(*convert, *flags, old, tmp_path / "inferred")
    run(*convert, f"--ddl={tmp_path}/t.sql", old, tmp_path / "declared")
    assert pq.read_table(tmp_path / "declared") == pq.read_table(tmp_path / "inferred")


def test_a_ddl_gives_the_source_and_no_field_is_dropped(tmp_path):
    deep = "array<" * 20 + "int" + ">" * 20
    write_tree(
        tmp_path / "old", {"0.lzo": lzop(b"1\x01a\x03b\x015\n"), "1": b"2\x01\x01\x01more\n"}
    )
    ddl = f"CREATE TABLE t (id int, m map<string,string>, d {deep}) LOCATION '{tmp_path}/old'"
    (tmp_path / "t.sql").write_text(ddl)
    said = refusal("--to=parquet", "--ddl", tmp_path / "t.sql", tmp_path / "new")
    assert "more" in said and '--bad-values="null"' in said
    assert pq.read_table(tmp_path / "new")["m"].to_pylist() == [[("a", "b")]]
    assert said == refusal(
        "--to=parquet", "--ddl", tmp_path / "t.sql", "--", tmp_path / "old", tmp_path / "new"
    )
    assert "source" in refusal("--to=parquet", tmp_path / "new", status=2)


def test_a_partition_that_the_destination_does_not_name_is_stored(tmp_path):
    old = write_tree(tmp_path / "old", {"dt=3/hr=1/a.csv": b"id\n1\n"})
    lzofs.convert(old / "dt=3", tmp_path / "one")
    assert pq.read_schema(tmp_path / "one/hr=1/a.csv.parquet").names == ["id", "dt"]
    lzofs.convert(old / "dt=3", tmp_path / "new/dt=3")
    assert files_in(tmp_path / "new") == ["dt=3/hr=1/a.csv.parquet"]
    assert lzofs.convert(old, tmp_path / "new")["converted"] == 0


@pytest.mark.parametrize("name", ["v1", "v2"])
def test_lzo_parquet_gets_zstd_pages_and_keeps_all_else(name, tmp_path):
    source = LZO_PARQUET / f"{name}.lzo.parquet"
    assert lzofs.convert(source, tmp_path / "new", "gzip")["rows"] == 300
    output = tmp_path / f"new/{name}.zstd.parquet"
    before, after = (pq.read_metadata(path) for path in (source, output))
    assert (before.schema, before.metadata) == (after.schema, after.metadata)
    for at in range(before.num_columns):
        old, new = (metadata.row_group(0).column(at) for metadata in (before, after))
        assert (old.compression, new.compression) == ("LZO", "ZSTD")
        assert (old.encodings, old.statistics) == (new.encodings, new.statistics)
        assert new.has_offset_index and new.has_column_index
    rows = pq.read_table(output, page_checksum_verification=True).to_pylist()
    assert rows[299] == {"id": 299, "brand": "b2", "tags": [299, None], "about": [("k", {"x": 4})]}
    assert duckdb.sql(f"SELECT sum(id) FROM '{output}' WHERE brand = 'b2'").fetchall() == [(15050,)]

    flipped = bytearray(source.read_bytes())
    # In the body of the first page.
    flipped[43] ^= 1
    write_tree(tmp_path / "damaged", {"a.parquet": flipped})
    assert "corrupt" in refusal("--to=zstd", tmp_path / "damaged", tmp_path / "none")
    assert files_in(tmp_path / "none") == []


def test_other_containers_are_copied_or_refused(tmp_path):
    old, new, table = tmp_path / "old", tmp_path / "new", pa.table({"id": [1]})
    write_tree(old, {"seq": b"SEQ\x06\x01a\x01b\x00\x00\x00\x00\x00\x00"})
    pq.write_table(table, old / "000000_0")
    pyarrow.orc.write_table(table, old / "a.orc")
    said = refusal("--to=parquet", old, new)
    assert "seq" in said and "Spark and the lzofs jar" in said
    assert files_in(new) == ["000000_0.parquet", "a.orc"]
    assert (new / "a.orc").read_bytes() == (old / "a.orc").read_bytes()


@pytest.mark.parametrize(
    ("name", "source", "kind"),
    [
        ("t/_delta_log/0.json", "", "Delta Lake"),
        ("t/_delta_log/0.json", "t/dt=1", "Delta Lake"),
        ("t/.hoodie/hoodie.properties", "t/dt=*", "Hudi"),
        ("t/metadata/v1.metadata.json", "t", "Iceberg"),
        ("t/metadata/v1.metadata.json", "t/data", "Iceberg"),
        ("t/delete_delta_0000002_0000002_0000/bucket_00000", "t", "row-level"),
    ],
)
def test_a_table_with_a_log_of_its_files_is_refused(name, source, kind, tmp_path):
    write_tree(tmp_path / "old", dict.fromkeys([name, "t/dt=1/a", "t/data/a"], b"a\n"))
    assert kind in refusal("--to=zstd", tmp_path / "old" / source, tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_nothing_is_written_inside_the_source(tmp_path):
    old = write_tree(tmp_path / "old", {"metadata/a.json": b"a\n", "b.lzo": lzop(b"b\n")})
    (tmp_path / "link").symlink_to("old")
    for places in [[old / "new"], [old], [tmp_path / "link/new"], [tmp_path]]:
        assert "inside" in refusal("--to=zstd", old, *places)
    assert "inside" in refusal("--to=zstd", f"--record={old}/r", old, tmp_path / "new")
    assert "need --to parquet" in refusal("--to=zstd", "--format=csv", old, "new", status=2)
    assert files_in(old) == ["b.lzo", "metadata/a.json"]
    totals = json.loads(run("lzofs", "convert", "--json", "--to=zstd", "*.lzo", "new", cwd=old))
    assert totals["files"] == 1


def test_an_output_is_as_private_as_its_source_whatever_its_name(tmp_path):
    name = os.fsdecode(b"dt=\xff/caf\xe9")
    old = write_tree(tmp_path / "old", {f"{name}.lzo": lzop(b"a\n")})
    (old / f"{name}.lzo").chmod(0o640)
    (old / name).parent.chmod(0o750)
    assert [lzofs.convert(old, tmp_path / "new", "zstd")["converted"] for _ in "12"] == [1, 0]
    planned = lzofs.convert(old, tmp_path / "other", "zstd", dry_run=True)["planned"]
    assert bytes.fromhex(planned[0]["path_hex"]) == os.fsencode(old / f"{name}.lzo")
    output = tmp_path / f"new/{name}.zst"
    assert [path.stat().st_mode & 0o777 for path in (output, output.parent)] == [0o640, 0o750]

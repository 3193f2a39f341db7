"""The record of `convert`: later runs, interruptions and `--check`."""

import gzip
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from mock_bucket import mock_bucket
from support import lzop, run, started, wait_until, write_tree
from test_convert import files_in, refusal

import lzofs

RECORDS = Path(__file__).parents[2] / "tests/fixtures/convert-v1"


def rows(number):
    """Too long for a listing to open it."""
    return lzop(b"id,note\n" + b"%d,%b\n" % (number, os.urandom(400).hex().encode()))


@pytest.fixture
def old(tmp_path):
    return write_tree(tmp_path / "old", {f"dt={day}/a.lzo": rows(day) for day in (1, 2)})


@pytest.fixture
def new(old, tmp_path):
    assert lzofs.convert(old, tmp_path / "new")["converted"] == 2
    return tmp_path / "new"


def causes(*places, **options):
    with pytest.raises(lzofs.ConvertError) as raised:
        lzofs.convert(*places, **options)
    return {failure["path"]: failure["cause"] for failure in raised.value.totals["failures"]}


def test_a_later_run_converts_what_is_new_changed_or_lost(old, new):
    assert lzofs.convert(old, new, check=True)["rows"] == 2
    write_tree(old, {"dt=1/a.lzo": rows(7), "dt=3/a.lzo": lzop(b"ID,more\n8,x\n")})
    (new / "dt=2/a.parquet").unlink()
    assert sorted(causes(old, new, check=True).values()) == [
        "it has changed since it was converted",
        *["it has no output"] * 2,
    ]
    assert [lzofs.convert(old, new)["converted"] for _ in "12"] == [3, 0]
    assert pq.read_table(new, columns=["id"])["id"].to_pylist() == [7, 2, 8]
    assert pq.read_schema(new / "dt=3/a.parquet").names == ["id", "note", "more"]
    assert lzofs.convert(old, new, check=True)["files"] == 3


def test_the_records_types_and_options_stay(old, new, tmp_path):
    write_tree(old, {"dt=3/a.lzo": lzop(b"id,note\n3,5\n"), "dt=4/a.lzo": lzop(b"id\nx\n")})
    ((failed, cause),) = causes(old, new).items()
    assert "An earlier run fixed" in cause
    assert failed.endswith("dt=4/a.lzo") and not (new / "_SUCCESS").exists()
    assert pq.read_table(new / "dt=3/a.parquet")["note"].to_pylist() == ["5"]
    assert "earlier runs" in refusal("--to=gzip", old, new)
    assert "null_value" in refusal("--to=parquet", "--null-value=x", old, new)
    assert "another source" in refusal("--to=parquet", shutil.copytree(old, tmp_path / "o"), new)


def test_a_ddl_may_add_columns_at_its_end(tmp_path):
    old, new = write_tree(tmp_path / "old", {"0": b"1\n"}), tmp_path / "new"
    lzofs.convert(old, new, ddl="CREATE TABLE t (id int)")
    write_tree(old, {"1": b"2\x01x\n"})
    for columns in ["id bigint, a string", "a string, id int"]:
        with pytest.raises(OSError, match="record of earlier runs"):
            lzofs.convert(old, new, ddl=f"CREATE TABLE t ({columns})")
    assert lzofs.convert(old, new, ddl="create table u (id int, a string)")["converted"] == 1


def test_a_damaged_file_gets_no_output_and_stops_no_other(old, csv, tmp_path):
    write_tree(old, {"dt=0/cut.lzo": lzop(csv.replace(b"id,brand", b"id,note", 1))[:-9000]})
    for to in ["parquet", "zstd"]:
        said = refusal(f"--to={to}", old, tmp_path / to).splitlines()
        assert len(said) == 1 and "cut.lzo': truncated" in said[0]
        assert [name[:6] for name in files_in(tmp_path / to)] == ["dt=1/a", "dt=2/a"]
        assert "cut.lzo': it has no output" in refusal("--check", old, tmp_path / to)
    (old / "dt=0/cut.lzo").unlink()
    assert lzofs.convert(old, tmp_path / "zstd", "zstd")["converted"] == 0
    assert (tmp_path / "zstd/_SUCCESS").read_bytes() == b""


def test_a_file_that_lzofs_did_not_write_is_never_replaced(old, new):
    output = new / "dt=1/a.parquet"
    flipped = output.read_bytes()[:-1] + b"2"
    write_tree(new, {"dt=1/a.parquet": flipped, "dt=3/a.parquet": b"another's"})
    assert "not the recorded ones" in causes(old, new, check=True)[str(output)]
    write_tree(old, {"dt=1/a.lzo": rows(5), "dt=3/a.lzo": rows(6)})
    for _ in "12":
        assert [*causes(old, new)] == [str(output), f"{new}/dt=3/a.parquet"]
    assert (output.read_bytes(), (new / "dt=3/a.parquet").read_bytes()) == (flipped, b"another's")


def test_an_output_stays_when_its_source_is_gone(old, new, caplog):
    shutil.rmtree(old / "dt=1")
    assert lzofs.convert(old, new)["files"] == 1
    assert "sources are gone: 1" in caplog.text
    assert files_in(new) == ["_SUCCESS", "dt=1/a.parquet", "dt=2/a.parquet"]


@pytest.mark.parametrize("is_cleaned", [False, True])
def test_an_output_whose_rows_a_compaction_repeats_is_a_failure(is_cleaned, old, new):
    write_tree(old, {"dt=1/base_0000003/a.lzo": rows(1)})
    if is_cleaned:
        (old / "dt=1/a.lzo").unlink()
    for check in [False, True]:
        assert "count twice" in causes(old, new, check=check)[f"{new}/dt=1/a.parquet"]
    assert not (new / "_SUCCESS").exists()
    (new / "dt=1/a.parquet").unlink()
    assert lzofs.convert(old, new)["files"] == 2
    assert pq.read_table(new)["id"].to_pylist() == [1, 2]


def test_a_partition_is_not_converted_into_two_folders(old, tmp_path):
    new = tmp_path / "new"
    assert "another value" in refusal("--to=zstd", old / "dt=1", new / "dt=2")
    lzofs.convert(old / "dt=1", new, "zstd")
    for mode in ["--to=zstd", "--check"]:
        assert "count twice" in refusal(mode, old, new)
    assert files_in(new) == ["_SUCCESS", "a.zst"]


def test_a_source_gets_no_second_output_under_another_codec_or_a_lost_record(old, new, tmp_path):
    (old / "dt=1/a.gz").write_bytes(gzip.compress(run("lzop", "-dc", old / "dt=1/a.lzo")))
    (old / "dt=1/a.lzo").unlink()
    for _ in "12":
        assert "a.parquet may hold the same rows" in causes(old, new)[f"{old}/dt=1/a.gz"]
    assert causes(old, new, check=True) == {f"{old}/dt=1/a.gz": "it has no output"}
    shutil.rmtree(tmp_path / "new.lzofs")
    assert len(causes(old, new, "gzip")) == 2
    assert files_in(new) == ["dt=1/a.parquet", "dt=2/a.parquet"]


def test_a_later_write_may_reuse_the_name_of_a_source_that_was_deleted(tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    for write in (1, 2):
        write_tree(old, {f"delta_000000{write}_000000{write}_0000/0.lzo": rows(write)})
        assert lzofs.convert(old, new)["converted"] == 1
        shutil.rmtree(old)
    assert sorted(pq.read_table(new)["id"].to_pylist()) == [1, 2]


def test_a_glob_is_not_the_whole_table(old, tmp_path):
    lzofs.convert(old / "*1/*.lzo", tmp_path / "new")
    assert files_in(tmp_path / "new") == ["dt=1/a.parquet"]


def test_runs_on_different_folders_share_a_destination(old, tmp_path):
    new = tmp_path / "new"
    for day in (1, 2):
        assert lzofs.convert(old, new, include=f"dt={day}")["files"] == 1
    assert files_in(new) == ["dt=1/a.parquet", "dt=2/a.parquet"]
    assert lzofs.convert(old, new)["converted"] == 0 and (new / "_SUCCESS").exists()


def test_a_second_run_fetches_no_data_file():
    objects = {f"old/dt={day}/{name}": rows(day) for day in (1, 2) for name in ("a.lzo", "0_0")}
    with mock_bucket(objects) as bucket:
        places, storage = ("s3://mock/old", "s3a://mock/new/"), {"endpoint_url": bucket.endpoint}
        assert lzofs.convert(*places, **storage)["converted"] == 4
        bucket.reads.clear()
        assert lzofs.convert(*places, **storage)["converted"] == 0
        assert all(key.startswith("new.lzofs/") for key in bucket.reads)
        with pytest.raises(ValueError, match="record"):
            lzofs.convert(places[0], "s3://other", **storage)


def test_a_record_of_version_1_still_vouches_for_its_outputs(tmp_path):
    shutil.copytree(RECORDS, tmp_path, dirs_exist_ok=True)
    objects = {name: (tmp_path / name).read_bytes() for name in files_in(tmp_path)}
    with mock_bucket(objects) as bucket:
        for check in [True, False]:
            places = "s3://mock/old", "s3://mock/new"
            totals = lzofs.convert(*places, check=check, endpoint_url=bucket.endpoint)
            assert (totals["files"], totals["converted"], totals["rows"]) == (2, 0, 3)
    record = next((tmp_path / "new.lzofs").iterdir())
    record.write_text(json.dumps({"version": 2}))
    assert "a later lzofs" in refusal("--check", tmp_path / "old", tmp_path / "new")


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_next_run_goes_on_from_one_that_was_ended(ending, tmp_path):
    objects, new = {f"old/dt={n // 20}/{n}.lzo": rows(n) for n in range(60)}, tmp_path / "new"
    with mock_bucket(objects) as bucket:
        command = ["convert", "--json", "--to=zstd", f"--endpoint-url={bucket.endpoint}"]
        command, bucket.latency = ["lzofs", *command, "s3://mock/old", new], 0.1
        with started("env", "--default-signal=INT", *command, "--connections=2") as process:
            wait_until(lambda: len([*new.glob("dt=1/*.zst")]) > 2, process)
            process.send_signal(ending)
            assert process.wait(60) == -ending
        left, bucket.latency = len([*new.glob("*/*.zst")]), 0
        assert left < 60 and not (new / "_SUCCESS").exists()
        write_tree(new, {"dt=1/.lzofs-0123456789abcdef.tmp": b"half"})
        converted = json.loads(run(*command))["converted"]
        assert converted == 60 - left if ending == signal.SIGINT else 60 - left <= converted <= 40
        assert len(files_in(new)) == 60 + 1
        run(*command, "--check")


def test_a_full_disk_leaves_only_whole_outputs(old, tmp_path):
    write_tree(old, {"dt=3/big.lzo": lzop(os.urandom(300_000))})
    command = ["lzofs", "convert", "--to=zstd", "--threads=1", old, tmp_path / "new"]
    limited = ["env", "--ignore-signal=XFSZ", "prlimit", "--fsize=100000", *command]
    done = subprocess.run(limited, capture_output=True, timeout=120)
    assert done.returncode == 1 and b"big.zst': cannot write it" in done.stderr
    assert {*files_in(tmp_path / "new")} <= {"dt=1/a.zst", "dt=2/a.zst"}
    run(*command)
    run(*command, "--check")

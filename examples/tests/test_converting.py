"""`lzofs convert` on what Hive and Spark wrote, and from Spark's executors."""

import json
import os
import subprocess
from pathlib import Path

import pyarrow.parquet
from cluster import SPARK_HOME
from s3 import upload
from support import lzop, mounted, run, started, wait_until, write_tree

HERE = Path(__file__).parent


def test_spark_reads_the_same_rows_from_a_converted_warehouse(cluster, tmp_path):
    submit = [SPARK_HOME / "bin/spark-submit", "--master=local[2]"]
    submit += ["--jars", os.environ["LZOFS_JAR"], HERE / "warehouse_job.py", tmp_path]
    # The job's own standard input does not get through spark-submit.
    os.mkfifo(tmp_path / "converted")
    options = {"env": cluster.environment, "cwd": tmp_path, "stdout": subprocess.PIPE}
    with started("timeout", "600", *submit, **options) as job:
        assert b"written\n" in iter(job.stdout.readline, b"")
        convert_on_s3(tmp_path)
        (tmp_path / "converted").write_text("done")
        results = json.loads(job.stdout.read().splitlines()[-1])
    assert results["orders"] == [8000, 8000, []]
    assert results["events"] == results["old events"] and results["events"][0] == 400_000
    assert results["found"] == [22, 2]
    assert len(run("lzofs", "cat", "--table", tmp_path / "text").splitlines()) == 100
    assert len(pyarrow.parquet.read_table(tmp_path / "from-rc")) == 100
    containers = run("lzofs", "ls", "--lzo", tmp_path / "sequences", tmp_path / "rc").splitlines()
    assert [line.split()[1] for line in containers] == [b"sequencefile", b"rcfile"]


def convert_on_s3(top):
    old = upload(top / "old")
    new, damaged = f"{old}-new", "orders/dt=0/place=a b/cut.lzo"
    upload(write_tree(top / "damaged", {damaged: lzop(b"1,x\n" * 200_000)[:-99]}), old)
    kinds = json.loads(run("lzofs", "ls", "--summary", "--json", old))["tables"]
    kinds = {(kind["format"], kind["codec"]) for kind in kinds}
    assert kinds == {("parquet", "lzo"), ("text", "lzo"), ("text", "gzip"), ("text", "bzip2")}

    orders = ["lzofs", "convert", "--json", f"{old}/orders", f"{new}/orders"]
    to_parquet = [*orders, "--to=parquet", f"--ddl={top}/orders.sql"]
    with started(*to_parquet, "--connections=1", stdout=subprocess.DEVNULL) as killed:
        listing = ["lzofs", "ls", f"{new}/orders/dt=1"]
        wait_until(lambda: subprocess.run(listing, capture_output=True).stdout, killed)
        killed.kill()
    totals = json.loads(run(*to_parquet, status=1))
    assert [failure["path"] for failure in totals["failures"]] == [f"{old}/{damaged}"]
    assert 0 < totals["converted"] < totals["files"] and totals["rows"] == 8000
    run(*orders, "--check", status=1)
    run(*orders, "--check", "--exclude=cut.lzo")

    for mode in ["--to=parquet", "--check"]:
        run("lzofs", "convert", mode, f"{old}/events", f"{new}/events")
    assert run("lzofs", "ls", "--lzo", f"{new}/orders", f"{new}/events") == b""
    with mounted(new, top / "mount"):
        run("cp", "--recursive", "--no-preserve=mode", top / "mount", top / "new")


def test_executors_share_a_table_and_leave_the_last_run_nothing(cluster, source, tmp_path):
    folders = ["y=1/dt=1", "y=1/dt=[2]", "y=2/dt=1", "y=2/dt=a{b"]
    write_tree(source, {f"{name}/0.lzo": lzop(b"%d\n" % at) for at, name in enumerate(folders)})
    ddl, new = tmp_path / "t.sql", tmp_path / "new"
    ddl.write_text("CREATE TABLE t (id int) PARTITIONED BY (y int, dt string)")
    said = cluster.submit(HERE.parent / "convert_spark.py", "--ddl", ddl, source, new)
    assert said.splitlines()[-1] == b"4 files and 4 rows; 4 converted on executors, 0 here"
    assert pyarrow.parquet.read_table(new)["id"].to_pylist() == [0, 1, 2, 3]
    assert (new / "_SUCCESS").exists()

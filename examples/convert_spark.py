"""Spreads `lzofs convert --to parquet` over Spark's executors, a partition's folder to each task.

The source and the destination are URLs, or paths that are the same on every node. lzofs must be
installed on each. It ends with one plain run, which converts what is left and writes _SUCCESS.

spark-submit convert_spark.py --ddl orders.sql s3://old/orders s3://new/orders
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

# Keeps each command line within the kernel's limit.
FOLDERS_PER_TASK = 256


def report_of(*command: str) -> Any:
    """If lzofs itself fails on an executor, so does the task, and Spark retries it."""
    done = subprocess.run(command, capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(f"lzofs ended with status {done.returncode}: {done.stderr!r}")
    return json.loads(done.stdout)


def convert(lzofs: str, ddl: str, places: list[str], folders: Iterable[str]) -> Any:
    """With no folders, all of the table."""
    escaped = (re.sub(r"[][*?{}\\]", r"\\\g<0>", folder) for folder in folders)
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".sql") as file:
        file.write(ddl)
        file.flush()
        flags = [f"--ddl={file.name}", *(f"--include={glob}" for glob in escaped)]
        return report_of(lzofs, "convert", "--json", "--to=parquet", *flags, "--", *places)


def convert_share(lzofs: str, ddl: str, places: list[str], share: Iterable[str]) -> Iterator[int]:
    if folders := list(share):
        yield convert(lzofs, ddl, places, folders)["converted"]


def partition_folders(lzofs: str, source: str) -> list[str]:
    """Below the source, as `y=2016/dt=3`."""
    files = report_of(lzofs, "ls", "--json", "--", source)
    paths = (file["path"].removeprefix(source.rstrip("/") + "/") for file in files)
    return sorted({run[0][:-1] for path in paths if (run := re.match(r"([^/]+=[^/]+/)+", path))})


def main() -> int:
    parser = argparse.ArgumentParser(description="Convert a table to Parquet with Spark.")
    parser.add_argument("source")
    parser.add_argument("destination")
    parser.add_argument("--ddl", type=Path, required=True, help="gives all tasks the same schema")
    parser.add_argument("--lzofs", default="lzofs", help="where lzofs is on every node")
    args = parser.parse_args()

    # Executors have another working directory.
    given = args.source, args.destination
    places = [place if "://" in place else os.path.realpath(place) for place in given]
    job = args.lzofs, args.ddl.read_text(encoding="utf-8"), places
    folders = partition_folders(args.lzofs, places[0])
    with SparkSession.builder.appName("lzofs convert").getOrCreate() as spark:
        context = spark.sparkContext
        tasks = max(4 * context.defaultParallelism, len(folders) // FOLDERS_PER_TASK + 1)
        shares = context.parallelize(folders, tasks).mapPartitions(partial(convert_share, *job))
        on_executors = sum(shares.collect())

    totals = convert(*job, [])
    for failure in totals["failures"]:
        print(f"failed: {failure['path']!r}: {failure['cause']}")
    print(f"{totals['files']} files and {totals['rows']} rows;", end=" ")
    print(f"{on_executors} converted on executors, {totals['converted']} here")
    return 1 if totals["failures"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""Replaces DistributedLzoIndexer: spreads `lzofs index` over Spark's executors.

The tree is a URL, or a path that is the same on every node. lzofs must be installed on each.
Exits with 1 if any file failed.

spark-submit --master spark://HOST:7077 index_spark.py s3://logs/2024
"""

import argparse
import json
import os
import subprocess
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

from pyspark.sql import SparkSession

# Keeps each command line within the kernel's limit, even with the longest paths.
FILES_PER_TASK = 256


class Outcome(NamedTuple):
    # Bytes, since a name need not be UTF-8 and the nodes' locales may differ.
    path: bytes
    status: str
    cause: str


def run_index(lzofs: str, paths: Iterable[bytes], *flags: str) -> Iterator[Outcome]:
    """If lzofs itself fails on an executor, so does the task, and Spark retries it."""
    paths = list(paths)
    if not paths:
        return
    done = subprocess.run([lzofs, "index", "--json", *flags, "--", *paths], capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(f"lzofs ended with status {done.returncode}: {done.stderr!r}")
    for row in json.loads(done.stdout):
        path = bytes.fromhex(row["path_hex"]) if "path_hex" in row else row["path"].encode()
        yield Outcome(path, row["status"], row.get("cause", ""))


def main() -> int:
    parser = argparse.ArgumentParser(description="Write Hadoop's .lzo.index files with Spark.")
    parser.add_argument("tree", type=os.fsencode, help="a folder on shared storage, or its URL")
    parser.add_argument("--lzofs", default="lzofs", help="where lzofs is on every node")
    args = parser.parse_args()

    # Executors have another working directory.
    tree = args.tree if b"://" in args.tree else os.path.realpath(args.tree)
    found = list(run_index(args.lzofs, [tree], "--list"))
    files = [outcome.path for outcome in found if outcome.status == "listed"]
    outcomes = [outcome for outcome in found if outcome.status != "listed"]
    with SparkSession.builder.appName("lzofs index").getOrCreate() as spark:
        context = spark.sparkContext
        tasks = max(4 * context.defaultParallelism, len(files) // FILES_PER_TASK + 1)
        batches = context.parallelize(files, tasks)
        outcomes += batches.mapPartitions(partial(run_index, args.lzofs)).collect()

    for path, status, cause in sorted(outcomes):
        if status == "failed":
            print(f"failed: {os.fsdecode(path)!r}: {cause}")
    totals = Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{totals[s]} {s}" for s in ("written", "replaced", "current", "failed")))
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())

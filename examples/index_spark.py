"""Replaces DistributedLzoIndexer: spreads `lzofs index` over Spark's executors.

The tree must be writable at the same path on every node, and lzofs installed there.
Exits with 1 if any file failed.

spark-submit --master spark://HOST:7077 index_spark.py /shared/data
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


def find_files(tree: bytes) -> tuple[list[bytes], list[Outcome]]:
    """Returns the tree's .lzo files, and a failure for each folder that cannot be listed."""
    errors: list[OSError] = []
    files = [
        os.path.join(folder, name)
        for folder, _, names in os.walk(tree, onerror=errors.append)
        for name in names
        if name.lower().endswith(b".lzo")
    ]
    return files, [Outcome(error.filename, "failed", str(error.strerror)) for error in errors]


def index_files(lzofs: str, partition: Iterable[bytes]) -> Iterator[Outcome]:
    """Runs on an executor. If lzofs itself fails, so does the task, and Spark retries it."""
    files = list(partition)
    if not files:
        return
    done = subprocess.run([lzofs, "index", "--json", "--", *files], capture_output=True)
    if done.returncode not in (0, 1) or not done.stdout:
        raise RuntimeError(f"lzofs ended with status {done.returncode}: {done.stderr!r}")
    for row in json.loads(done.stdout):
        path = bytes.fromhex(row["path_hex"]) if "path_hex" in row else row["path"].encode()
        yield Outcome(path, row["status"], row.get("cause", ""))


def main() -> int:
    parser = argparse.ArgumentParser(description="Write Hadoop's .lzo.index files with Spark.")
    parser.add_argument("tree", type=os.fsencode, help="a folder on shared storage")
    parser.add_argument("--lzofs", default="lzofs", help="where lzofs is on the executors")
    args = parser.parse_args()

    # Executors have another working directory.
    files, outcomes = find_files(os.path.realpath(args.tree))
    with SparkSession.builder.appName("lzofs index").getOrCreate() as spark:
        context = spark.sparkContext
        tasks = max(4 * context.defaultParallelism, len(files) // FILES_PER_TASK + 1)
        batches = context.parallelize(files, tasks)
        outcomes += batches.mapPartitions(partial(index_files, args.lzofs)).collect()

    for path, status, cause in sorted(outcomes):
        if status == "failed":
            print(f"failed: {os.fsdecode(path)!r}: {cause}")
    totals = Counter(outcome.status for outcome in outcomes)
    print(", ".join(f"{totals[s]} {s}" for s in ("written", "replaced", "current", "failed")))
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())

"""Times the count per brand over the plain view against Spark's bundled LzopCodec."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from cluster import WORKERS, spark_cluster
from pyspark.sql import SparkSession
from support import counts_by_lzop, write_phones

from count_spark import SCHEMA, count_brands

CODEC = {
    "io.compression.codecs": "io.airlift.compress.lzo.LzopCodec",
    # Hadoop's default is too small for lzop's blocks.
    "io.compression.codec.lzo.buffersize": "262144",
}
WARM_UP_ROUNDS = 2
ROUNDS = 7


def time_count(spark, path, expected, options):
    """Returns the seconds from naming the file to having the counts, and its partitions."""
    start = time.perf_counter()
    phones = spark.read.options(**options).csv(f"file://{path}", schema=SCHEMA)
    counts = count_brands(spark, phones)
    seconds = time.perf_counter() - start
    if counts != expected:
        sys.exit(f"{path} gave {counts}, but lzop gives {expected}")
    return seconds, phones.rdd.getNumPartitions()


def compare(spark, cluster, lzo, mountpoint):
    """Returns the rounds of the codec and of lzofs, which take turns."""
    expected = counts_by_lzop(lzo)
    codec, lzofs = [], []
    for _ in range(WARM_UP_ROUNDS + ROUNDS):
        codec.append(time_count(spark, lzo, expected, CODEC))
        # New mounts have no block table, no decoded block and no page in the kernel's cache.
        with cluster.mounted(lzo.parent, mountpoint):
            lzofs.append(time_count(spark, mountpoint / lzo.stem, expected, {}))
        print(f"LzopCodec {codec[-1][0]:.2f} s, lzofs {lzofs[-1][0]:.2f} s", file=sys.stderr)
    return codec[WARM_UP_ROUNDS:], lzofs[WARM_UP_ROUNDS:]


def main():
    parser = argparse.ArgumentParser(prog="bench-spark LZOFS", description=__doc__)
    parser.add_argument("rows", type=int, nargs="?", default=10_000_000)
    rows = parser.parse_args().rows

    with tempfile.TemporaryDirectory(prefix="lzofs-bench-spark.") as temporary:
        folder = Path(temporary)
        lzo = folder / "data/phones.csv.lzo"
        lzo.parent.mkdir()
        write_phones(lzo, rows)
        with spark_cluster(folder) as cluster:
            os.environ.update(cluster.environment)
            # The default of 128 MiB makes three partitions, and the third leaves a worker idle.
            builder = SparkSession.builder.config("spark.sql.files.minPartitionNum", 2 * WORKERS)
            with builder.config("spark.ui.showConsoleProgress", False).getOrCreate() as spark:
                rounds = compare(spark, cluster, lzo, folder / "mnt")

    codec, lzofs = (statistics.median(seconds for seconds, _ in side) for side in rounds)
    codec_partitions, lzofs_partitions = (side[-1][1] for side in rounds)
    print("| Work | LzopCodec | lzofs | Ratio | Target |\n|---|---|---|---|---|")
    print(
        f"| Spark SQL count per brand, {rows:,} rows "
        f"| {codec:.2f} s, {codec_partitions} partition "
        f"| {lzofs:.2f} s, {lzofs_partitions} partitions | {codec / lzofs:.2f}x | 1.3x |"
    )


if __name__ == "__main__":
    main()

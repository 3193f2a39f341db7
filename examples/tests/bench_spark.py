"""The rows of `make bench ONLY=spark`. Usage: bench_spark.py CSV.lzo

Times the count per brand over a mount and through the data source, against Spark's bundled codec.
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

from cluster import WORKERS, spark_cluster
from support import counts_by_lzop

from count_spark import SCHEMA, count_brands
from lzofs.spark import LzoDataSource

CODEC = {
    "io.compression.codecs": "io.airlift.compress.lzo.LzopCodec",
    # Hadoop's default is too small for lzop's blocks.
    "io.compression.codec.lzo.buffersize": "262144",
}
WARM_UP_ROUNDS = 1
ROUNDS = 3


def time_count(spark, reader, path, expected):
    """Returns the seconds from naming the file to having the counts."""
    start = time.perf_counter()
    counts = count_brands(spark, reader.schema(SCHEMA).load(f"file://{path}"))
    seconds = time.perf_counter() - start
    if counts != expected:
        sys.exit(f"{path} gave {counts}, but lzop gives {expected}")
    return seconds


def compare(spark, cluster, lzo, mountpoint):
    """Returns the median seconds of the codec, the mount and the data source, which take turns."""
    expected, rounds = counts_by_lzop(lzo), []
    for _ in range(WARM_UP_ROUNDS + ROUNDS):
        codec = time_count(spark, spark.read.format("csv").options(**CODEC), lzo, expected)
        # New mounts have no block map, no decoded block and no page in the kernel's cache.
        with cluster.mounted(lzo, mountpoint):
            mount = time_count(spark, spark.read.format("csv"), mountpoint / lzo.stem, expected)
        source = spark.read.format("lzo").options(parts=WORKERS, indexDir="none")
        rounds.append((codec, mount, time_count(spark, source, lzo, expected)))
    return map(statistics.median, zip(*rounds[WARM_UP_ROUNDS:], strict=True))


def main():
    lzo = Path(sys.argv[1]).resolve()
    with (
        tempfile.TemporaryDirectory(prefix="lzofs-bench-spark.") as folder,
        spark_cluster(Path(folder)) as cluster,
        cluster.session() as spark,
    ):
        spark.dataSource.register(LzoDataSource)
        # The default of 128 MiB makes three partitions, and the third leaves a worker idle.
        spark.conf.set("spark.sql.files.minPartitionNum", 2 * WORKERS)
        codec, mount, source = compare(spark, cluster, lzo, Path(folder) / "mnt")
    print_rows(codec, [("Over a mount", mount, 1.3), ("Through the data source", source, 1)])


def print_rows(codec, rows):
    print("| Count per brand | Ours | LzopCodec | Ratio | Target | Result |")
    print("|---|---|---|---|---|---|")
    for work, ours, target in rows:
        ratio = codec / ours
        result = "met" if ratio >= target else "missed"
        print(f"| {work} | {ours:.2f} s | {codec:.2f} s | {ratio:.2f}x | {target}x | {result} |")


if __name__ == "__main__":
    main()

"""Spark's rows of `make bench ONLY=jar`. Usage: bench_jar.py CSV.lzo JAR

Times the count per brand with the jar and through the data source, against Spark's bundled codec.
"""

import statistics
import sys
import tempfile
from pathlib import Path

from bench_spark import CODEC, ROUNDS, WARM_UP_ROUNDS, print_rows, time_count
from cluster import WORKERS, spark_cluster
from jar_job import CODECS, SPLIT
from support import counts_by_lzop

from lzofs.spark import LzoDataSource


def compare(spark, lzo):
    """Returns the median seconds of the codec, the jar and the data source, which take turns."""
    expected, rounds = counts_by_lzop(lzo), []
    for _ in range(WARM_UP_ROUNDS + ROUNDS):
        readers = [
            spark.read.format("csv").options(**CODEC),
            spark.read.format("csv").option(CODECS, SPLIT),
            spark.read.format("lzo").options(parts=WORKERS, indexDir="none"),
        ]
        rounds.append([time_count(spark, reader, lzo, expected) for reader in readers])
    return map(statistics.median, zip(*rounds[WARM_UP_ROUNDS:], strict=True))


def main():
    lzo, jar = (Path(path).resolve() for path in sys.argv[1:])
    with (
        tempfile.TemporaryDirectory(prefix="lzofs-bench-jar.") as folder,
        spark_cluster(Path(folder)) as cluster,
    ):
        cluster.environment["PYSPARK_SUBMIT_ARGS"] = f"--jars {jar.as_uri()} pyspark-shell"
        with cluster.session() as spark:
            spark.dataSource.register(LzoDataSource)
            codec, ours, source = compare(spark, lzo)
    print_rows(codec, [("With the jar", ours, 1.6), ("Through the data source", source, 1)])


if __name__ == "__main__":
    main()

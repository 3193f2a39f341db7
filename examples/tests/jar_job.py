"""Reads a folder of test_jar.py in each of Spark's ways, and prints the results as JSON."""

import json
import sys

from pyspark.sql import SparkSession

from count_spark import SCHEMA, count_brands

CODECS = "io.compression.codecs"
SPLIT = "lzofs.hadoop.SplitLzopCodec,lzofs.hadoop.SplitLzoCodec"


def main():
    folder = f"file://{sys.argv[1]}"
    with SparkSession.builder.getOrCreate() as spark:
        spark.conf.set("spark.sql.files.maxPartitionBytes", 1 << 20)
        # With no setting, and then with the codecs as an option of one read.
        whole = spark.read.text(f"{folder}/separated", lineSep="<|>")
        whole_results = [whole.count(), whole.rdd.getNumPartitions()]
        phones = spark.read.option(CODECS, SPLIT).csv(f"{folder}/csv", schema=SCHEMA)
        csv_counts = count_brands(spark, phones)
        csv_partitions = phones.rdd.getNumPartitions()

        # What --conf spark.hadoop.io.compression.codecs sets.
        spark.sparkContext._jsc.hadoopConfiguration().set(CODECS, SPLIT)
        text = spark.read.text(f"{folder}/csv")
        lines = spark.sparkContext.textFile(f"{folder}/csv", 8)
        objects = spark.read.json(f"{folder}/json", schema=SCHEMA)
        phones.write.parquet(f"{folder}/parquet", compression="lzo")
        codec = "com.hadoop.compression.lzo.LzopCodec"
        phones.write.csv(f"{folder}/written", compression=codec)
        results = {
            "whole": whole_results,
            "csv": csv_counts,
            "json": count_brands(spark, objects),
            "parquet": count_brands(spark, spark.read.parquet(f"{folder}/parquet")),
            "lines": [text.count(), text.distinct().count(), lines.count()],
            "partitions": [csv_partitions]
            + [rdd.getNumPartitions() for rdd in (text.rdd, objects.rdd, lines)],
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

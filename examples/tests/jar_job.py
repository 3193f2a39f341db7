"""Reads a folder of test_jar.py in each of Spark's ways, and prints the results as JSON."""

import json
import sys

from pyspark.sql import SparkSession

from count_spark import SCHEMA, count_brands


def main():
    folder = f"file://{sys.argv[1]}"
    with SparkSession.builder.getOrCreate() as spark:
        spark.conf.set("spark.sql.files.maxPartitionBytes", 1 << 20)
        phones = spark.read.csv(f"{folder}/csv", schema=SCHEMA)
        text = spark.read.text(f"{folder}/csv")
        lines = spark.sparkContext.textFile(f"{folder}/csv", 8)
        objects = spark.read.json(f"{folder}/json", schema=SCHEMA)
        phones.write.parquet(f"{folder}/parquet", compression="lzo")
        codec = "com.hadoop.compression.lzo.LzopCodec"
        phones.write.csv(f"{folder}/written", compression=codec)
        results = {
            "csv": count_brands(spark, phones),
            "json": count_brands(spark, objects),
            "parquet": count_brands(spark, spark.read.parquet(f"{folder}/parquet")),
            "lines": [text.count(), text.distinct().count(), lines.count()],
            "partitions": [
                rdd.getNumPartitions() for rdd in (phones.rdd, text.rdd, objects.rdd, lines)
            ],
        }
    print(json.dumps(results))


if __name__ == "__main__":
    main()

"""Counts rows per brand with Spark SQL, with no LZO codec. Spark splits the plain view itself.

On the driver and on every worker:  lzofs mount /data /mnt/lzo --views plain
spark-submit --master spark://HOST:7077 count_spark.py file:///mnt/lzo/phones.csv
"""

import argparse

from pyspark.sql import DataFrame, SparkSession

SCHEMA = "id LONG, role STRING, score INT, brand STRING, level INT, day STRING"


def count_brands(spark: SparkSession, phones: DataFrame) -> dict[str, int]:
    counts = spark.sql("SELECT brand, count(*) FROM {phones} GROUP BY brand", phones=phones)
    return {brand: rows for brand, rows in counts.collect()}


def main() -> None:
    parser = argparse.ArgumentParser(description="Count rows per brand with Spark SQL.")
    parser.add_argument("csv", help="the file:// URL of a plain view, or of a folder of them")
    csv = parser.parse_args().csv

    with SparkSession.builder.appName("rows per brand").getOrCreate() as spark:
        counts = count_brands(spark, spark.read.csv(csv, schema=SCHEMA))
    for brand, rows in sorted(counts.items()):
        print(brand, rows)


if __name__ == "__main__":
    main()

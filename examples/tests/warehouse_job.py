"""Writes a warehouse with Hive and Spark, and later compares it with what it was converted to.

After writing it prints a line, and waits on the named pipe `converted`.
"""

import json
import sys
from pathlib import Path

from pyspark.sql import SparkSession
from pyspark.sql.functions import expr

CODECS = [
    "com.hadoop.compression.lzo.LzopCodec",
    "com.hadoop.compression.lzo.LzoCodec",
    "org.apache.hadoop.io.compress.GzipCodec",
    "org.apache.hadoop.io.compress.BZip2Codec",
]
PLACES = "element_at(array('a b', 'x/y:z%', '10:30 #1', null), int(id % 4) + 1)"
ORDER = """int(id), concat('a,b|c\\\\ ', id, 'é'), array(string(id), null, 'x|y'),
    map('k:1', named_struct('x', id / 7, 'ys', array(date'2016-02-16' + int(id)))),
    cast(id / 100 AS decimal(10, 2)), binary(string(id)), id % 2 = 0"""
EVENTS = """SELECT id, concat('b', id % 3) AS brand, array(id, null) AS tags,
    map('k', named_struct('x', id % 5)) AS about FROM range(0, {}, 1, 1)"""


def write_orders(spark, folder):
    spark.sql(f"""
        CREATE EXTERNAL TABLE orders (id int, note string, tags array<string>,
            about map<string, struct<x: double, ys: array<date>>>, total decimal(10, 2),
            raw binary, is_even boolean)
        PARTITIONED BY (dt int, place string)
        ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '\\\\'
            COLLECTION ITEMS TERMINATED BY '|' MAP KEYS TERMINATED BY ':'
        STORED AS TEXTFILE LOCATION 'file://{folder}/orders'""")
    spark.sql("SET hive.exec.dynamic.partition.mode=nonstrict")
    spark.sql("SET hive.exec.compress.output=true")
    for day, codec in enumerate(CODECS):
        if day == 2:
            spark.sql("ALTER TABLE orders ADD COLUMNS (later string)")
        spark.sql(f"SET mapreduce.output.fileoutputformat.compress.codec={codec}")
        later = ", 'new'" if day >= 2 else ""
        spark.sql(f"""INSERT INTO orders PARTITION (dt = {day}, place)
            SELECT {ORDER}{later}, {PLACES} FROM range(0, 2000, 1, 2)""")
    (folder.parent / "orders.sql").write_text(
        spark.sql("SHOW CREATE TABLE orders AS SERDE").first()[0]
    )


def write_events(spark, folder, rows, page_rows):
    """Data pages of both versions, with dictionaries, page indexes and a Bloom filter."""
    options = {"compression": "lzo", "parquet.page.row.count.limit": page_rows}
    options |= {
        "parquet.bloom.filter.enabled#id": True,
        "parquet.bloom.filter.expected.ndv#id": rows,
    }
    for version in ["v1", "v2"]:
        writer = spark.sql(EVENTS.format(rows)).write.options(**options)
        writer.option("parquet.writer.version", version).parquet(
            f"file://{folder}/version={version}"
        )


def write_containers(spark, folder):
    pairs = spark.sparkContext.parallelize([(number, f"row {number}") for number in range(100)], 1)
    pairs.saveAsSequenceFile(f"file://{folder}/sequences", CODECS[1])
    spark.sql(f"SET mapreduce.output.fileoutputformat.compress.codec={CODECS[1]}")
    spark.sql(f"CREATE EXTERNAL TABLE rc (id int) STORED AS RCFILE LOCATION 'file://{folder}/rc'")
    spark.sql("INSERT INTO rc SELECT id FROM range(0, 100, 1, 1)")


def rows_of(table):
    return sorted(table.select(sorted(table.columns)).toJSON().collect())


def main():
    top = Path(sys.argv[1])
    builder = SparkSession.builder.enableHiveSupport()
    builder.config("spark.hadoop.javax.jdo.option.ConnectionURL", "jdbc:derby:memory:m;create=true")
    with builder.config(
        "spark.hadoop.hive.exec.scratchdir", str(top / "scratch")
    ).getOrCreate() as spark:
        write_orders(spark, top / "old")
        write_events(spark, top / "old/events", 200_000, 20_000)
        write_containers(spark, top)
        print("written", flush=True)
        (top / "converted").read_text()

        old, new = (spark.read.parquet(f"file://{top}/{side}/events") for side in ("old", "new"))
        # Spark finds these rows by the page indexes and the Bloom filter.
        some = "id BETWEEN 123450 AND 123459 OR id = 7"
        # In a Hive table, Spark takes Hive's name for a null partition for a string.
        place = expr("nullif(place, '__HIVE_DEFAULT_PARTITION__')")
        orders = rows_of(spark.table("orders").withColumn("place", place))
        converted = rows_of(spark.read.parquet(f"file://{top}/new/orders"))
        values = spark.sparkContext.sequenceFile(f"file://{top}/sequences").values()
        values.saveAsTextFile(f"file://{top}/text", CODECS[2])
        spark.table("rc").write.parquet(f"file://{top}/from-rc", compression="zstd")
        results = {
            "orders": [len(orders), len(converted), [*{*orders} ^ {*converted}][:2]],
            "events": [new.count(), new.selectExpr("sum(hash(to_json(struct(*))))").first()[0]],
            "old events": [old.count(), old.selectExpr("sum(hash(to_json(struct(*))))").first()[0]],
            "found": [new.where(some).count(), new.where("id = 199999").count()],
        }
    print(json.dumps(results), flush=True)


if __name__ == "__main__":
    main()

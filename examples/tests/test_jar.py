"""Spark's own readers with lzofs-hadoop.jar."""

import json
import os
from collections import Counter
from pathlib import Path

import pyarrow.parquet
from support import counts_by_lzop, hadoop_index, lzo_deflate, lzop, pipeline, write_tree

ROWS = 300_000


def test_spark_reads_and_writes_lzo_and_splits_it_if_asked_to(cluster, source):
    rows = pipeline('benchmark_csv "$1"', str(ROWS)).splitlines(keepends=True)
    brands = [row.split(b",")[3].decode() for row in rows]
    objects = "".join(f'{{"id": {n}, "brand": "{brand}"}}\n' for n, brand in enumerate(brands))
    lzo = lzop(b"".join(rows[: ROWS // 2]))
    files = {
        "csv/a.csv.lzo": lzo,
        "csv/a.csv.lzo.index": hadoop_index(lzo),
        "csv/b.lzo_deflate": lzo_deflate(b"".join(rows[ROWS // 2 :])),
        "json/a.json.lzo": lzop(objects.encode(), "--no-checksum"),
        "separated/a.lzo": lzop(b"".join(rows).replace(b"\n", b"<|>")),
    }
    write_tree(source, files)

    job = Path(__file__).with_name("jar_job.py")
    results = json.loads(cluster.submit("--jars", os.environ["LZOFS_JAR"], job, source))

    # Hadoop's reader before 3.3.5 takes a line twice if such a separator meets a split.
    assert results["whole"] == [ROWS, 1]
    expected = Counter(brands)
    assert results["csv"] == results["json"] == results["parquet"] == expected
    assert results["lines"] == [ROWS] * 3
    csv, text, objects, lines = results["partitions"]
    assert min(csv, text, lines) > 4 and objects > 1

    written = (Counter(counts_by_lzop(path)) for path in source.glob("written/*.lzo"))
    assert sum(written, Counter()) == expected
    pages = pyarrow.parquet.read_metadata(next(source.glob("parquet/*.parquet")))
    assert pages.row_group(0).column(0).compression == "LZO"

"""What Spark itself writes as CSV and JSON reads back equal."""

import random
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest
from pyspark.sql import SparkSession

import lzofs

FLAT = {
    "id": pa.int64(),
    "text": pa.string(),
    "real": pa.float64(),
    "money": pa.decimal128(20, 4),
    "flag": pa.bool_(),
    "day": pa.date32(),
    "moment": pa.timestamp("us", "UTC"),
}
NESTED = {
    "bytes": pa.binary(),
    "tags": pa.list_(pa.string()),
    "counts": pa.map_(pa.string(), pa.int64()),
    "place": pa.struct({"city": pa.string(), "zip": pa.int32()}),
}


def random_row(rng, number):
    def text():
        return "".join(rng.choices('ab,"\\\n\t é😀N', k=rng.randrange(8))).strip()

    values = [
        text(),
        rng.choice([rng.uniform(-1, 1) * 10 ** rng.randint(-30, 30), float("inf")]),
        Decimal(rng.randint(-(10**19), 10**19)).scaleb(-4),
        rng.random() < 0.5,
        date(1900, 1, 1) + timedelta(days=rng.randrange(90_000)),
        datetime(1980, 1, 1, tzinfo=UTC) + timedelta(milliseconds=rng.randrange(2**40)),
        rng.randbytes(rng.randrange(5)),
        [text(), None][: rng.randrange(3)],
        [(text(), number)],
        {"city": text(), "zip": rng.choice([None, number])},
    ]
    values = [number, *(None if rng.random() < 0.1 else value for value in values)]
    return dict(zip(FLAT | NESTED, values, strict=True))


@pytest.fixture(scope="module")
def written():
    """A table, and Spark's frame of it."""
    rng = random.Random(3)
    table = pa.Table.from_pylist(
        [random_row(rng, at) for at in range(3000)], pa.schema(FLAT | NESTED)
    )
    settings = {"spark.ui.enabled": "false", "spark.sql.session.timeZone": "Europe/Paris"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        spark = SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
    yield table, spark.createDataFrame(table).coalesce(1)
    spark.stop()


@pytest.mark.parametrize(
    ("of_spark", "ours"),
    [({}, {"escape": "quoted-backslash"}), ({"escape": '"', "sep": ";"}, {})],
    ids=["default", "rfc"],
)
def test_csv(written, tmp_path, of_spark, ours):
    table, frame = written
    frame.select(*FLAT).write.csv(f"file://{tmp_path}/t", header=True, **of_spark)
    assert lzofs.dataset(tmp_path / "t", pa.schema(FLAT), **ours).to_table() == table.select(
        [*FLAT]
    )
    if ours:
        with pytest.raises(pa.ArrowInvalid, match="quoted-backslash"):
            lzofs.dataset(tmp_path / "t").to_table()


def test_json(written, tmp_path):
    table, frame = written
    frame.write.json(f"file://{tmp_path}/t", compression="gzip")
    assert lzofs.dataset(tmp_path / "t", table.schema, format="json").to_table() == table
    kept = ["id", "text", "flag", "day", "tags"]
    assert lzofs.dataset(tmp_path / "t", format="json").to_table(kept) == table.select(kept)

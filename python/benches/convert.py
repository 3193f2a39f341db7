"""The rows of `make bench ONLY=convert`. Usage: convert.py CSV CSV.lzo TEN_TIMES_THE_CSV.lzo"""

import http.client
import itertools
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from bench import COLUMNS, print_row
from support import lzop

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mock_bucket import Bucket, mock_bucket

OBJECTS = 2000
OBJECT_SIZE = 125_000
LATENCY = 0.03
# One request after another is timed on this many objects, and scaled up.
SAMPLE = 50
TO_PARQUET = ["--to=parquet", f"--column-names={','.join(COLUMNS)}"]


def convert(*arguments: object) -> tuple[dict[str, int], float]:
    """The totals, and the peak memory in MiB."""
    command = ["/usr/bin/time", "--format=%M", "lzofs", "convert", "--json", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, check=True)
    return json.loads(done.stdout), int(done.stderr.splitlines()[-1]) / 1024


def print_limit(work: str, figure: str, limit: str, is_met: bool) -> None:
    print(f"| {work} | {figure} | | | {limit} | {'met' if is_met else 'missed'} |")


def on_disk(plain: str, lzo: str, ten_times: str, scratch: Path) -> None:
    sizes: dict[str, int] = {}

    def ours(source: str, flags: list[str]) -> float:
        totals, peak = convert(*flags, source, scratch / "run/new")
        sizes["ours"] = totals["bytes_after"]
        shutil.rmtree(scratch / "run")
        return peak

    def copy() -> None:
        rows = f"FROM read_csv('{plain}', header = false, names = {COLUMNS})"
        duckdb.sql(f"COPY ({rows}) TO '{scratch}/peer' (FORMAT parquet, COMPRESSION zstd)")

    def pipe() -> None:
        script = 'set -o pipefail; lzop -dc "$0" | zstd -T0 -qfo "$1"'
        subprocess.run(["bash", "-c", script, lzo, scratch / "peer"], check=True)

    for work, flags, peer, target in [
        ("To Parquet, against DuckDB's `COPY` of the CSV", TO_PARQUET, copy, 1.0),
        ("To zstd, against `lzop -dc \\| zstd -T0`", ["--to=zstd"], pipe, 1.1),
    ]:
        print_row(work, lambda flags=flags: ours(lzo, flags) and None, peer, target, 3)
        share = sizes["ours"] / (scratch / "peer").stat().st_size
        print_limit("Its size, against theirs", f"{share:.2f}", "1.1", share <= 1.1)
        for times, source in [("", lzo), (", at ten times the data", ten_times)]:
            peak = ours(source, flags)
            print_limit(f"Its peak memory{times}", f"{peak:.0f} MiB", "512 MiB", peak <= 512)


def one_after_another(bucket: Bucket) -> float:
    """A GET and a PUT for each object, with no work between them."""
    connection, start = http.client.HTTPConnection(*bucket.server_address), time.perf_counter()
    for key in [*itertools.islice(bucket.objects, SAMPLE)]:
        connection.request("GET", f"/mock/{key}")
        connection.request("PUT", f"/mock/copy/{key}", connection.getresponse().read())
        connection.getresponse().read()
    return (time.perf_counter() - start) * OBJECTS / SAMPLE


def in_a_bucket(plain: str) -> None:
    with open(plain, "rb") as file:
        body = lzop(file.read(OBJECT_SIZE).rpartition(b"\n")[0])
    with mock_bucket({f"old/dt={n // 20}/{n}.lzo": body for n in range(OBJECTS)}) as bucket:
        bucket.latency = LATENCY
        run = [*TO_PARQUET, f"--endpoint-url={bucket.endpoint}", "s3://mock/old", "s3://mock/new"]
        baseline, start = one_after_another(bucket), time.perf_counter()
        totals, peak = convert(*run)
        ours = time.perf_counter() - start
        assert totals["converted"] == OBJECTS
        ratio, work = baseline / ours, "2,000 objects from S3 to S3, as Parquet"
        result = "met" if ratio >= 12 else "missed"
        print(f"| {work} | {ours:.1f} s | {baseline:.0f} s | {ratio:.1f}x | 12x | {result} |")
        print_limit("Its peak memory", f"{peak:.0f} MiB", "512 MiB", peak <= 512)
        bucket.reads.clear()
        convert(*run)
        fetched = sum(not key.startswith("new.lzofs/") for key in bucket.reads)
        print_limit("GETs of data files in a second run", str(fetched), "0", fetched == 0)


def main() -> None:
    print("| Work | Ours | Baseline | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    plain, lzo, ten_times = sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        on_disk(plain, lzo, ten_times, Path(scratch))
    in_a_bucket(plain)


if __name__ == "__main__":
    main()

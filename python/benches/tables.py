"""The rows of `make bench ONLY=dataset`. Usage: tables.py CSV CSV.lzo TEN_TIMES_THE_CSV.lzo

The tables are served from memory, in this process, with 30 ms to the first byte.
"""

import functools
import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import duckdb
import polars
from bench import COLUMNS, print_row

import lzofs

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mock_bucket import mock_bucket

LATENCY = 0.03
OBJECT_SIZE = 125_000
# The baselines that wait for one object after another are timed on this many, and scaled up.
SAMPLE = 50
# By name, the numbers of partitions and of objects in each.
TABLES = {"phones": (100, 20), "tenth": (10, 20), "wide": (500, 1)}
SCAN = """
import sys, lzofs
phones = lzofs.dataset(sys.argv[1], column_names=list("abcdef"), endpoint_url=sys.argv[2])
for batch in phones.to_batches(): pass
"""
WIDE_ROWS = 400_000
# The reader pauses once, so that the scanner reads as far ahead as it ever would.
PEAK_OF_A_SCAN = """
import json, re, sys, time, lzofs, pyarrow.dataset
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
try:
    table = lzofs.dataset(sys.argv[1], **json.loads(sys.argv[2]))
    for at, _ in enumerate(table.scanner(filter=pyarrow.dataset.scalar(True)).to_reader()):
        if at == 0: time.sleep(0.5)
except pyarrow.ArrowInvalid as error:
    assert "block_size" in str(error), error
print((peak() - before) / 1024)
"""


def tables_of(csv):
    """Returns the objects of the `TABLES`, and the number of rows in each."""
    with open(csv, "rb") as file:
        text = file.read(1 << 20)
        file.seek(0)
        text = file.read(OBJECT_SIZE * len(text) // len(lzofs.compress(text))) + file.readline()
    keys = (
        f"{table}/dt={day}/events.{number:05}.lzo"
        for table, (days, objects) in TABLES.items()
        for day, number in itertools.product(range(days), range(objects))
    )
    return dict.fromkeys(keys, lzofs.compress(text)), text.count(b"\n")


def report(work, measured, target, is_met):
    print(f"| {work} | {measured} | | | {target} | {'met' if is_met else 'missed'} |", flush=True)


def peak_mib(*command):
    timed = ["/usr/bin/time", "--format=%M", *command]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1]) / 1024


def print_remote_rows(server, rows):
    endpoint, server.latency = server.endpoint, LATENCY
    flags = [f"--endpoint-url={endpoint}", "--index-dir=none"]
    connection, start = http.client.HTTPConnection(*server.server_address), time.perf_counter()
    for _ in range(SAMPLE):
        connection.request("GET", f"/mock/{server.keys[0]}")
        connection.getresponse().read()
    one_get = (time.perf_counter() - start) / SAMPLE

    def measure(work, run, requests, target, most_objects):
        """Against `requests` of them, one after another."""
        server.reads.clear()
        start = time.perf_counter()
        run()
        seconds, objects = time.perf_counter() - start, len(server.reads)
        ratio = requests * one_get / seconds
        measured = f"{seconds:.2f} s, {ratio:.1f}x, {objects} objects"
        is_met = ratio >= target and objects <= most_objects
        report(work, measured, f"{target}x, {most_objects} objects", is_met)

    def query(text, expected):
        phones = lzofs.dataset("s3://mock/phones", column_names=COLUMNS, endpoint_url=endpoint)
        if duckdb.from_arrow(phones).query("phones", text).fetchall() != [(expected,)]:
            sys.exit(f"{text}: a wrong count")

    def run(*command):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=300)

    count = "SELECT count(*) FROM"
    one = f"{count} phones WHERE dt = 3"
    measure("DuckDB on a dataset, one partition", lambda: query(one, 20 * rows), 2100, 50, 22)
    measure("The same, all", lambda: query(f"{count} phones", 2000 * rows), 2000, 15, 2002)
    cat = ["lzofs", "cat", "--table", *flags]
    measure("`cat --table`", lambda: run(*cat, "s3://mock/phones"), 2000, 15, 2000)
    wide = "s3://mock/wide"
    measure("`parts`, 500 partitions", lambda: lzofs.parts(wide, endpoint_url=endpoint), 501, 10, 0)
    with tempfile.TemporaryDirectory() as mount:
        run("lzofs", "mount", "--table", *flags, "s3://mock/phones", mount)
        try:
            measure("First `du` through a mount", lambda: run("du", "-sb", mount), 2100, 12, 2000)
        finally:
            run("lzofs", "unmount", mount)
    five = f"{count} (FROM phones LIMIT 5)"
    measure("DuckDB on a dataset, `LIMIT 5`", lambda: query(five, 5), 2100, 1, 200)
    for work, command in [
        ("`cat --table`", lambda url: [*cat, url]),
        ("a dataset's scan", lambda url: [sys.executable, "-c", SCAN, url, endpoint]),
    ]:
        small, large = (peak_mib(*command(f"s3://mock/{table}")) for table in ("tenth", "phones"))
        measured = f"{small:.0f} MiB, then {large:.0f} MiB"
        report(f"Memory of {work}, at ten times the data", measured, "Flat", large < small + 64)


def count_brands(phones):
    return sorted(phones.aggregate("brand, count(*)").fetchall())


def count_brands_in_polars(phones):
    return sorted(phones.group_by("brand").len().collect().rows())


def write_lzo(path, pieces):
    with lzofs.open(path, "wb") as file:
        file.writelines(pieces)
    return path


def print_speed_rows(csv, lzo, folder):
    with open(csv, "rb") as file:
        pieces = (piece.replace(b",", b"\1") for piece in iter(lambda: file.read(1 << 20), b""))
        hive = write_lzo(f"{folder}/hive.lzo", pieces)
    for text, path, format in [("Hive's text", hive, "hive"), ("CSV", lzo, "csv")]:
        phones = functools.partial(lzofs.dataset, path, format=format, column_names=COLUMNS)
        print_row(
            f"Count per brand in DuckDB on {text} in LZO, against the uncompressed CSV",
            lambda phones=phones: count_brands(duckdb.from_arrow(phones())),
            lambda: count_brands(duckdb.read_csv(csv, header=False, names=COLUMNS)),
            target=1.5,
            rounds=5,
        )
        print_row(
            "The same in Polars",
            lambda phones=phones: count_brands_in_polars(polars.scan_pyarrow_dataset(phones())),
            lambda: count_brands_in_polars(
                polars.scan_csv(csv, has_header=False, new_columns=COLUMNS)
            ),
            target=0.7,
            rounds=5,
        )
    # Twenty of the benchmark's rows side by side, without their dates.
    with open(csv, "rb") as file:
        rows = (line.rpartition(b",")[0].replace(b",", b"\1") for line in file)
        lines = (b"\1".join(itertools.islice(rows, 20)) + b"\n" for _ in range(WIDE_ROWS))
        wide = lzofs.dataset(write_lzo(f"{folder}/wide.lzo", lines), format="hive")
    print_row(
        "One column of 100, against all of them",
        lambda: sum(batch.num_rows for batch in wide.to_batches(columns=["_c53"])),
        lambda: sum(batch.num_rows for batch in wide.to_batches()),
        target=4,
        rounds=5,
    )


def print_memory_rows(lzo, ten_times, folder):
    short = write_lzo(f"{folder}/short.lzo", [b"1\x012\n" * 250_000])
    long = write_lzo(f"{folder}/long.lzo", [b"x" * (1 << 20)] * 96)
    bigints = ", ".join(f"c{at} bigint" for at in range(100))
    for work, path, options in [
        ("the CSV", lzo, {"column_names": COLUMNS}),
        ("ten times the CSV", ten_times, {"column_names": COLUMNS}),
        ("1 MB of short rows under 100 columns", short, {"ddl": f"CREATE TABLE t ({bigints})"}),
        ("a line of 96 MB, which is refused", long, {"format": "lines"}),
    ]:
        script = [sys.executable, "-c", PEAK_OF_A_SCAN, path, json.dumps(options)]
        peak = float(subprocess.check_output(script))
        work = f"Peak memory above the libraries, a scan of {work}"
        report(work, f"{peak:.0f} MiB", "128 MiB", peak <= 128)


def main():
    csv, lzo, ten_times = map(os.path.abspath, sys.argv[1:])
    print("| Work | Ours | Baseline | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    objects, rows = tables_of(csv)
    with mock_bucket(objects) as server:
        print_remote_rows(server, rows)
    with tempfile.TemporaryDirectory(dir=os.path.dirname(csv)) as folder:
        print_speed_rows(csv, lzo, folder)
        print_memory_rows(lzo, ten_times, folder)


if __name__ == "__main__":
    main()

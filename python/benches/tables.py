"""The rows of `make bench ONLY=dataset`. Usage: tables.py CSV CSV.lzo TEN_TIMES_THE_CSV.lzo

The tables are served from memory by a server of this script's, with 30 ms to the first byte.
"""

import functools
import http.client
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import duckdb
import polars
from bench import COLUMNS, print_row

import lzofs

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


class Bucket(BaseHTTPRequestHandler):
    """Lists the `TABLES`, all of whose objects have the server's `body`."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        time.sleep(LATENCY)
        url, body = urlsplit(self.path), self.server.body
        if "list-type" in url.query:
            return self.reply(200, self.listing(parse_qs(url.query).get("prefix", [""])[0]), {})
        self.server.fetched.append(unquote(url.path))
        first, last = map(int, self.headers.get("Range", f"bytes=0-{len(body) - 1}")[6:].split("-"))
        headers = {"ETag": '"1"', "Last-Modified": "Sat, 01 Jan 2000 00:00:00 GMT"}
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        self.reply(206, body[first : last + 1], headers)

    def listing(self, prefix):
        folder = prefix[: prefix.rfind("/") + 1]
        entries = (
            f"<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>"
            if key.endswith("/")
            else f"<Contents><Key>{key}</Key><Size>{len(self.server.body)}</Size><ETag>1</ETag>"
            "<LastModified>2000-01-01T00:00:00Z</LastModified></Contents>"
            for key in (folder + name for name in names_in(folder.split("/")[:-1]))
            if key.startswith(prefix)
        )
        return f"<ListBucketResult>{''.join(entries)}</ListBucketResult>".encode()

    def reply(self, status, body, headers):
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def names_in(folders):
    match folders:
        case []:
            return [f"{table}/" for table in TABLES]
        case [table]:
            return [f"dt={number}/" for number in range(TABLES[table][0])]
        case [table, partition] if partition.startswith("dt="):
            return [f"events.{number:05}.lzo" for number in range(TABLES[table][1])]
    return []


def serve(csv):
    """Returns the server, and the number of rows in each object."""
    with open(csv, "rb") as file:
        text = file.read(1 << 20)
        file.seek(0)
        text = file.read(OBJECT_SIZE * len(text) // len(lzofs.compress(text))) + file.readline()
    ThreadingHTTPServer.request_queue_size = 256
    server = ThreadingHTTPServer(("127.0.0.1", 0), Bucket)
    server.body, server.fetched = lzofs.compress(text), []
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server, text.count(b"\n")


def report(work, measured, target, is_met):
    print(f"| {work} | {measured} | | | {target} | {'met' if is_met else 'missed'} |", flush=True)


def peak_mib(*command):
    timed = ["/usr/bin/time", "--format=%M", *command]
    done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=True)
    return int(done.stderr.split()[-1]) / 1024


def print_remote_rows(server, rows):
    endpoint = f"http://127.0.0.1:{server.server_port}"
    flags = [f"--endpoint-url={endpoint}", "--index-dir=none"]
    connection, start = http.client.HTTPConnection(*server.server_address), time.perf_counter()
    for _ in range(SAMPLE):
        connection.request("GET", "/test/any")
        connection.getresponse().read()
    one_get = (time.perf_counter() - start) / SAMPLE

    def measure(work, run, requests, target, most_objects):
        """Against `requests` of them, one after another."""
        server.fetched.clear()
        start = time.perf_counter()
        run()
        seconds, objects = time.perf_counter() - start, len(server.fetched)
        ratio = requests * one_get / seconds
        measured = f"{seconds:.2f} s, {ratio:.1f}x, {objects} objects"
        is_met = ratio >= target and objects <= most_objects
        report(work, measured, f"{target}x, {most_objects} objects", is_met)

    def query(text, expected):
        phones = lzofs.dataset("s3://test/phones", column_names=COLUMNS, endpoint_url=endpoint)
        if duckdb.from_arrow(phones).query("phones", text).fetchall() != [(expected,)]:
            sys.exit(f"{text}: a wrong count")

    def run(*command):
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True, timeout=300)

    count = "SELECT count(*) FROM"
    one = f"{count} phones WHERE dt = 3"
    measure("DuckDB on a dataset, one partition", lambda: query(one, 20 * rows), 2100, 50, 22)
    measure("The same, all", lambda: query(f"{count} phones", 2000 * rows), 2000, 15, 2002)
    cat = ["lzofs", "cat", "--table", *flags]
    measure("`cat --table`", lambda: run(*cat, "s3://test/phones"), 2000, 15, 2000)
    wide = "s3://test/wide"
    measure("`parts`, 500 partitions", lambda: lzofs.parts(wide, endpoint_url=endpoint), 501, 10, 0)
    with tempfile.TemporaryDirectory() as mount:
        run("lzofs", "mount", "--table", *flags, "s3://test/phones", mount)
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
        small, large = (peak_mib(*command(f"s3://test/{table}")) for table in ("tenth", "phones"))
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
    print_remote_rows(*serve(csv))
    with tempfile.TemporaryDirectory(dir=os.path.dirname(csv)) as folder:
        print_speed_rows(csv, lzo, folder)
        print_memory_rows(lzo, ten_times, folder)


if __name__ == "__main__":
    main()

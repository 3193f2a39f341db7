"""The rows of `make bench ONLY=python`. Usage: bench.py CSV CSV.lzo TEN_TIMES_THE_CSV.lzo"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import dask.dataframe
import fsspec
from s3 import upload

import lzofs

PIECE = 1 << 20
COLUMNS = ["id", "role", "score", "brand", "level", "day"]
CACHE_MIB = max(64, 8 * len(os.sched_getaffinity(0)))
PEAK_ABOVE_THE_INTERPRETER = """
import re, sys
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
import lzofs
readers = [lzofs.open(path) for path in sys.argv[2:]]
for file in readers:
    while file.tell() < int(sys.argv[1]) and file.read(1 << 20): pass
print((peak() - before) / 1024)
"""


def print_row(work, ours, baseline, target, rounds):
    """Runs the two in turn, so that a busy spell slows both alike. They must agree."""
    seconds, answers = {ours: [], baseline: []}, []
    for side in [ours, baseline] * rounds:
        start = time.perf_counter()
        answers.append(side())
        seconds[side].append(time.perf_counter() - start)
    if any(answer != answers[0] for answer in answers):
        sys.exit(f"{work}: the answers differ: {answers}")
    ours, baseline = map(statistics.median, seconds.values())
    ratio = baseline / ours
    result = "met" if ratio >= target else "missed"
    print(f"| {work} | {ours:.3f} s | {baseline:.3f} s | {ratio:.2f}x | {target}x | {result} |")


def print_peak(work, paths, read_to, allowance):
    """Opens all of `paths`, and reads one after another as far as `read_to`."""
    script = [sys.executable, "-c", PEAK_ABOVE_THE_INTERPRETER, str(read_to), *paths]
    peak = float(subprocess.check_output(script))
    result = "met" if peak <= allowance else "missed"
    work = f"Peak memory above the interpreter, {work}"
    print(f"| {work} | {peak:.0f} MiB | | | {allowance} MiB | {result} |")


def drain(file):
    with file:
        return sum(map(len, iter(lambda: file.read(PIECE), b"")))


def drain_lzop(lzo):
    with subprocess.Popen(["lzop", "-dc", lzo], stdout=subprocess.PIPE) as lzop:
        return drain(lzop.stdout)


def drain_part(part):
    return drain(part.open())


def fill(file, content):
    with file:
        return sum(file.write(piece) for piece in content)


def fill_lzop(content):
    with subprocess.Popen(["lzop"], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as lzop:
        return fill(lzop.stdin, content)


def count_brands(path, **options):
    fsspec.get_filesystem_class("lzofs").clear_instance_cache()
    phones = dask.dataframe.read_csv(path, names=COLUMNS, usecols=["brand"], **options)
    return phones["brand"].value_counts().compute().to_dict()


def main():
    csv, lzo, ten_times = map(os.path.abspath, sys.argv[1:])
    print("| Work | Ours | Baseline | Ratio | Target | Result |\n|---|---|---|---|---|---|")
    print_row(
        "`lzofs.open` in pieces of 1 MiB, against a pipe from `lzop -dc`",
        lambda: drain(lzofs.open(lzo)),
        lambda: drain_lzop(lzo),
        target=4,
        rounds=7,
    )
    with open(csv, "rb") as file, open(os.devnull, "wb") as nowhere:
        pieces = list(iter(lambda: file.read(PIECE), b""))
        print_row(
            "Writing through `lzofs.open` in pieces of 1 MiB, against a pipe into lzop",
            lambda: fill(lzofs.open(nowhere, "wb"), pieces),
            lambda: fill_lzop(pieces),
            target=2.8,
            rounds=7,
        )
    parts = lzofs.parts(lzo, parts=2, index_dir="none")
    with ProcessPoolExecutor(2) as processes, ThreadPoolExecutor(2) as threads:
        list(processes.map(drain_part, parts))
        print_row(
            "Two threads with a part each, against two processes",
            lambda: sum(threads.map(drain_part, parts)),
            lambda: sum(processes.map(drain_part, parts)),
            target=0.9,
            rounds=9,
        )
    through_fsspec = {"storage_options": {"source": lzo, "index_dir": "none"}}
    print_row(
        "Count per brand in Dask through fsspec, against the uncompressed file",
        lambda: count_brands(f"lzofs://{os.path.basename(csv)}", **through_fsspec),
        lambda: count_brands(csv),
        target=0.8,
        rounds=5,
    )
    print_peak("streaming ten times the CSV", [ten_times], 1 << 62, allowance=64)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.lzo").symlink_to(lzo)
        url = f"{upload(Path(folder))}/a.lzo"
    work = "100 readers on S3, each idle after 8 MiB"
    print_peak(work, [url] * 100, 8 << 20, allowance=CACHE_MIB + 128)


if __name__ == "__main__":
    main()

"""The rows of `make bench ONLY=python`. Usage: bench.py CSV CSV.lzo TEN_TIMES_THE_CSV.lzo"""

import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import dask.dataframe
import fsspec

import lzofs

PIECE = 1 << 20
COLUMNS = ["id", "role", "score", "brand", "level", "day"]
ALLOWANCE_MIB = 64
PEAK_ABOVE_THE_INTERPRETER = """
import re, sys
def peak(): return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
before = peak()
import lzofs
with lzofs.open(sys.argv[1]) as file:
    while file.read(1 << 20): pass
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


def drain(file):
    with file:
        return sum(map(len, iter(lambda: file.read(PIECE), b"")))


def drain_lzop(lzo):
    with subprocess.Popen(["lzop", "-dc", lzo], stdout=subprocess.PIPE) as lzop:
        return drain(lzop.stdout)


def drain_part(part):
    return drain(part.open())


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
    peak = float(
        subprocess.check_output([sys.executable, "-c", PEAK_ABOVE_THE_INTERPRETER, ten_times])
    )
    result = "met" if peak <= ALLOWANCE_MIB else "missed"
    work = "Peak memory above the interpreter, streaming ten times the CSV"
    print(f"| {work} | {peak:.0f} MiB | | | {ALLOWANCE_MIB} MiB | {result} |")


if __name__ == "__main__":
    main()

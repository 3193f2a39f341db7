import sys
import tarfile

import pytest
from support import EXAMPLES, mounted, parse_counts, pipeline, run, stats


def with_header(phones):
    return pipeline('{ echo id,role,score,brand,level,day; lzop -dc "$1"; } | lzop', phones)


def test_parallel_counts_the_parts(phones, mountpoint, expected_counts):
    with mounted(phones.parent, mountpoint, "--views", "splits", "--parts", "7"):
        parts = mountpoint / "phones.csv.lzo.splits"
        assert len(list(parts.iterdir())) == 7
        assert parse_counts(run(EXAMPLES / "count_parallel.sh", parts)) == expected_counts


def test_pandas_counts_parts_with_headers(phones, source, mountpoint, expected_counts):
    (source / phones.name).write_bytes(with_header(phones))
    options = ["--views", "splits", "--parts", "8", "--header-lines", "1", "--quote", "double"]
    with mounted(source, mountpoint, *options):
        parts = mountpoint / "phones.csv.lzo.splits"
        assert len(list(parts.iterdir())) == 8
        output = run(sys.executable, EXAMPLES / "count_pandas.py", parts)
    assert parse_counts(output) == expected_counts


def test_duckdb_counts_the_plain_view(phones, mountpoint, expected_counts):
    with mounted(phones.parent, mountpoint, "--views", "plain"):
        output = run(sys.executable, EXAMPLES / "count_duckdb.py", mountpoint / "phones.csv")
    assert parse_counts(output) == expected_counts


def test_tar_seeks_to_one_member(phones, source, mountpoint, expected_counts):
    csv, archive = source / "phones.csv", source / "backup.tar"
    run("lzop", "-d", "-o", csv, phones)
    with tarfile.open(archive, "w") as tar:
        for name in ["before.csv", "phones.csv", "after.csv"]:
            tar.add(csv, name)
    run("lzop", "--delete", archive)

    with mounted(source, mountpoint, "--views", "plain"):
        output = run(EXAMPLES / "count_tar.sh", mountpoint / "backup.tar", "phones.csv")
        assert parse_counts(output) == expected_counts
        assert csv.stat().st_size <= stats(mountpoint)["bytes_decoded"] < 2 * csv.stat().st_size


@pytest.mark.parametrize(
    ("command", "view"),
    [
        ([EXAMPLES / "count_parallel.sh"], "phones.csv.lzo.splits"),
        ([sys.executable, EXAMPLES / "count_pandas.py"], "phones.csv.lzo.splits"),
        ([sys.executable, EXAMPLES / "count_duckdb.py"], "phones.csv"),
    ],
    ids=["parallel", "pandas", "duckdb"],
)
def test_a_truncated_file_fails_the_count(command, view, phones, source, mountpoint):
    whole = with_header(phones)
    (source / phones.name).write_bytes(whole[: len(whole) // 2])
    with mounted(source, mountpoint, "--parts", "4", "--header-lines", "1"):
        assert pipeline('! "$@"', *command, mountpoint / view) == b""
        assert stats(mountpoint)["errors"] > 0

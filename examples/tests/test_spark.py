import os
import re
import secrets
from urllib.parse import quote

import pytest
from cluster import WORKERS
from support import EXAMPLES, hadoop_index, parse_counts, pipeline, run, stats

ODD_NAMES = [
    b"two words.lzo",
    b'it\'s "quoted".lzo',
    b"$(touch injected) `touch injected`; touch injected #.lzo",
    b"--check.lzo",
    b"line\nbreak.lzo",
    b"not UTF-8 \xff\xfe.lzo",
    "größe *.LZO".encode(),
    b"-deep/er/nested.lzo",
]


def test_the_cluster_listens_on_loopback_alone(cluster):
    sockets = run("ss", "--listening", "--tcp", "--numeric", "--processes").decode().splitlines()
    for daemon in cluster.daemons:
        addresses = [line.split()[3] for line in sockets if f"pid={daemon.pid}," in line]
        assert addresses
        assert all(re.fullmatch(r"(\[::ffff:)?127\.0\.0\.1]?:\d+", a) for a in addresses)


def test_both_workers_count_partitions_of_one_file(cluster, phones, mountpoint, expected_counts):
    csv = mountpoint / "phones.csv"
    with cluster.mounted(phones.parent, mountpoint):
        output = cluster.submit(EXAMPLES / "count_spark.py", f"file://{csv}")
        mounts = [stats(mountpoint, enter) for enter in cluster.workers]
        size = csv.stat().st_size
    assert parse_counts(output) == expected_counts

    assert len({mount["pid"] for mount in mounts}) == WORKERS
    decoded = [mount["bytes_decoded"] for mount in mounts]
    print(f"Of {size} bytes, the workers' mounts decoded {decoded}")
    assert all(size / 4 < share < size for share in decoded)
    assert sum(decoded) >= size


def test_the_indexer_takes_any_name_and_reports_failures(cluster, source, tmp_path):
    indexes = {}
    for number, name in enumerate(ODD_NAMES, start=1):
        lzo = pipeline('benchmark_csv "$1" | lzop', str(number * 10_000))
        path = source / os.fsdecode(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(lzo)
        indexes[path.with_name(f"{path.name}.index")] = hadoop_index(lzo)
    damaged = source / os.fsdecode(b"cut\nshort \xff.lzo")
    damaged.write_bytes(lzo[:-1000])
    (source / "notes.txt").write_text("not compressed")
    (source / "two words.lzo.index").write_bytes(b"stale")

    # The mount namespace that a run is in tells which worker made it.
    spy, namespaces = tmp_path / "spy", tmp_path / "spy.log"
    spy.write_text('#!/bin/sh\nreadlink /proc/self/ns/mnt >>"$0.log"\nexec lzofs "$@"\n')
    spy.chmod(0o755)

    job = EXAMPLES / "index_spark.py"
    output = cluster.submit(job, "--lzofs", spy, source.name, cwd=tmp_path, status=1)
    failure, summary = output.decode().splitlines()
    assert failure.startswith(f"failed: {str(damaged)!r}: truncated at offset")
    assert summary == "7 written, 1 replaced, 0 current, 1 failed"
    assert {path: path.read_bytes() for path in source.rglob("*.index")} == indexes
    on_workers = set(namespaces.read_text().split()) - {os.readlink("/proc/self/ns/mnt")}
    assert len(on_workers) == WORKERS
    assert not list(tmp_path.parent.rglob("injected"))

    damaged.unlink()
    assert cluster.submit(job, source) == b"0 written, 0 replaced, 8 current, 0 failed\n"


@pytest.mark.parametrize("scheme", ["s3", "hdfs"])
def test_the_indexer_takes_a_url_and_needs_no_mount(cluster, scheme, source):
    # scripts/with-servers sets these, and the credentials that the workers inherit.
    s3, hdfs = os.environ["LZOFS_TEST_S3"], os.environ["LZOFS_TEST_HDFS"]
    folder = secrets.token_hex()
    names = ["a.lzo", "two words.lzo", "dt=10%3A00/b+c.lzo"]
    lzos = {name: pipeline('benchmark_csv "$1" | lzop', f"{len(name)}000") for name in names}
    for name, lzo in {**lzos, "cut.lzo": lzos["a.lzo"][:-1000]}.items():
        (source / name).parent.mkdir(exist_ok=True)
        (source / name).write_bytes(lzo)

    if scheme == "s3":
        tree = f"s3://test/{folder}"
        keys = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format_map(os.environ)
        curl = ["curl", "-sf", "--aws-sigv4", "aws:amz:us-east-1:s3", "--user", keys]
        curl += ["--header", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        for name in [*names, "cut.lzo"]:
            run(*curl, "--upload-file", source / name, f"{s3}/test/{folder}/{quote(name)}")

        def fetch(name):
            return run(*curl, f"{s3}/test/{folder}/{quote(name)}")
    else:
        tree, dfs = f"{hdfs}/{folder}", os.environ["LZOFS_TEST_HDFS_DFS"]
        run(dfs, "-put", source, tree)

        def fetch(name):
            return run(dfs, "-cat", f"{tree}/{name}")

    output = cluster.submit(EXAMPLES / "index_spark.py", tree, status=1)
    failure, summary = output.decode().splitlines()
    assert failure.startswith(f"failed: '{tree}/cut.lzo': truncated at offset")
    assert summary == "3 written, 0 replaced, 0 current, 1 failed"
    for name, lzo in lzos.items():
        assert fetch(f"{name}.index") == hadoop_index(lzo)

import os
import secrets
import shutil
from contextlib import ExitStack, contextmanager

import pytest
from support import (
    EXAMPLES,
    free_port,
    hadoop_index,
    is_listening,
    parse_counts,
    run,
    started,
    stats,
    wait_until,
)


@pytest.fixture
def remote(phones, source, tmp_path, monkeypatch):
    """An rclone remote: a WebDAV server on 127.0.0.1 that serves `source`."""
    shutil.copy(phones, source)
    port, password = free_port(), secrets.token_hex()
    config = tmp_path / "rclone.conf"
    monkeypatch.setenv("RCLONE_CONFIG", str(config))
    monkeypatch.setenv("RCLONE_CACHE_DIR", str(tmp_path / "rclone-cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    config.write_text(
        f"[server]\ntype = webdav\nurl = http://127.0.0.1:{port}\n"
        f"user = test\npass = {run('rclone', 'obscure', password).decode()}"
    )
    login = os.environ | {"RCLONE_USER": "test", "RCLONE_PASS": password}
    serve = ["rclone", "serve", "webdav", "--addr", f"127.0.0.1:{port}", source]
    with started(*serve, env=login) as server:
        wait_until(lambda: is_listening(port), server)
        yield "server:"


@contextmanager
def both_mounted(remote, folder):
    options = ["--parts", "4", "--index-dir", folder / "store"]
    run(EXAMPLES / "mount_rclone.sh", remote, folder, *options)
    with ExitStack() as stack:
        stack.callback(run, "fusermount3", "-uz", folder / "remote")
        stack.callback(run, "lzofs", "unmount", "--lazy", folder / "lzo")
        yield folder / "lzo"


@pytest.mark.parametrize("rclone_cache", ["full", "off"])
def test_the_views_are_right_and_a_remount_scans_nothing(
    rclone_cache, remote, phones, tmp_path, expected_counts, monkeypatch
):
    monkeypatch.setenv("RCLONE_VFS_CACHE_MODE", rclone_cache)
    for scans in [1, 0]:
        with both_mounted(remote, tmp_path) as mount:
            index = run("cat", mount / "phones.csv.lzo.index")
            assert index == hadoop_index(phones.read_bytes())
            output = run(EXAMPLES / "count_parallel.sh", mount / "phones.csv.lzo.splits")
            assert parse_counts(output) == expected_counts
            run("bash", "-c", 'lzop -dc "$0" | cmp - "$1"', phones, mount / "phones.csv")
            run("cmp", phones, mount / "phones.csv.lzo")
            counters = stats(mount)
            assert (counters["files_scanned"], counters["errors"]) == (scans, 0)


def test_index_writes_through_rclone(remote, phones, source, mountpoint):
    mountpoint.mkdir()
    run("rclone", "mount", "--daemon", remote, mountpoint)
    try:
        run("lzofs", "index", mountpoint)
    finally:
        run("fusermount3", "-uz", mountpoint)
    assert sorted(os.listdir(source)) == ["phones.csv.lzo", "phones.csv.lzo.index"]
    assert (source / "phones.csv.lzo.index").read_bytes() == hadoop_index(phones.read_bytes())

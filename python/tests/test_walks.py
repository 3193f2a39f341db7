"""What finding a table's files costs in a bucket, and which partitions they get."""

import json
import os
import signal
import threading

import pytest
from mock_bucket import mock_bucket
from support import lzop, run, write_tree

import lzofs

# Long enough that no listing opens it to see whether it is empty.
CONTENT = lzop(os.urandom(400))
HOURS = [f"t/day={day:03}/hr={hour:02}/a.lzo" for day in range(120) for hour in range(24)]


def listed(keys, source="t", *flags):
    """The keys that `ls` gives, and the names in each reply to a list request."""
    with mock_bucket(dict.fromkeys(keys, CONTENT)) as bucket:
        flags = [f"--endpoint-url={bucket.endpoint}", *flags]
        files = json.loads(run("lzofs", "ls", "--json", *flags, f"s3://mock/{source}"))
        assert bucket.reads == []
        return [file["path"].removeprefix("s3://mock/") for file in files], bucket.listings


@pytest.mark.parametrize(
    ("keys", "source", "flags"),
    [
        (HOURS, "t", []),
        (HOURS, "t/day=*/hr=*/*.lzo", []),
        (HOURS, "t", ["--exclude=*.bak"]),
        ([f"t/id={number}/a.lzo" for number in range(9000)], "t", []),
        ([f"t/id={max(n, 0):04}/{n}.lzo" for n in range(-1500, 3000)], "t", []),
        ([f"t/y={n // 2000}/d={n // 10}/hr={n % 10}/a.lzo" for n in range(10_000)], "t", []),
        (
            [f"t/a={n // 81}/b={n // 27}/c={n // 9}/d={n // 3}/e={n}/a.lzo" for n in range(243)],
            "t",
            [],
        ),
    ],
    ids=["hours", "glob", "exclude", "one depth", "wide first", "three depths", "narrow"],
)
def test_small_folders_take_a_request_for_twenty_objects(keys, source, flags):
    found, listings = listed(keys, source, *flags)
    assert sorted(found) == sorted(keys)
    assert len(listings) <= len(keys) / 20


def test_a_server_that_always_stops_at_a_slash_loses_no_file():
    with mock_bucket(dict.fromkeys(HOURS[:240], CONTENT)) as bucket:
        page = bucket.page
        bucket.page = lambda prefix, _, start, most: page(prefix, True, start, most)
        found = run("lzofs", "ls", f"--endpoint-url={bucket.endpoint}", "s3://mock/t")
    assert len(found.splitlines()) == 240


def test_wide_folders_cost_one_page_more_than_their_own():
    keys = [f"t/dt={day}/{number}.lzo" for day in range(6) for number in range(1500)]
    found, listings = listed(keys)
    assert (len(found), len(listings)) == (len(keys), 2 + 1 + 6 * 2)


@pytest.mark.parametrize(
    ("source", "flags", "is_taken"),
    [
        ("t/day=0[24]*", [], lambda key: key[6:8] in ("02", "04")),
        ("t", ["--exclude=day=05*"], lambda key: "day=05" not in key),
        ("t", ["--include=hr=03"], lambda key: "hr=03" in key),
        ("t/*/hr=03", [], lambda key: "hr=03" in key),
        ("t", ["--exclude=day=007/hr=03"], lambda key: "day=007/hr=03" not in key),
    ],
)
def test_no_folder_that_a_pattern_rules_out_is_listed(source, flags, is_taken):
    found, listings = listed(HOURS, source, *flags)
    assert found == [*filter(is_taken, HOURS)]
    assert all(is_taken(name) for names in listings for name in names if name.endswith(".lzo"))


def test_a_set_of_3000_volumes_is_found_in_few_requests():
    content = os.urandom(300_000)
    whole = lzop(content)
    volumes = {f"a.lzo.{at // 100:04}": whole[at : at + 100] for at in range(0, len(whole), 100)}
    with mock_bucket(volumes) as bucket:
        flags = [f"--endpoint-url={bucket.endpoint}", "--index-dir=none"]
        assert run("lzofs", "cat", *flags, "s3://mock/a.lzo") == content
        assert len(bucket.listings) <= len(volumes) / 20


def test_ctrl_c_ends_a_stalled_listing():
    over, first = threading.Event(), threading.Lock()

    def stall(prefix, _):
        if prefix.count("/") == 2:
            if first.acquire(blocking=False):
                threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
            over.wait(60)
        return prefix == "t/dt="

    with mock_bucket({f"t/dt={day}/a.lzo": CONTENT for day in range(3)}) as bucket:
        bucket.on_listing = stall
        try:
            with pytest.raises(KeyboardInterrupt):
                lzofs.parts("s3://mock/t", endpoint_url=bucket.endpoint)
            # A worker that had not heard would have tried again.
            assert len(bucket.listings) == 2 + 1 + 3
        finally:
            over.set()


@pytest.mark.parametrize(
    ("source", "partition"),
    [
        ("version=2/t", {"y": "2016", "dt": "3"}),
        ("version=2/t/y=2016/dt=3", {"y": "2016", "dt": "3"}),
        ("version=2/t/y=*/dt=3", {"y": "2016", "dt": "3"}),
        ("version=2/t/y=2016/dt=3/delta_0000001_0000001_0000", {}),
        ("version=2", {"version": "2", "y": "2016", "dt": "3"}),
    ],
)
def test_folders_above_a_table_are_no_partitions(source, partition, tmp_path):
    write_tree(tmp_path, {"version=2/t/y=2016/dt=3/delta_0000001_0000001_0000/a.lzo": CONTENT})
    (part,) = lzofs.parts(tmp_path / source)
    (file,) = json.loads(run("lzofs", "ls", "--json", source, cwd=tmp_path))
    assert part.partition == file["partition"] == partition

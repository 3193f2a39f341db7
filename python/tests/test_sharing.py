"""All opens with the same options share one client."""

import json
import os
from pathlib import Path

import pytest
from s3 import counting_endpoint, upload
from support import lzop, write_tree

import lzofs


def test_a_hundred_opens_look_for_credentials_once(remote_table, tmp_path, monkeypatch):
    keys = {"AccessKeyId": "AWS_ACCESS_KEY_ID", "SecretAccessKey": "AWS_SECRET_ACCESS_KEY"}
    answer = {"Version": 1} | {name: os.environ[variable] for name, variable in keys.items()}
    files = {
        "helper": f"#!/bin/sh\necho >>{tmp_path}/calls\necho '{json.dumps(answer)}'\n".encode(),
        "config": f"[profile helped]\ncredential_process = {tmp_path}/helper\n".encode(),
    }
    (write_tree(tmp_path, files) / "helper").chmod(0o700)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    readers = [lzofs.open(f"{remote_table}/day=1/a.csv.lzo", profile="helped") for _ in range(100)]
    assert {reader.readline() for reader in readers} == {b"id,brand,serial\n"}
    assert (tmp_path / "calls").read_text() == "\n"


def test_the_next_open_heeds_new_credentials_and_sees_a_new_file(tmp_path, monkeypatch):
    url = upload(write_tree(tmp_path, {"a.lzo": lzop(b"old")}))
    assert lzofs.open(f"{url}/a.lzo").read() == b"old"
    upload(write_tree(tmp_path, {"a.lzo": lzop(b"new"), "a.b.lzo": lzop(b"b")}), url)
    assert [lzofs.open(f"{url}/{name}").read() for name in ["a.lzo", "a.b.lzo"]] == [b"new", b"b"]
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(PermissionError):
        lzofs.open(f"{url}/a.lzo")


def test_a_first_line_fetches_little(remote_table, packed):
    assert len(packed) > 6 << 20
    with counting_endpoint() as (endpoint, downloaded):
        with lzofs.open(f"{remote_table}/day=1/a.csv.lzo", endpoint_url=endpoint) as file:
            assert file.readline() == b"id,brand,serial\n"
        assert downloaded() < 4 << 20


def test_many_parts_start_few_threads(tmp_path, csv):
    packed, content = lzop(csv[:600_000]), csv[:600_000]
    table = write_tree(tmp_path, {f"{number}.lzo": packed for number in range(300)})
    before, most = len(os.listdir("/proc/self/task")), 0
    for part in lzofs.parts(table, threads=2):
        assert part.open().read() == content
        most = max(most, len(list(Path("/proc/self/task").iterdir())))
    assert most <= before + 8

import os
import pickle

import pandas
import pytest
from s3 import counting_endpoint, upload
from support import lzo_deflate, lzop, run, write_tree

import lzofs


def contents(parts):
    return [pickle.loads(pickle.dumps(part)).open().read() for part in parts]


@pytest.mark.parametrize(
    "options",
    [
        {"split_size": "1M", "header_lines": 1},
        {"split_size": 300_000, "record_delimiter": "none"},
        {"parts": 3, "quote": "double", "escape": "backslash", "field_separator": "tab"},
    ],
    ids=str,
)
def test_parts_are_the_commands(file, local_table, options):
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    local = local_table / "day=1/a.csv.lzo"
    count = len(run("lzofs", "splits", *flags, local).splitlines()) - 1
    parts = lzofs.parts(file, **options)
    assert [(part.path, part.number) for part in parts] == [(file, n) for n in range(count)]
    assert count > 2
    assert contents(parts) == [
        run("lzofs", "cat", f"--part={n}", *flags, local) for n in range(count)
    ]


def test_pandas_reads_each_row_of_a_table_once(table):
    frames = []
    for part in lzofs.parts(table, split_size="2M", header_lines=1):
        assert len(pickle.dumps(part)) < 1024
        with part.open("rt") as file:
            frames.append(pandas.read_csv(file))
    assert list(pandas.concat(frames)["id"]) == [*range(300_000), -1]


def test_a_part_seeks(file):
    with lzofs.parts(file, parts=3, header_lines=1)[1].open() as opened:
        content = opened.read()
        assert opened.seek(-10, os.SEEK_END) == len(content) - 10
        assert opened.read() == content[-10:]
        opened.seek(3)
        assert opened.read(100) == content[3:103]


def test_characters_may_be_given_as_themselves(tmp_path, csv):
    content = csv.replace(b"\n", b"\0")
    write_tree(tmp_path, {"a.lzo_deflate": lzo_deflate(content)})
    pieces = contents(lzofs.parts(tmp_path, parts=3, record_delimiter=b"\0", quote='"'))
    assert [piece[-1:] for piece in pieces] == [b"\0"] * 3
    assert b"".join(pieces) == content


def test_no_data_is_dropped_in_silence(tmp_path):
    files = {"kept": b"a\n", "kept.lzo": lzop(b"a\n"), "sub/notes.txt": b"b\n"}
    table = write_tree(tmp_path / "table", {**files, "c.orc": b"ORC\x11\0\0"})
    (table / "linked").symlink_to("sub")
    for exclude, culprit in [("linked", "c.orc"), ("*.orc", "linked")]:
        with pytest.raises(lzofs.DamageError, match="exclude") as raised:
            lzofs.parts(table, exclude=exclude)
        assert raised.value.path == str(table / culprit)
    assert contents(lzofs.parts(table, exclude=["*.orc", "linked"])) == [b"a\n", b"b\n"]
    (table / "kept").write_bytes(b"other rows\n")
    assert contents(lzofs.parts(table, exclude=["c.*", "linked", "sub"])) == [
        b"other rows\n",
        b"a\n",
    ]
    with pytest.raises(FileNotFoundError):
        lzofs.parts(tmp_path / "missing")


@pytest.mark.parametrize("is_remote", [False, True], ids=["disk", "s3"])
def test_a_part_of_a_changed_file_raises(tmp_path, is_remote):
    path = write_tree(tmp_path, {"a.lzo": lzop(b"old\n")}) / "a.lzo"
    source = upload(tmp_path) if is_remote else tmp_path
    (part,), before = lzofs.parts(source), path.stat()
    path.unlink()
    path.write_bytes(lzop(b"new\n"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    if is_remote:
        upload(tmp_path, source)
    with pytest.raises(OSError, match="has changed"):
        part.open()


def test_a_part_keeps_its_place_when_the_working_folder_changes(local_table, monkeypatch, csv):
    monkeypatch.chdir(local_table)
    parts = lzofs.parts("day=1", parts=2)
    monkeypatch.chdir("/")
    assert b"".join(contents(parts)) == csv


def test_a_pickle_holds_no_secret(local_table):
    options = {"endpoint_url": "http://me:hush@127.0.0.1:9", "exclude": ["hush" * 500]}
    pickled = pickle.dumps(lzofs.parts(local_table, **options)[0])
    assert b"hush" not in pickled


def test_remote_parts_cost_no_scan(remote_table, packed, csv):
    with counting_endpoint() as (endpoint, downloaded):
        options = {"endpoint_url": endpoint, "index_dir": "none", "parts": 4}
        parts = lzofs.parts(f"{remote_table}/day=1", **options)
        assert downloaded() < 20_000
        assert csv.endswith(b"\n" + parts[3].open().read())
        assert downloaded() < 0.75 * len(packed)


def test_options_that_conflict_are_named(local_table):
    for message, options in [
        ("parts cannot be used with split_size", {"parts": 2, "split_size": "1M"}),
        ("quote and escape need records", {"record_delimiter": "none", "escape": "\\"}),
        ("for split_size: the size must be above zero", {"split_size": 0}),
    ]:
        with pytest.raises(ValueError, match=message):
            lzofs.parts(local_table, **options)


def test_a_csv_file_is_cut_outside_quotes_unless_quote_is_none(tmp_path):
    content = b"".join(b'%d,"%s"\n' % (row, b"line\n" * 200) for row in range(1000))
    path = write_tree(tmp_path, {"a.csv.lzo": lzop(content)}) / "a.csv.lzo"
    for quote, is_whole in [(None, True), ("none", False)]:
        pieces = contents(lzofs.parts(path, split_size=1, quote=quote))
        assert b"".join(pieces) == content
        assert all(piece.endswith(b'"\n') for piece in pieces) == is_whole

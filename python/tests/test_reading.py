import io
import os
import pickle
import random
import tarfile
import threading

import pandas
import pytest
from support import hadoop_crc, hadoop_index, lzo_deflate, lzop, write_tree

import lzofs

BLOCK = 256 << 10


class Pipe:
    """Has nothing but a `read`, which is always short."""

    def __init__(self, data):
        self.data = io.BytesIO(data)

    def read(self, size):
        return self.data.read(min(size, 5000))


def test_a_file_reads_as_bytes_and_as_text(file, csv):
    with lzofs.open(file) as opened:
        assert opened.read() == csv
        assert opened.read(1) == b""
    with lzofs.open(file, "rt", encoding="ascii") as opened:
        assert list(opened) == csv.decode().splitlines(keepends=True)
    with pytest.raises(ValueError, match="closed"):
        opened.read()


def assert_seeks(opened, content, rounds):
    rng, model = random.Random(1), io.BytesIO(content)
    assert opened.seekable()
    for _ in range(rounds):
        size = rng.choice([1, 100, 70_000, 600_000])
        assert opened.read(size) == model.read(size)
        seeks = [(0, 0), (rng.randrange(len(content)), 0), (9999, 1), (-rng.randrange(999), 2)]
        seek = rng.choice(seeks)
        assert opened.seek(*seek) == model.seek(*seek) == opened.tell()


def test_a_file_seeks(file, csv):
    with lzofs.open(file) as opened:
        assert_seeks(opened, csv, 100)
        with pytest.raises(ValueError, match="negative"):
            opened.seek(-1)


def test_a_file_object_seeks_from_where_it_stood_and_is_left_open(packed, csv):
    source = io.BytesIO(b"before" + packed)
    source.seek(6)
    with lzofs.open(source) as opened:
        assert_seeks(opened, csv, 20)
    assert not source.closed


def test_pipes_read_straight_through(packed, csv, tmp_path):
    with lzofs.open(Pipe(packed)) as opened:
        assert not opened.seekable()
        assert opened.read() == csv
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    threading.Thread(target=fifo.write_bytes, args=[packed], daemon=True).start()
    with lzofs.open(fifo) as opened:
        assert opened.read() == csv
    with pytest.raises(lzofs.DamageError, match="empty"):
        lzofs.open(Pipe(b"")).read()


def test_both_containers_decompress(packed, csv):
    assert lzofs.decompress(memoryview(packed)) == lzofs.decompress(lzo_deflate(csv)) == csv
    with pytest.raises(lzofs.DamageError) as raised:
        lzofs.decompress(b"plain text, not LZO at all")
    assert raised.value.outcome == "unreadable"


@pytest.fixture(params=["truncated", "corrupt"])
def damaged(request, packed, tmp_path):
    """The path, the outcome, and the offset of the fourth block, where the damage is."""
    offset = int.from_bytes(hadoop_index(packed)[24:32], "big")
    rest = b"" if request.param == "truncated" else b"damage" + packed[offset + 1006 :]
    path = tmp_path / "damaged.csv.lzo"
    path.write_bytes(packed[: offset + 1000] + rest)
    return path, request.param, offset


@pytest.mark.parametrize("way", ["stream", "table", "file object"])
def test_damage_raises_after_the_good_bytes_and_again_after_that(damaged, csv, way):
    path, outcome, offset = damaged
    with open(path, "rb") as raw, lzofs.open(raw if way == "file object" else path) as opened:
        if way == "table":
            opened.seek(0, io.SEEK_END)
            opened.seek(0)
        good = bytearray()
        with pytest.raises(lzofs.DamageError) as raised:
            while piece := opened.read1():
                good += piece
        assert good == csv[: 3 * BLOCK]
        with pytest.raises(lzofs.DamageError):
            opened.read()
    error = pickle.loads(pickle.dumps(raised.value))
    assert isinstance(error, OSError)
    assert (error.path, error.offset, error.outcome) == (str(path), offset, outcome)


def test_damage_passes_through_text_and_pandas(damaged):
    path = damaged[0]
    with pytest.raises(lzofs.DamageError), lzofs.open(path, "rt") as opened:
        list(opened)
    for engine in ["c", "python", "pyarrow"]:
        with pytest.raises(lzofs.DamageError), lzofs.open(path) as opened:
            pandas.read_csv(opened, engine=engine)
    with pytest.raises(lzofs.DamageError):
        pandas.read_csv(f"lzofs://{path.with_suffix('')}")


def test_nothing_lies_cleanly_past_a_truncation_unless_it_is_allowed(packed, csv, tmp_path, caplog):
    path = write_tree(tmp_path, {"cut.lzo": packed[:-1000]}) / "cut.lzo"
    with pytest.raises(lzofs.DamageError), lzofs.open(path) as opened:
        opened.seek(10 * len(csv))
        opened.read(1)
    with lzofs.open(path, allow_truncated=True) as opened:
        assert opened.read() == csv[: len(csv) // BLOCK * BLOCK]
    assert "cut.lzo: truncated at offset" in caplog.text


def test_a_file_with_no_end_marker_reads_if_that_is_allowed(packed, csv, tmp_path):
    write_tree(tmp_path, {"flink.lzo": packed[:-4], "cut.lzo": packed[:-1000]})
    with pytest.raises(lzofs.DamageError, match="allow_unterminated=True"):
        lzofs.open(tmp_path / "flink.lzo").read()
    with lzofs.open(tmp_path / "flink.lzo", allow_unterminated=True) as opened:
        assert opened.read() == csv
    with pytest.raises(lzofs.DamageError, match="allow_truncated=True"):
        lzofs.open(tmp_path / "cut.lzo", allow_unterminated=True).read()


def test_a_crc_file_is_checked(tmp_path):
    stored = lzop(random.Random(2).randbytes(20_000), "--no-checksum")
    flipped = stored[:9000] + bytes([stored[9000] ^ 1]) + stored[9001:]
    path = write_tree(tmp_path, {"a.lzo": flipped, ".a.lzo.crc": hadoop_crc(stored)}) / "a.lzo"
    with pytest.raises(lzofs.DamageError, match="crc"):
        lzofs.open(path).read()
    assert len(lzofs.open(path, ignore_crc=True).read()) == 20_000


def test_mangled_bytes_give_the_content_or_damage(csv):
    rng, packed = random.Random(3), lzop(csv[:3000])
    for _ in range(1000):
        mangled = bytearray(packed)
        mangled[rng.randrange(rng.choice([60, len(packed)]))] = rng.randrange(256)
        try:
            assert lzofs.decompress(mangled) == csv[:3000]
        except lzofs.DamageError as error:
            assert error.offset <= len(packed)


@pytest.mark.parametrize("error", [KeyError("mine"), InterruptedError(), KeyboardInterrupt()])
def test_a_file_objects_exception_comes_back_as_itself(packed, error):
    class Failing(Pipe):
        def read(self, size):
            if self.data.tell() > 1_000_000:
                raise error
            return super().read(size)

    opened = lzofs.open(Failing(packed))
    with pytest.raises(type(error)) as raised:
        opened.read()
    assert raised.value is error
    with pytest.raises((type(error), OSError)):
        opened.read()


def test_a_missing_file_is_the_usual_error(table):
    with pytest.raises(FileNotFoundError) as raised:
        lzofs.open(f"{table}/missing.lzo")
    assert raised.value.filename == f"{table}/missing.lzo"


def test_bad_arguments_are_named(local_table):
    path = local_table / "day=1/a.csv.lzo"
    for error, message, arguments, keywords in [
        (IsADirectoryError, "day=1", [path.parent], {}),
        (ValueError, "invalid mode", [path, "a"], {}),
        (ValueError, "binary mode", [path], {"encoding": "utf-8"}),
        (ValueError, "unknown URL scheme", ["ftp://host/a.lzo"], {}),
        (ValueError, "for threads", [path], {"threads": 0}),
        (TypeError, "'split_size'", [path], {"split_size": 1}),
        (TypeError, "True or False", [path], {"allow_truncated": "no"}),
        (TypeError, "object with read", [3], {}),
        (TypeError, "must return bytes", [io.StringIO("text")], {}),
    ]:
        with pytest.raises(error, match=message):
            lzofs.open(*arguments, **keywords).read()


def test_a_member_of_a_streamed_tar_opens(local_table, csv):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        tar.add(local_table / "day=1/a.csv.lzo", "a")
    with tarfile.open(fileobj=io.BytesIO(archive.getvalue()), mode="r|") as tar:
        assert lzofs.open(tar.extractfile(tar.next())).read() == csv

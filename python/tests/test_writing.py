import array
import gc
import io
import os
import secrets

import pytest
from support import lzop, run, write_tree

import lzofs


@pytest.fixture(params=["disk", "s3"])
def target(request, tmp_path):
    folder = tmp_path if request.param == "disk" else f"s3://test/{secrets.token_hex(8)}"
    return f"{folder}/new.lzo"


def test_lzop_reads_what_is_written(csv, tmp_path):
    numbers = array.array("I", range(600_000))
    assert lzop(lzofs.compress(numbers), "-d") == numbers.tobytes()
    assert lzop(lzofs.compress(b""), "-d") == b""
    with lzofs.open(tmp_path / "a.lzo", "wt", encoding="utf-16", newline="\r\n") as file:
        file.write("größe\n")
    assert lzop((tmp_path / "a.lzo").read_bytes(), "-d") == "größe\r\n".encode("utf-16")


def test_w_replaces_and_x_refuses(target, csv):
    for mode, content in [("xb", b"first"), ("wb", csv)]:
        with lzofs.open(target, mode) as file:
            assert file.write(content) == file.tell() == len(content)
        assert lzofs.open(target).read() == content
    with pytest.raises(FileExistsError):
        lzofs.open(target, "xt")
    with pytest.raises(ValueError, match="closed"):
        file.write(b"more")


def test_replacing_follows_a_link_keeps_the_mode_and_drops_the_old_crc(tmp_path):
    write_tree(tmp_path, {"a.lzo": b"old", ".a.lzo.crc": b"crc\0\0\0\2\0sums"})
    (tmp_path / "a.lzo").chmod(0o600)
    (tmp_path / "link").symlink_to("a.lzo")
    lzofs.open(tmp_path / "link", "wb").close()
    assert sorted(os.listdir(tmp_path)) == ["a.lzo", "link"]
    assert (tmp_path / "a.lzo").stat().st_mode & 0o777 == 0o600
    assert lzofs.open(tmp_path / "a.lzo").read() == b""


@pytest.mark.parametrize(("mode", "row"), [("wb", b"row\n"), ("wt", "row\n")])
def test_an_exception_leaves_nothing_whole(target, mode, row):
    stream = io.BytesIO()
    for output in [target, stream]:
        with pytest.raises(KeyError), lzofs.open(output, mode) as file:
            file.write(row * 200_000)
            raise KeyError
        assert file.closed
    with pytest.raises(FileNotFoundError):
        lzofs.open(target)
    with pytest.raises(lzofs.DamageError, match="truncated"):
        lzofs.decompress(stream.getvalue())


@pytest.mark.parametrize("mode", ["wb", "wt"])
def test_a_forgotten_writer_leaves_no_file_and_warns(tmp_path, mode):
    with pytest.warns(RuntimeWarning, match="never closed"):
        lzofs.open(tmp_path / "a.lzo", mode)
        gc.collect()
    assert os.listdir(tmp_path) == []


def test_a_failed_write_comes_back_as_itself_and_cannot_be_finished(csv):
    class FailsOnce(io.BytesIO):
        error = KeyError("mine")

        def write(self, data):
            if self.tell() > 100_000 and self.error:
                self.error = None
                raise FailsOnce.error
            return super().write(data[:50_000])

    file = lzofs.open(output := FailsOnce(), "wb")
    with pytest.raises(KeyError) as raised:
        file.write(csv)
    assert raised.value is FailsOnce.error
    with pytest.raises(OSError, match="an earlier write failed"):
        file.close()
    with pytest.raises(lzofs.DamageError):
        lzofs.decompress(output.getvalue())


def test_a_replaced_file_gets_an_index_of_its_own(target, csv):
    with lzofs.open(target, "wb") as file:
        file.write(csv[:600_000])
    run("lzofs", "index", target)
    with lzofs.open(target, "wb") as file:
        file.write(csv[5:2_000_000])
    assert b"index current, 8 blocks" in run("lzofs", "index", "--check", target)

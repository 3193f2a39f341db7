"""Commands with time limits, mounts, test data, and what the real lzop makes of it."""

import bz2
import json
import os
import signal
import socket
import struct
import subprocess
import time
import zlib
from contextlib import contextmanager
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent.parent
TIME_LIMIT = 600


@contextmanager
def started(*command, **options):
    """Runs a command in a process group of its own, which is killed if the command lingers."""
    options = {"stdin": subprocess.DEVNULL, "start_new_session": True, **options}
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, status=0, **options):
    """Returns the output of a command, which must exit with `status`."""
    with started(*command, stdout=subprocess.PIPE, **options) as process:
        output, _ = process.communicate(timeout=TIME_LIMIT)
    assert process.returncode == status, f"{command} exited with {process.returncode}"
    return output


def wait_until(is_ready, *processes):
    deadline = time.monotonic() + TIME_LIMIT
    while not is_ready():
        for process in processes:
            assert process.poll() is None, f"{process.args} ended with {process.returncode}"
        assert time.monotonic() < deadline, f"not ready in time: {processes}"
        time.sleep(0.05)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def mounted(source, mountpoint, *options, enter=()):
    """`enter` is a command prefix that leads into another mount namespace."""
    run(*enter, "lzofs", "mount", source, mountpoint, "--index-dir", "none", *options)
    try:
        yield mountpoint
    finally:
        run(*enter, "lzofs", "unmount", "--lazy", mountpoint)


def stats(mountpoint, enter=()):
    return json.loads(run(*enter, "lzofs", "stats", "--json", mountpoint))


def pipeline(script, *arguments):
    return run("bash", "-o", "pipefail", "-c", script, "bash", *arguments)


def write_phones(path, rows):
    pipeline('benchmark_csv "$1" | lzop >"$2"', str(rows), path)


def parse_counts(output):
    lines = output.decode().splitlines()
    counts = {brand: int(rows) for brand, rows in map(str.split, lines)}
    assert len(counts) == len(lines), "a brand is listed twice"
    return counts


def counts_by_lzop(path):
    count = "{ rows[$4]++ } END { for (brand in rows) print brand, rows[brand] }"
    return parse_counts(pipeline('lzop -dc "$1" | awk -F, "$2"', path, count))


def lzop(content, *options):
    done = subprocess.run(["lzop", *options], input=content, capture_output=True, check=True)
    return done.stdout


def write_tree(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def lzo_deflate(text):
    """What Hadoop's LzoCodec writes: each of lzop's compressed blocks as a group of one chunk."""
    lzo, groups = lzop(text), b""
    for (offset,) in struct.iter_unpack(">Q", hadoop_index(lzo)):
        length, compressed_length, _ = struct.unpack_from(">III", lzo, offset)
        assert compressed_length < length, "this container has no stored blocks"
        groups += lzo[offset : offset + 8] + lzo[offset + 12 : offset + 12 + compressed_length]
    return groups or bytes(4)


def hadoop_crc(stored):
    sums = (zlib.crc32(stored[at : at + 512]) for at in range(0, len(stored), 512))
    return b"crc\0" + b"".join(number.to_bytes(4, "big") for number in [512, *sums])


def hadoop_index(lzo):
    """The .lzo.index of bytes that lzop wrote with its default options."""
    name_length_at, block_header = 33, struct.Struct(">III")
    offset = name_length_at + 1 + lzo[name_length_at] + 4
    index = b""
    while lzo[offset : offset + 4] != bytes(4):
        index += offset.to_bytes(8, "big")
        _, compressed_length, _ = block_header.unpack_from(lzo, offset)
        offset += block_header.size + compressed_length
    return index


def in_every_codec(text):
    """By file name, the same text in each codec that a table may hold."""
    import pyarrow

    def packed(codec):
        return pyarrow.compress(text, codec, asbytes=True)

    def in_a_group(codec):
        return struct.pack(">II", len(text), len(packed(codec))) + packed(codec)

    return {
        "a.lzo": lzop(text),
        "000000_0": lzop(text),
        "a.lzo_deflate": lzo_deflate(text),
        "a.snappy": in_a_group("snappy"),
        "a.lz4": in_a_group("lz4_raw"),
        "frames.lz4": packed("lz4"),
        "a.gz": packed("gzip"),
        "a.bz2": bz2.compress(text),
        "a.zst": packed("zstd"),
        "a.deflate": zlib.compress(text),
        "plain": text,
    }

"""`lzofs ls` on files that their formats' own writers made."""

import json

import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet
from support import in_every_codec, run, write_tree


def codecs(folder):
    files = json.loads(run("lzofs", "ls", "--json", folder))
    return {file["path"].rpartition("/")[2]: (file["format"], file["codec"]) for file in files}


def test_parquet_and_orc_give_the_codec_inside(tmp_path):
    # So many columns that the footer takes a second read.
    table, expected = pa.table({f"column {number}": [1, 2] for number in range(900)}), {}
    for codec in ["none", "snappy", "gzip", "zstd", "lz4", "brotli"]:
        pyarrow.parquet.write_table(table, tmp_path / f"{codec}.parquet", compression=codec)
        expected[f"{codec}.parquet"] = "parquet", codec.replace("brotli", "other")
    for codec, name in {"uncompressed": "none", "zlib": "deflate", "zstd": "zstd"}.items():
        pyarrow.orc.write_table(table, tmp_path / f"{codec}_0", compression=codec)
        expected[f"{codec}_0"] = "orc", name
    assert codecs(tmp_path) == expected


def test_text_gives_its_codec_with_or_without_a_suffix(tmp_path):
    files = in_every_codec(b"a row\n" * 100)
    names = {"lzo_deflate": "lzo", "gz": "gzip", "bz2": "bzip2", "zst": "zstd"}
    found = codecs(write_tree(tmp_path, files))
    for name in files:
        suffix = name.rpartition(".")[2]
        if suffix in ["lzo", "snappy", "lz4", "deflate", *names]:
            assert found[name] == ("text", names.get(suffix, suffix))
    assert {("text", "lzo"), ("text", "none")} <= {*found.values()}

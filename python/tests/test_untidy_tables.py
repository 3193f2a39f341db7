"""Random untidy tables: every way in gives the same files, or every one fails."""

import gzip
import json
import random
import subprocess
from contextlib import ExitStack

import duckdb
import fsspec
import pytest
from mock_bucket import mock_bucket
from support import lzop, mounted, run, write_tree

import lzofs

HEADER = b'"the\nid"\n'
FAILURES = OSError, duckdb.Error, subprocess.CalledProcessError


class Table:
    """Each file has one row, its number. `live` has those that the table must give."""

    def __init__(self, seed, is_bucket):
        self.rng, self.is_bucket = random.Random(seed), is_bucket
        self.files, self.live, self.links, self.excludes = {}, {}, {}, []
        self.unlistable, self.count = None, 0
        traits = [getattr(self, name) for name in dir(self) if name.startswith("trait_")]
        for number, trait in enumerate(self.rng.sample(traits, 7)):
            self.folder = f"dt={number}/"
            trait()
        self.folder = "dt=last/"
        self.add("a.csv.lzo")

    def add(self, *names, is_live=True, compress=lzop):
        for name in names:
            self.count += 1
            self.files[self.folder + name] = compress(b"%b%d\n" % (HEADER, self.count))
            if is_live:
                self.live[self.folder + name] = self.count

    def drop(self, *names):
        self.add(*names, is_live=False)

    def log(self, *names):
        entries = [json.dumps({"path": f"hdfs://nn/v=2/old/{name}"}) for name in names]
        self.files[f"{self.folder}_spark_metadata/0"] = "\n".join(["v1", *entries]).encode()

    def trait_names_like_hives(self):
        self.add(*(f"delta_2024_{month:02}/a.csv.lzo" for month in (1, 2, 12)), "b.csv.lzo")
        self.add(*(f"base_{date}/a.csv.lzo" for date in (2023, 2024, 20240101, 20240102)))

    def trait_replaced_writes(self):
        self.drop("delta_0000001_0000001_0000/a.csv.lzo", "base_0000001/a.csv.lzo")
        self.add("base_0000002_v0000031/a.csv.lzo", "delta_0000003_0000003_0000/a.csv.lzo")

    def trait_aborted_base(self):
        self.add("delta_0000001_0000001_0000/a.csv.lzo", "old.csv.lzo")
        self.drop("base_0000077/a.csv.lzo")
        self.excludes.append("base_0000077")

    def trait_unfinished_base(self):
        self.add("delta_0000001_0000001_0000/a.csv.lzo", "old.csv.lzo")
        name = self.rng.choice(["_tmp.0.lzo", "_temporary/0/a.lzo", "HIVE_UNION_SUBDIR_1/_tmp.0"])
        self.drop(f"base_0000003/{name}")
        self.files[f"{self.folder}base_0000003/000001_0"] = b""

    def trait_empty_base(self):
        self.drop("delta_0000001_0000001_0000/a.csv.lzo")
        self.add("delta_0000004_0000004_0000/a.csv.lzo")
        markers = ["_$folder$", "/"] if self.is_bucket else ["/_orc_acid_version"]
        self.files[f"{self.folder}base_0000003{self.rng.choice(markers)}"] = b""

    def trait_files_from_before_transactions(self):
        self.drop("000000_0.csv.lzo", "HIVE_UNION_SUBDIR_1/a.csv.lzo")
        self.add("base_0000001/a.csv.lzo")

    def trait_files_beside_deltas(self):
        self.add("000000_0.csv.lzo", "delta_0000001_0000001_0000/a.csv.lzo")

    def trait_spark_log(self):
        self.add("hr=1/a.csv.lzo", "hr=2/a.csv.lzo")
        self.drop("hr=1/failed.csv.lzo", "a.csv.lzo")
        self.log("hr=1/a.csv.lzo", "hr=2/a.csv")

    def trait_markers(self):
        self.add("b.csv.lzo")
        self.drop("_logs_2024.csv.lzo")
        self.drop("_temporary/0/b.csv.lzo", "c.csv.lzo._COPYING_", "_old.csv.lzo")
        self.files |= {f"{self.folder}{name}": b"" for name in ["_SUCCESS", "empty.csv.lzo"]}
        if self.is_bucket:
            self.files |= {f"{self.folder}{key}": b"" for key in ["b.csv.lzo/", "/", "/_SUCCESS"]}

    def trait_other_codecs(self):
        self.add("a.csv.gz", compress=gzip.compress)
        self.add("misnamed.csv")

    def trait_small_folders(self):
        self.add(*(f"hr={hour}/a.csv.lzo" for hour in range(6)))

    def fault_missing_file(self):
        self.add("hr=1/a.csv.lzo")
        self.files[f"{self.folder}hr=1/emptied.csv"] = b""
        lost = self.rng.choice(["hr=1/b.csv.lzo", "hr=2/a.csv.lzo", "hr=1/emptied.csv"])
        self.log("hr=1/a.csv.lzo", lost)

    def fault_in_a_name(self):
        if self.is_bucket:
            self.add(self.rng.choice(["/hr=1/b.csv.lzo", "a.csv.lzo/b.csv.lzo"]))
        else:
            self.trait_files_from_before_transactions()
            self.links[self.rng.choice(["dt=link", "dt=last/base_0000005"])] = "."

    def fault_unlistable_folder(self):
        self.unlistable = f"t/{self.folder}"


class Readers:
    """Each gives the numbers of the files that it finds."""

    def __init__(self, table, source, mountpoint, options):
        self.table, self.source, self.mountpoint = table, source, mountpoint
        self.options = {**options, "exclude": table.excludes, "index_dir": "none"}
        self.flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
        self.flags += [f"--exclude={glob}" for glob in table.excludes]
        # A source inside another must not count twice.
        self.sources = [source, f"{source}/dt=l*"]

    def command(self, *arguments):
        command = ["lzofs", *arguments, "--index-dir=none", *self.flags, *self.sources]
        return subprocess.run(command, capture_output=True, check=True, timeout=60).stdout

    def numbers(self, paths):
        return [self.table.live[path.removeprefix(f"{self.source}/")] for path in paths]

    def ls(self):
        return self.numbers(file["path"] for file in json.loads(self.command("ls", "--json")))

    def cat(self):
        rows = self.command("cat", "--table", "--header-lines=1").removeprefix(HEADER)
        return [*map(int, rows.splitlines())]

    def verify(self):
        files = json.loads(self.command("verify", "--table", "--json"))
        return self.numbers(file["path"] for file in files)

    def parts(self):
        return self.numbers(part.path for part in lzofs.parts(self.sources, **self.options))

    def fsspec(self):
        options = {"source": self.source, "skip_instance_cache": True, **self.options}
        fs = fsspec.filesystem("lzofs", **options)
        return [number_in(name, fs.cat(name)) for name in fs.find("/")]

    def mount(self):
        find = ["find", self.mountpoint, "-type", "f"]
        names = subprocess.run(find, capture_output=True, check=True, timeout=60).stdout
        return [number_in(name, run("cat", name)) for name in names.decode().splitlines()]

    def duckdb(self, globs=("**/*.csv", "**/*.gz")):
        files = [f"{self.mountpoint}/{glob}" for glob in globs if glob.endswith(self.suffixes())]
        query = "SELECT id FROM read_csv($files, header = true, names = ['id'], "
        query += "hive_partitioning = false)"
        return [row[0] for row in duckdb.execute(query, {"files": files}).fetchall()]

    def duckdb_on_every_name(self):
        return self.duckdb(["**/*"])

    def suffixes(self):
        has_gzip = any(name.endswith(".gz") for name in self.table.live)
        return "*", ".csv", *[".gz"] * has_gzip

    def all(self):
        on_the_mount = [self.mount, self.duckdb, self.duckdb_on_every_name]
        return [self.ls, self.cat, self.verify, self.parts, self.fsspec, *on_the_mount]


def number_in(name, content):
    content = gzip.decompress(content) if name.endswith(".gz") else content
    return int(content.removeprefix(HEADER))


@pytest.fixture
def readers_of(tmp_path):
    def serve(table):
        if table.is_bucket:
            objects = {f"t/{name}": content for name, content in table.files.items()}
            bucket = stack.enter_context(mock_bucket(objects))
            closed = table.unlistable or "nothing"
            bucket.on_listing = lambda _, keys: any(key.startswith(closed) for key in keys)
            source, options = "s3://mock/t", {"endpoint_url": bucket.endpoint}
        else:
            source, options = write_tree(tmp_path / "t", table.files), {}
            for name, target in table.links.items():
                (source / name).symlink_to(target)
        readers = Readers(table, str(source), tmp_path / "mount", options)
        flags = ["--table", f"--log-file={tmp_path}/log", *readers.flags]
        stack.enter_context(mounted(source, readers.mountpoint, *flags))
        return readers

    with ExitStack() as stack:
        yield serve


@pytest.mark.parametrize("seed", range(12))
def test_all_give_the_same_files(seed, readers_of):
    table = Table(seed, is_bucket=seed % 2 == 1)
    for read in readers_of(table).all():
        assert sorted(read()) == sorted(table.live.values()), read


@pytest.mark.parametrize("seed", range(12, 24))
def test_all_fail_on_what_cannot_be_read(seed, readers_of):
    table = Table(seed, is_bucket=seed % 2 == 1)
    faults = [table.fault_missing_file, table.fault_in_a_name]
    faults += [table.fault_unlistable_folder] * table.is_bucket
    faults[seed // 2 % len(faults)]()
    for read in readers_of(table).all():
        with pytest.raises(FAILURES):
            pytest.fail(f"{read.__name__} gave {read()}")

"""Runs the manual's code blocks as its pages have them, and checks its links.

A page's blocks run in order, in one folder that holds the sample data. The word after a block's
opening fence says what becomes of it:

    sh        Runs, and must succeed.
    console   The lines after `$ ` run, and must print the other lines.
    python    Runs as a program of its own, and must print the `text` block that follows, if any.
    sql       Runs in Spark's Hive, with the jar.
    rust      Is a doc test of the crate, by src/lib.rs.

Any other block fails the test, unless its fence says `no-run`, as those for installing and for a
cluster do. Spacing is not compared, and `...` stands for any text.
"""

import doctest
import io
import os
import random
import re
import secrets
import shutil
import struct
import subprocess
import sys
import tarfile
from dataclasses import dataclass

import pyarrow.parquet
import pytest
from s3 import upload
from support import EXAMPLES, lzop, run, write_phones, write_tree

TOP = EXAMPLES.parent
PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]
FENCED = re.compile(r"^( *)```([^\n]*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
SPARK_SETTINGS = """
spark.master local[2]
spark.ui.enabled false
spark.driver.host 127.0.0.1
spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1 -XX:+UseSerialGC
spark.hadoop.javax.jdo.option.ConnectionURL jdbc:derby:memory:m;create=true
"""
# What `hadoop jar` does, on the Hadoop that comes with Spark.
HADOOP = 'hadoop() { spark-class org.apache.hadoop.util.RunJar "${@:2}"; }\n'
# Reads each table that the statement has made.
IN_HIVE = """
import sys
from pyspark.sql import SparkSession

builder = SparkSession.builder.config("spark.jars", "lzofs-hadoop.jar")
spark = builder.enableHiveSupport().getOrCreate()
spark.sql(sys.argv[1])
for table in spark.catalog.listTables():
    print(table.name, spark.table(table.name).where("brand IS NOT NULL").count())
"""
JOB = b"""
from pyspark.sql import SparkSession

lines = SparkSession.builder.getOrCreate().read.text("data")
print(lines.count(), "rows in", lines.rdd.getNumPartitions(), "partitions")
"""


@dataclass
class Example:
    language: str
    code: str
    output: str | None = None


def examples_in(page):
    examples = []
    for _, fence, body in FENCED.findall(page.read_text()):
        if fence.endswith(" no-run"):
            continue
        if fence == "text" and examples and examples[-1].language == "python":
            examples[-1].output = body
        elif fence == "console":
            lines = body.splitlines(keepends=True)
            commands = [line.removeprefix("$ ") for line in lines if line.startswith("$ ")]
            output = [line for line in lines if not line.startswith("$ ")]
            examples.append(Example("sh", "".join(commands), "".join(output)))
        elif fence == "rust":
            assert f'include_str!("../docs/{page.name}")' in (TOP / "src/lib.rs").read_text()
        else:
            examples.append(Example(fence, body))
    return examples


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """The folder `data`, as the README's first task leaves it."""
    folder = tmp_path_factory.mktemp("sample")
    write_phones(folder / "phones.csv.lzo", 1_000_000)
    return folder


def write_backups(folder):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name, size in [("home/ann/film", 1 << 20), ("home/ann/notes.txt", 100)]:
            member = tarfile.TarInfo(name)
            member.size = size
            tar.addfile(member, io.BytesIO(random.Random(size).randbytes(size)))
    sound = lzop(packed.getvalue())
    damaged = sound[:400_000] + bytes(512) + sound[400_512:]
    write_tree(folder, {"backups/home.tar.lzo": sound, "damaged.tar.lzo": damaged})


def write_containers(folder):
    """An RCFile of the ids 1, 2 and 3, and a SequenceFile of one line, both under LzoCodec."""

    def text(string):
        return bytes([len(string)]) + string

    def packed(content):
        only_literals = bytes([17 + len(content)]) + content + b"\x11\0\0"
        return struct.pack(">II", len(content), len(only_literals)) + only_literals

    codec, sync = text(b"com.hadoop.compression.lzo.LzoCodec"), bytes(range(16))

    columns = struct.pack(">I", 1) + text(b"hive.io.rcfile.column.number") + text(b"1")
    ids = packed(bytes([1, 2, 3]))
    # The rows; the column's stored and plain lengths; and the length of each of its values.
    key = bytes([3, len(ids), 3]) + text(bytes([1, 1, 1]))
    lengths = struct.pack(">III", len(key) + len(ids), len(key), len(packed(key)))
    rcfile = b"RCF\1\1" + codec + columns + sync + lengths + packed(key) + ids

    header = b"SEQ\6" + text(b"org.apache.hadoop.io.Text") * 2 + b"\1\0" + codec + bytes(4) + sync
    key, value = text(b"key"), packed(text(b"a line"))
    sequence = header + struct.pack(">II", len(key + value), len(key)) + key + value
    write_tree(folder, {"old/orders/000000_0": rcfile, "old/logs/part-00000": sequence})


def set_up(page, folder, sample):
    """Writes what the pages speak of, and returns what stands in for each of their places."""
    (folder / "target").mkdir()
    (folder / "target/lzofs-hadoop.jar").symlink_to(os.environ["LZOFS_JAR"])
    if page.name == "README.md":
        return {}
    shutil.copytree(sample, folder / "data")
    if page.name == "hadoop-lzo.md":
        (folder / "lzofs-hadoop.jar").symlink_to(os.environ["LZOFS_JAR"])
        (folder / "job.py").write_bytes(JOB)
        for table in "phones", "calls":
            shutil.copytree(sample, folder / "warehouse" / table)
        return {"/warehouse": f"{folder}/warehouse"}
    write_backups(folder)
    write_containers(folder)

    rows = lzop(b"".join(b"%d\1Nokia\n" % number for number in range(1000)))
    files = {f"logs/phones/dt=2016-05-0{day}/000000_0.lzo": rows for day in (1, 2)}
    buckets = upload(write_tree(folder / "buckets", files | {"logs/phones/_SUCCESS": b""}))
    return {
        "s3://": f"{buckets}/",
        "hdfs://namenode:8020/": f"{os.environ['LZOFS_TEST_HDFS']}/{secrets.token_hex(8)}-",
        "/old/": f"{folder}/old/",
        "/new/": f"{folder}/new/",
    }


def with_places(text, places):
    """A place starts a word or a string, so `s3://new/` is only a bucket."""
    return re.sub(
        rf"(?<![^\s'\"])({'|'.join(places)})", lambda found: places.get(found[0], ""), text
    )


def run_example(example, places, **options):
    code = with_places(example.code, places)
    commands = {
        "sh": ["bash", "-e", "-c", HADOOP + code],
        "python": [sys.executable, "-c", code],
        "sql": [sys.executable, "-c", IN_HIVE, code],
    }
    assert example.language in commands, f"mark this block no-run:\n{example.code}"
    printed = run(*commands[example.language], **options).decode()
    if example.output is not None:
        shown = with_places(example.output, places)
        rules = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        is_as_shown = doctest.OutputChecker().check_output(shown, printed, rules)
        assert is_as_shown, f"{example.code}\nprinted\n{printed}\nand not\n{shown}"
    return printed


@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_in(page)], ids=lambda page: page.name
)
def test_the_examples_do_what_their_page_shows(page, sample, tmp_path):
    places = set_up(page, tmp_path, sample)
    write_tree(tmp_path, {"spark/spark-defaults.conf": SPARK_SETTINGS.encode()})
    environment = os.environ | {
        "LC_ALL": "C.UTF-8",
        "XDG_CACHE_HOME": str(tmp_path / "cache"),
        "XDG_STATE_HOME": str(tmp_path / "state"),
        "SPARK_CONF_DIR": str(tmp_path / "spark"),
        "SPARK_LOCAL_DIRS": str(tmp_path / "spark"),
        "SPARK_LOCAL_IP": "127.0.0.1",
    }
    try:
        printed = "".join(
            run_example(example, places, cwd=tmp_path, env=environment)
            for example in examples_in(page)
        )
    finally:
        # This fails where the page has left nothing mounted.
        unmount = ["lzofs", "unmount", "--lazy", tmp_path / "mnt"]
        subprocess.run(unmount, capture_output=True, timeout=60)

    if page.name == "convert.md":
        assert pyarrow.parquet.read_table(tmp_path / "new/orders")["id"].to_pylist() == [1, 2, 3]
        assert run("lzofs", "cat", "--table", tmp_path / "new/logs") == b"a line\n"
    if page.name == "hadoop-lzo.md":
        assert {"phones 1000000", "1000000 rows in 2 partitions"} <= set(printed.splitlines())
        assert len(list(tmp_path.glob("warehouse/*/phones.csv.lzo.index"))) == 2


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    broken, reached = [], set()
    for page in [*PAGES, TOP / "CHANGELOG.md"]:
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
            path, _, anchor = link.partition("#")
            target = (page.parent / path).resolve() if path else page
            if not target.exists() or (anchor and anchor not in anchors_in(target)):
                broken.append(f"{page.name}: {link}")
            if page == PAGES[0]:
                reached.add(target)
    assert broken == []
    assert reached >= set(PAGES[1:]), "the README must list every page"


def test_the_manual_names_every_option():
    manual = "".join(page.read_text() for page in PAGES)
    commands = re.findall(r"^## ([a-z]+) [A-Z[]", (TOP / "docs/commands.md").read_text(), re.M)
    helps = [run("lzofs", command, "--help").decode() for command in commands if command != "lzop"]
    options = set(re.findall(r"^ +(?:-\w, )?(--[a-z-]+)", "".join(helps), re.MULTILINE))
    assert "--dry-run" in options
    assert options - set(re.findall(r"--[a-z-]+", manual)) == set()

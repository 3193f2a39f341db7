import random

import pytest
from s3 import upload
from support import lzop, write_tree

ROWS = 300_000


@pytest.fixture(autouse=True)
def index_store(monkeypatch, tmp_path_factory):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="session")
def csv():
    """A header and 300,000 rows, in about 40 blocks."""
    rng = random.Random(12)
    rows = (f"{at},{rng.choice(['MI', 'Oppo'])},{rng.getrandbits(80):x}\n" for at in range(ROWS))
    return "".join(["id,brand,serial\n", *rows]).encode()


@pytest.fixture(scope="session")
def packed(csv):
    return lzop(csv)


@pytest.fixture(scope="session")
def local_table(packed, tmp_path_factory):
    files = {"day=1/a.csv.lzo": packed, "day=1/a.csv.lzo.index": b"stale", "_SUCCESS": b""}
    files |= {"day=2/empty.lzo": lzop(b""), "day=2/b.csv": lzop(b"id,brand,serial\n-1,MI,f\n")}
    return write_tree(tmp_path_factory.mktemp("_table"), files)


@pytest.fixture(scope="session")
def remote_table(local_table):
    return upload(local_table)


@pytest.fixture(params=["local_table", "remote_table"])
def table(request):
    """The rows of `csv`, and one more under a name that does not say LZO."""
    return str(request.getfixturevalue(request.param))


@pytest.fixture
def file(table):
    return f"{table}/day=1/a.csv.lzo"

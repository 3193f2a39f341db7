import pytest
from cluster import spark_cluster
from support import counts_by_lzop, write_phones

# Over 256 blocks, so that the index store keeps the table however quick the scan is.
ROWS = 2_000_000


@pytest.fixture(scope="session")
def phones(tmp_path_factory):
    """The benchmark CSV as lzop compresses it, alone in its folder."""
    path = tmp_path_factory.mktemp("data") / "phones.csv.lzo"
    write_phones(path, ROWS)
    return path


@pytest.fixture(scope="session")
def expected_counts(phones):
    counts = counts_by_lzop(phones)
    assert sum(counts.values()) == ROWS
    return counts


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    with spark_cluster(tmp_path_factory.mktemp("spark")) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def spark(cluster):
    with cluster.session() as spark:
        yield spark


@pytest.fixture
def source(tmp_path):
    folder = tmp_path / "source"
    folder.mkdir()
    return folder


@pytest.fixture
def mountpoint(tmp_path):
    return tmp_path / "the mount"

"""A standalone Spark master and two workers on 127.0.0.1, each worker in a mount namespace."""

import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import pyspark
from pyspark.sql import SparkSession
from support import free_port, is_listening, mounted, run, started, wait_until

SPARK_HOME = Path(pyspark.__file__).parent
WORKERS = 2
LOOPBACK = ["--host", "127.0.0.1", "--webui-port", "0"]


@dataclass
class Cluster:
    environment: dict[str, str]
    daemons: list[subprocess.Popen]
    # For each worker, the command prefix that enters its namespace.
    workers: list[list[str]]

    def submit(self, *arguments, **options):
        return run(SPARK_HOME / "bin/spark-submit", *arguments, env=self.environment, **options)

    @contextmanager
    def session(self):
        """A driver in this process. It holds all of the workers' cores until it ends."""
        builder = SparkSession.builder.config("spark.ui.showConsoleProgress", False)
        with mock.patch.dict(os.environ, self.environment), builder.getOrCreate() as spark:
            yield spark

    @contextmanager
    def mounted(self, source, mountpoint, shown="--views=plain", *options):
        """Gives the driver and each worker a fresh mount of its own, all at the same path."""
        with ExitStack() as stack:
            for enter in [(), *self.workers]:
                stack.enter_context(mounted(source, mountpoint, shown, *options, enter=enter))
            yield


def configure(folder, master_url):
    settings = {
        "spark.master": master_url,
        # Without a secret, any local user could run code through the master.
        "spark.authenticate": "true",
        "spark.authenticate.secret": secrets.token_hex(),
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        # A job waits for both workers, or the first one up would take all of a small one.
        "spark.cores.max": WORKERS,
        "spark.scheduler.minRegisteredResourcesRatio": "1.0",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "300s",
        "spark.sql.shuffle.partitions": WORKERS,
        "spark.sql.warehouse.dir": folder / "warehouse",
        "spark.log.level": "WARN",
    }
    lines = (f"{name} {value}\n" for name, value in settings.items())
    (folder / "spark-defaults.conf").write_text("".join(lines))
    return os.environ | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_CONF_DIR": str(folder),
        "SPARK_LOCAL_DIRS": str(folder),
        # The web UIs bind to this address too.
        "SPARK_LOCAL_IP": "127.0.0.1",
        # The jobs use no pandas, and spark-submit would mix this warning into their output.
        "PYTHONWARNINGS": "ignore:PySpark does not yet fully support pandas",
    }


@contextmanager
def mount_namespace():
    """Yields the command prefix that enters a new mount namespace."""
    is_root = os.geteuid() == 0
    unshare = ["unshare", "--mount", *([] if is_root else ["--map-root-user"])]
    # The holder lives until its input closes.
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with started(*unshare, "sh", "-c", "echo && exec cat", **pipes) as holder:
        assert holder.stdout.readline(), "this needs root, or unprivileged user namespaces"
        as_user = [] if is_root else ["--user", "--preserve-credentials"]
        yield ["nsenter", f"--target={holder.pid}", "--mount", *as_user]


@contextmanager
def spark_cluster(folder):
    port = free_port()
    master_url = f"spark://127.0.0.1:{port}"
    cluster = Cluster(configure(folder, master_url), [], [])

    with ExitStack() as stack:

        def start(name, *command):
            log = stack.enter_context((folder / f"{name}.log").open("wb"))
            daemon = started(*command, env=cluster.environment, stdout=log, stderr=log)
            cluster.daemons.append(stack.enter_context(daemon))
            return cluster.daemons[-1]

        spark_class = SPARK_HOME / "bin/spark-class"
        master = [spark_class, "org.apache.spark.deploy.master.Master", *LOOPBACK]
        wait_until(lambda: is_listening(port), start("master", *master, "--port", str(port)))

        worker = [spark_class, "org.apache.spark.deploy.worker.Worker", *LOOPBACK, "--cores", "1"]
        for name in (f"worker-{number}" for number in range(WORKERS)):
            enter = stack.enter_context(mount_namespace())
            cluster.workers.append(enter)
            start(name, *enter, *worker, "--memory", "1g", "--work-dir", folder / name, master_url)

        def all_registered():
            logs = (path.read_bytes() for path in folder.glob("worker-*.log"))
            return all(b"Successfully registered" in log for log in logs)

        wait_until(all_registered, *cluster.daemons)
        yield cluster

"""A real Dask scheduler and one-thread workers on this machine, which listen only on loopback."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from distributed import Client

ROOT = Path(__file__).parents[1]
_SECONDS_TO_START = 120
_NO_HTTP_PAGES = {
    f"DASK_DISTRIBUTED__{role}__HTTP__ROUTES": "[]" for role in ("SCHEDULER", "WORKER")
}


class LoopbackCluster:
    """The processes run in an empty folder, where no relative path leads to the user's files."""

    def __init__(self, folder: Path) -> None:
        self.scheduler: subprocess.Popen[bytes] | None = None
        self.workers: list[subprocess.Popen[bytes]] = []
        self.address = ""
        self._folder = folder

    def start(self, workers: int) -> None:
        self.scheduler = self._dask("scheduler", "--port", "0")
        self.workers = [self._dask("worker", "--nthreads=1", "--no-nanny") for _ in range(workers)]
        deadline = time.monotonic() + _SECONDS_TO_START
        while not self.address:
            if self.scheduler.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"no scheduler:\n{(self._folder / 'log').read_text()}")
            try:
                self.address = json.loads((self._folder / "scheduler.json").read_text())["address"]
            except (FileNotFoundError, ValueError):
                time.sleep(0.02)
        with Client(self.address, set_as_default=False) as client:
            if workers:
                client.wait_for_workers(workers, timeout=_SECONDS_TO_START)

    def kill(self) -> None:
        for process in filter(None, [*self.workers, self.scheduler]):
            process.kill()
            process.wait()

    def _dask(self, *arguments: str) -> subprocess.Popen[bytes]:
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *arguments, *local]
        with (self._folder / "log").open("ab") as log:
            return subprocess.Popen(
                [*command, "--scheduler-file", "scheduler.json"],
                cwd=self._folder,
                env=os.environ
                | _NO_HTTP_PAGES
                | {"PYTHONPATH": str(ROOT), "TMPDIR": str(self._folder)},
                stdout=log,
                stderr=log,
            )


@contextmanager
def loopback_cluster(workers: int) -> Iterator[LoopbackCluster]:
    with TemporaryDirectory() as folder:
        cluster = LoopbackCluster(Path(folder))
        try:
            cluster.start(workers)
            yield cluster
        finally:
            cluster.kill()

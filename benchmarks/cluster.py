"""Compare a Dask cluster of one-core workers with the local pool, and see what each could feed.

Each NETWORK is verified against PROP. One network makes one hard instance, and many a batch.
"""

import os
import time
from collections import Counter
from collections.abc import Sequence
from operator import sub
from typing import NamedTuple
from unittest.mock import patch

import click
import psutil
from distributed import Client
from threadpoolctl import threadpool_limits

from benchmarks.loopback_cluster import loopback_cluster
from benchmarks.printing import print_table
from starverify.analysis.batch.tasks import Task, verify_all
from starverify.cli.options.common import FILE_NAME, MethodChoice
from starverify.errors import InputError
from starverify.options import Method
from starverify.parallel.job import Job
from starverify.parallel.resources import Resources
from starverify.parallel.work import Slice


class Run(NamedTuple):
    """`busiest` is the processor time of the coordinator or of Dask's scheduler, the greater."""

    verdicts: list[str]
    seconds: float
    nodes: int
    busiest: float
    working: float

    def cells(self, base: "Run") -> list[str]:
        return [
            f"{self.seconds:.1f} s",
            f"{self.seconds / base.seconds:.2f}",
            f"{self.nodes / self.busiest:,.0f}",
            f"{self.working / self.busiest:,.0f}",
        ]


def measure(
    tasks: Sequence[Task], resources: Resources, scheduler: Sequence[int], workers: Sequence[int]
) -> Run:
    """`scheduler` and `workers` are the ids of Dask's processes."""
    dealt: Counter[str] = Counter()
    next_slice = Job.next_slice

    def counted(job: Job, workers: int, pace: float = 1.0) -> Slice:
        work = next_slice(job, workers, pace)
        dealt["nodes"] += len(work.nodes)
        return work

    def clocks() -> list[float]:
        ended_workers = os.times().children_user + os.times().children_system
        working = ended_workers + _processor_time(workers)
        return [time.perf_counter(), time.process_time(), _processor_time(scheduler), working]

    before = clocks()
    with patch.object(Job, "next_slice", counted):
        outcomes = [row.outcome for row in verify_all(tasks, resources=resources)]
    seconds, coordinating, scheduling, working = map(sub, clocks(), before)
    verdicts = []
    for outcome in outcomes:
        if isinstance(outcome, InputError):
            raise click.ClickException(str(outcome))
        verdicts.append(str(outcome.verdict))
    return Run(verdicts, seconds, dealt["nodes"], max(coordinating, scheduling), working)


def _processor_time(process_ids: Sequence[int]) -> float:
    times = [psutil.Process(each).cpu_times() for each in process_ids]
    return sum(each.user + each.system for each in times)


@click.command(help=__doc__)
@click.argument("prop", type=FILE_NAME)
@click.argument("networks", metavar="NETWORK...", type=FILE_NAME, nargs=-1, required=True)
@click.option("-m", "--method", type=MethodChoice(), default=Method.EXACT.value)
@click.option("-j", "--jobs", default=2, help="The workers on each side.")
def main(prop: str, networks: tuple[str, ...], method: Method, jobs: int) -> None:
    threadpool_limits(1)
    tasks = [Task(network, prop, method) for network in networks]
    local = measure(tasks, Resources(jobs), [], [])
    with loopback_cluster(jobs) as cluster, Client(cluster.address) as client:
        workers = [worker.pid for worker in cluster.workers]
        remote = measure(tasks, Resources(client=client), [cluster.scheduler.pid], workers)
    if remote.verdicts != local.verdicts:
        raise click.ClickException(f"the verdicts differ: {local.verdicts}, {remote.verdicts}")
    print_table(
        ["executor", "time", "ratio (at most 1.25)", "nodes a second of dealing", "cores to feed"],
        [["pool", *local.cells(local)], ["Dask", *remote.cells(local)]],
    )


if __name__ == "__main__":
    main()

"""What a computation may use."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from distributed import Client

THREAD_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@dataclass(frozen=True)
class Resources:
    """`jobs` processes on this machine, or as many threads of the Dask cluster behind `client`.

    `jobs` defaults to all that there are. `max_memory` is in bytes, for this process and its
    workers on this machine together, and defaults to what the machine or container can give.
    """

    jobs: int | None = None
    max_memory: int | None = None
    client: "Client | None" = None


ALL_CORES = Resources()

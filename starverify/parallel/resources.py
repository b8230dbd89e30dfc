"""What a computation may use."""

import os
from typing import TYPE_CHECKING, Any

from starverify.frozen import frozen

if TYPE_CHECKING:
    from distributed import Client

THREAD_VARIABLES = "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"


def usable_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


@frozen(eq=True)
class Resources:
    """`jobs` processes on this machine, or as many threads of the Dask cluster behind `client`.

    `jobs` defaults to all that there are. `max_memory` is in bytes, for this process and its
    workers on this machine together, and defaults to what the machine or container can give.
    The first `serial_seconds` of work are done in this process, since starting workers would cost
    shorter work more than it gains.
    """

    jobs: int | None = None
    max_memory: int | None = None
    client: "Client | None" = None
    serial_seconds: float = 0.03

    @property
    def processes(self) -> int:
        return self.jobs or usable_cores()

    def as_keywords(self) -> dict[str, Any]:
        """For the functions of the API."""
        return {"jobs": self.jobs, "max_memory": self.max_memory, "client": self.client}


ALL_CORES = Resources()

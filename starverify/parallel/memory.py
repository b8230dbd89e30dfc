"""How much memory this process and its workers hold, and how much they may."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

# A process can fill some tens of megabytes between two checks. Short work is never checked, and
# so does not wait for psutil to load.
SECONDS_BEFORE_CHECKS, SECONDS_BETWEEN_CHECKS = 0.1, 0.05

_DEFAULT_SHARE = 0.9
# Libraries reserve this much that they never touch, and some of them abort if they are refused.
_RESERVED_BYTES = 2**28


class _Hierarchy(NamedTuple):
    """Where one version of Linux's control groups states a limit, and the use that counts."""

    folder: str
    limit_file: str
    statistic: str


# By the controller's name in /proc/self/cgroup. The page cache does not count, since it is freed.
_HIERARCHIES = {
    "": _Hierarchy("sys/fs/cgroup", "memory.max", "anon"),
    "memory": _Hierarchy("sys/fs/cgroup/memory", "memory.limit_in_bytes", "total_rss"),
}


class Container(NamedTuple):
    limit: int
    statistics: Path
    statistic: str

    def free(self) -> int:
        words = self.statistics.read_text().split()
        return self.limit - int(words[words.index(self.statistic) + 1])


@cache
def containers(root: Path = Path("/")) -> list[Container]:
    """Each control group that limits this process, as those of Docker and SLURM do."""
    found = []
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if hierarchy := _HIERARCHIES.get(controller):
                for group in (Path(name), *Path(name).parents):
                    folder = root / hierarchy.folder / group.relative_to("/")
                    with suppress(OSError, ValueError):  # not visible from here, or no limit
                        limit = int((folder / hierarchy.limit_file).read_text())
                        group_of = Container(limit, folder / "memory.stat", hierarchy.statistic)
                        if limit < _machine_bytes() and group_of.free() <= limit:
                            found.append(group_of)
    return found


def share_in_use(max_memory: int | None) -> float:
    """The memory of this process and its workers, over their limit.

    The default limit is nine tenths of what they hold and what the machine or container has free.
    """
    import psutil

    # There are no workers until it has been imported, which is slow.
    workers = sys.modules["multiprocess"].active_children() if "multiprocess" in sys.modules else []
    processes = [os.getpid(), *(worker.pid for worker in workers)]

    def share_of(used: int) -> float:
        if max_memory:
            return used / max_memory
        free = min([psutil.virtual_memory().available, *(each.free() for each in containers())])
        return used / (_DEFAULT_SHARE * (used + max(free, 0)))

    share = share_of(sum(map(bytes_held, processes)))
    if share > 1 and len(processes) > 1 and sys.platform == "linux":
        share = share_of(sum(bytes_held(each, divide_shared=True) for each in processes))
    return share


def bytes_held(process_id: int, *, divide_shared: bool = False) -> int:
    """Forked processes share pages. Dividing those among them is slow, and needs Linux."""
    import psutil

    try:
        process = psutil.Process(process_id)
        return process.memory_full_info().pss if divide_shared else process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0


@contextmanager
def refusing_huge_allocations(max_memory: int | None) -> Iterator[None]:
    """Make an array that is beyond the limit a MemoryError, before one long call can fill it."""
    if sys.platform != "linux":
        yield
        return
    import resource

    whole = min([_machine_bytes(), *(each.limit for each in containers())])
    cap = (max_memory or int(_DEFAULT_SHARE * whole)) + _RESERVED_BYTES
    soft, hard = resource.getrlimit(resource.RLIMIT_DATA)
    if soft == resource.RLIM_INFINITY or cap < soft:
        resource.setrlimit(resource.RLIMIT_DATA, (cap, hard))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))


def _machine_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")

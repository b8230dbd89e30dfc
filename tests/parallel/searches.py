"""A search with known findings, and the faults that it can suffer."""

import os
import signal
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

import multiprocess
from threadpoolctl import threadpool_info

from starverify.parallel.job import Job
from starverify.parallel.scheduler import run_jobs

COORDINATOR = os.getpid()


@dataclass(frozen=True)
class Leaves:
    """A binary tree whose findings are its leaves. In a worker, it first suffers `fault`."""

    depth: int
    fault: object = None
    coordinator: int = COORDINATOR
    ballast: object = None

    def roots(self):
        return [""]

    def advance(self, nodes, budget):
        if self.fault and os.getpid() != self.coordinator:
            self.fault()
        leaves = []
        while nodes and not (leaves and time.monotonic() > budget.until):
            node = nodes.pop()
            if len(node) < self.depth:
                nodes += [node + "0", node + "1"]
            else:
                time.sleep(0.001)
                leaves.append((node, os.getpid()))
        return leaves, nodes


class Cache:
    alive: ClassVar = WeakSet()

    def __init__(self):
        self.alive.add(self)


@dataclass(frozen=True)
class Caching:
    """Takes this many slices, and finds how many searches hold a cache."""

    slices: int

    def roots(self):
        return [self.slices]

    def advance(self, nodes, budget):
        assert self.cache
        return len(Cache.alive), [left - 1 for left in nodes if left > 1]

    @cached_property
    def cache(self):
        return Cache()


class BlasThreads:
    """Finds the sizes of the thread pools, of a library that may be loaded only now."""

    def advance(self, nodes, budget):
        import_module("numpy")
        return {pool["num_threads"] for pool in threadpool_info()}, []


@dataclass(frozen=True)
class DieOnce:
    marker: Path

    def __call__(self):
        with suppress(FileExistsError):
            self.marker.touch(exist_ok=False)
            die()


@dataclass(frozen=True)
class Hold:
    """Fill this much memory, once in each process."""

    megabytes: int

    def __call__(self):
        if not _HELD:
            _HELD.append(b"x" * self.megabytes * 10**6)


_HELD = []


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def crash():
    os._exit(7)


def fail():
    raise KeyError("a fault of the search")


def exhaust_memory():
    raise MemoryError


def hang():
    time.sleep(600)


def explore(searches, resources, timeout=None):
    found = []
    job = Job(searches, lambda index, leaves: found.extend((index, *x) for x in leaves), timeout)
    assert list(run_jobs([job], resources)) == [job]
    assert not multiprocess.active_children()
    return job.ending, found


def every_leaf_once(found, depth):
    return sorted(leaf for _, leaf, _ in found) == [f"{n:0{depth}b}" for n in range(2**depth)]

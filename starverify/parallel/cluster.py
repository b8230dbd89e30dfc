"""An executor on a Dask cluster. Searches travel as messages, so no file system is shared."""

import pickle
import threading
import warnings
from collections import Counter, OrderedDict
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from starverify.errors import InputError, InternalError
from starverify.parallel.work import (
    KEPT_SEARCHES,
    Answer,
    OutOfMemory,
    Search,
    Slice,
    answer_in,
    perform,
    reply_with,
    use_one_thread,
)

_SECONDS_BETWEEN_HEADCOUNTS = 0.5
_SECONDS_FOR_HEADCOUNT = 0.25


class _Parcel(NamedTuple):
    """A search as plain pickle. Each thread unpacks its own, since searches are not thread-safe."""

    token: str
    release: str
    content: bytes


@dataclass
class _Placed:
    """A slice that holds a thread of a worker. That goes on even once it is no longer wanted."""

    work: Slice
    address: str | None
    is_wanted: bool = True


class Cluster:
    """Keeps one slice on each thread of each worker, and follows workers that come and go.

    Dask itself runs the slices of a dead worker again. Each slice is sent to a worker by name,
    since Dask would otherwise queue them all where their search already is.
    """

    # A message through the scheduler takes milliseconds.
    pace = 10.0

    def __init__(self, client: Client, most_threads: int | None = None) -> None:
        self._client = client
        self._tasks = client.get_executor(pure=False)
        self._most_threads = most_threads
        self._threads: dict[str, int] = {}
        # Holding the searches here keeps their ids from being used again.
        self._parcels: OrderedDict[int, tuple[Search, Future]] = OrderedDict()
        self._placed: dict[futures.Future[bytes], _Placed] = {}
        self._count_heads()

    @property
    def workers(self) -> int:
        """With no worker yet, one slice waits for the first, and its job's clock runs."""
        threads = max(sum(self._threads.values()), 1)
        return min(threads, self._most_threads or threads)

    def has_room(self) -> bool:
        return len(self._placed) < self.workers

    def submit(self, work: Slice) -> None:
        busy = Counter(placed.address for placed in self._placed.values())
        address = max(self._threads, key=lambda one: self._threads[one] - busy[one], default=None)
        place = {"workers": [address], "allow_other_workers": True} if address else {}
        rest = pickle.dumps((work.nodes, work.seconds, work.limit), pickle.HIGHEST_PROTOCOL)
        self._check_connection()
        with warnings.catch_warnings():
            # What Dask advises in place of a large task, `scatter`, is lost with its worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            parcel = self._parcel_of(work.search, place)
            task = self._tasks.submit(_reply_to, parcel, rest, **place)
        self._placed[task] = _Placed(work, address)

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        patience = max(min(timeout, self._next_headcount - monotonic()), 0)
        done, _ = futures.wait(self._placed, patience, futures.FIRST_COMPLETED)
        ended = [(task, self._placed.pop(task)) for task in done]
        if monotonic() > self._next_headcount:
            self._count_heads()
        return [(placed.work, _answer_of(task)) for task, placed in ended if placed.is_wanted]

    def abandon(self, work: Slice) -> None:
        for placed in self._placed.values():
            if placed.work is work:
                placed.is_wanted = False
        self._cancel_orphans()

    def close(self) -> None:
        """The client is its owner's, and stays open."""
        while self._placed:
            self._cancel(self._placed.popitem()[0])
        self._parcels.clear()

    def _parcel_of(self, search: Search, place: dict[str, Any]) -> Future:
        """The result of a task, which the scheduler can make again and workers pass around."""
        if id(search) not in self._parcels:
            packed = uuid4().hex, _release(), pickle.dumps(search, pickle.HIGHEST_PROTOCOL)
            parcel = self._client.submit(_Parcel, *packed, pure=False, **place)
            self._parcels[id(search)] = search, parcel
        self._parcels.move_to_end(id(search))
        if len(self._parcels) > KEPT_SEARCHES * self.workers:
            self._parcels.popitem(last=False)
        return self._parcels[id(search)][1]

    def _count_heads(self) -> None:
        self._check_connection()
        # A scheduler that is slow to answer must not hold up a deadline.
        with suppress(OSError):
            self._threads = self._client.nthreads(callback_timeout=_SECONDS_FOR_HEADCOUNT)
        self._next_headcount = monotonic() + _SECONDS_BETWEEN_HEADCOUNTS
        self._cancel_orphans()

    def _cancel_orphans(self) -> None:
        """Dask cannot stop a task that has begun, but these have no worker to begin on."""
        for task, placed in list(self._placed.items()):
            if not placed.is_wanted and placed.address not in self._threads:
                del self._placed[task]
                self._cancel(task)

    def _cancel(self, task: futures.Future[bytes]) -> None:
        if self._client.status == "running":
            task.cancel()

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise InternalError("the connection to the Dask scheduler was lost")


def _answer_of(task: futures.Future[bytes]) -> Answer:
    try:
        message = task.result()
    except KilledWorker:
        # Worker after worker died of it, which is how Dask enforces their memory limits.
        return OutOfMemory()
    except futures.CancelledError:
        raise InternalError("the Dask scheduler was lost, or has cancelled the work") from None
    except Exception as error:
        advice = "its scheduler and workers need the same starverify as this machine"
        raise InternalError(f"the cluster cannot run the work ({error}); {advice}") from error
    return answer_in(pickle.loads(message))


_of_this_thread = threading.local()


def _reply_to(parcel: _Parcel, rest: bytes) -> bytes:
    return pickle.dumps(reply_with(_perform_parcel, parcel, rest), pickle.HIGHEST_PROTOCOL)


def _perform_parcel(parcel: _Parcel, rest: bytes) -> Answer:
    if parcel.release != _release():
        raise InputError(f"a worker has starverify {_release()}, and this is {parcel.release}")
    searches = vars(_of_this_thread).setdefault("searches", OrderedDict())
    if parcel.token not in searches:
        searches[parcel.token] = pickle.loads(parcel.content)
        _limit_threads_once()
    searches.move_to_end(parcel.token)
    if len(searches) > KEPT_SEARCHES:
        searches.popitem(last=False)
    return perform(Slice(searches[parcel.token], *pickle.loads(rest)))


_limit_threads_once = cache(use_one_thread)


@cache
def _release() -> str:
    try:
        return version("starverify")
    except PackageNotFoundError:
        return "from a source tree"

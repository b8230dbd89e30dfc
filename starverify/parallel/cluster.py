"""An executor on a Dask cluster. Searches travel as messages, so no file system is shared."""

import pickle
import threading
import warnings
from collections import Counter, OrderedDict
from concurrent import futures
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from time import monotonic
from typing import Any, NamedTuple
from uuid import uuid4

from distributed import Client, Future, KilledWorker

from starverify import __version__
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

_SECONDS_BETWEEN_POLLS = 0.5
_POLL_TIMEOUT = 0.25
_MEMORY_KILLS = "worker-restart-memory"


class _PickledSearch(NamedTuple):
    """A search as plain pickle. Each thread unpacks its own, since searches are not thread-safe."""

    token: str
    release: str
    content: bytes


@dataclass
class _Submitted:
    """A slice that occupies a worker's thread, which it does even after it is abandoned."""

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
        self._pickled: OrderedDict[int, tuple[Search, Future]] = OrderedDict()
        self._submitted: dict[futures.Future[bytes], _Submitted] = {}
        self._poll_workers()

    @property
    def workers(self) -> int:
        """With no worker yet, one slice waits for the first, and its job's clock runs."""
        threads = max(sum(self._threads.values()), 1)
        return min(threads, self._most_threads or threads)

    def has_room(self) -> bool:
        return len(self._submitted) < self.workers

    def submit(self, work: Slice) -> None:
        busy = Counter(submitted.address for submitted in self._submitted.values())
        address = max(self._threads, key=lambda one: self._threads[one] - busy[one], default=None)
        place = {"workers": [address], "allow_other_workers": True} if address else {}
        rest = pickle.dumps((work.nodes, work.seconds, work.limit), pickle.HIGHEST_PROTOCOL)
        self._check_connection()
        with warnings.catch_warnings():
            # Dask advises `scatter` instead, but scattered data is lost when its worker dies.
            warnings.filterwarnings("ignore", "Sending large graph")
            pickled = self._pickled_search(work.search, place)
            task = self._tasks.submit(_reply_to, pickled, rest, **place)
        self._submitted[task] = _Submitted(work, address)

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        patience = max(min(timeout, self._next_poll - monotonic()), 0)
        done, _ = futures.wait(self._submitted, patience, futures.FIRST_COMPLETED)
        ended = [(task, self._submitted.pop(task)) for task in done]
        if monotonic() > self._next_poll:
            self._poll_workers()
        return [
            (submitted.work, _answer_of(task, self._client))
            for task, submitted in ended
            if submitted.is_wanted
        ]

    def abandon(self, work: Slice) -> None:
        for submitted in self._submitted.values():
            if submitted.work is work:
                submitted.is_wanted = False
        self._cancel_orphans()

    def close(self) -> None:
        """The client belongs to the caller, and stays open."""
        while self._submitted:
            self._cancel(self._submitted.popitem()[0])
        self._pickled.clear()

    def _pickled_search(self, search: Search, place: dict[str, Any]) -> Future:
        """The result of a task, which the scheduler can make again and workers pass around."""
        if id(search) not in self._pickled:
            packed = uuid4().hex, __version__, pickle.dumps(search, pickle.HIGHEST_PROTOCOL)
            pickled = self._client.submit(_PickledSearch, *packed, pure=False, **place)
            self._pickled[id(search)] = search, pickled
        self._pickled.move_to_end(id(search))
        if len(self._pickled) > KEPT_SEARCHES * self.workers:
            self._pickled.popitem(last=False)
        return self._pickled[id(search)][1]

    def _poll_workers(self) -> None:
        self._check_connection()
        # A scheduler that is slow to answer must not hold up a deadline.
        with suppress(OSError):
            self._threads = self._client.nthreads(callback_timeout=_POLL_TIMEOUT)
        self._next_poll = monotonic() + _SECONDS_BETWEEN_POLLS
        self._cancel_orphans()

    def _cancel_orphans(self) -> None:
        """Dask cannot stop a task that has begun, but these have no worker to begin on."""
        for task, submitted in list(self._submitted.items()):
            if not submitted.is_wanted and submitted.address not in self._threads:
                del self._submitted[task]
                self._cancel(task)

    def _cancel(self, task: futures.Future[bytes]) -> None:
        if self._client.status == "running":
            task.cancel()

    def _check_connection(self) -> None:
        if self._client.status != "running":
            raise InternalError("the connection to the Dask scheduler was lost")


def _answer_of(task: futures.Future[bytes], client: Client) -> Answer:
    try:
        message = task.result()
    except KilledWorker as error:
        # Dask raises this whatever killed the workers, but logs the kills for its memory limit.
        address = error.last_worker.address
        if any(event["worker"] == address for _, event in client.get_events(_MEMORY_KILLS)):
            return OutOfMemory()
        cause = f"Dask workers keep dying, the last at {address}; their logs may say why"
        raise InternalError(cause) from None
    except futures.CancelledError:
        raise InternalError("the Dask scheduler was lost, or has cancelled the work") from None
    except Exception as error:
        advice = "its scheduler and workers need the same starverify as this machine"
        raise InternalError(f"the cluster cannot run the work ({error}); {advice}") from error
    return answer_in(pickle.loads(message))


_of_this_thread = threading.local()


def _reply_to(pickled: _PickledSearch, rest: bytes) -> bytes:
    return pickle.dumps(reply_with(_perform_pickled, pickled, rest), pickle.HIGHEST_PROTOCOL)


def _perform_pickled(pickled: _PickledSearch, rest: bytes) -> Answer:
    if pickled.release != __version__:
        raise InputError(f"a worker has starverify {__version__}, and this is {pickled.release}")
    searches = vars(_of_this_thread).setdefault("searches", OrderedDict())
    if pickled.token not in searches:
        searches[pickled.token] = pickle.loads(pickled.content)
        _limit_threads_once()
    searches.move_to_end(pickled.token)
    if len(searches) > KEPT_SEARCHES:
        searches.popitem(last=False)
    return perform(Slice(searches[pickled.token], *pickle.loads(rest)))


_limit_threads_once = cache(use_one_thread)

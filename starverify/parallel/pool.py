"""An executor on worker processes, each with a pipe of its own.

`multiprocess.Pool` loses the task of a killed worker and can then hang. Here the coordinator
keeps each slice until it is answered, and waits on the workers' sentinels as well as their pipes.
"""

import pickle
import signal
import traceback
from collections import OrderedDict
from contextlib import suppress
from math import inf
from time import monotonic
from typing import Any

import multiprocess
from multiprocess.connection import wait
from threadpoolctl import threadpool_limits

from starverify.errors import InternalError
from starverify.parallel.work import Answer, Lost, Search, Slice, perform

# A worker keeps this many searches, so that a slice need not bring its network along.
_KEPT_SEARCHES = 4
# An abandoned slice gets this long to end, since that is cheaper than a new process.
_GRACE_SECONDS = 0.1


class Pool:
    def __init__(self, workers: int, start_method: str | None = None) -> None:
        self.workers = workers
        self._context = multiprocess.get_context(start_method)
        self._crew: list[_Worker] = []

    def has_room(self) -> bool:
        return sum(worker.work is not None for worker in self._crew) < self.workers

    def submit(self, work: Slice) -> None:
        idle = [worker for worker in self._crew if worker.work is None]
        if not idle:
            idle = [_Worker(self._context, self._crew)]
            self._crew += idle
        max(idle, key=lambda worker: id(work.search) in worker.searches).begin(work)

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        busy = [(worker, worker.work) for worker in self._crew if worker.work is not None]
        timeout = min([timeout, *(worker.kill_at - monotonic() for worker, _ in busy)])
        signals = [end for worker, _ in busy for end in (worker.pipe, worker.process.sentinel)]
        ready = wait(signals, max(timeout, 0))
        answers = []
        for worker, work in busy:
            is_wanted = worker.kill_at == inf
            if worker.pipe in ready or worker.process.sentinel in ready:
                answer = worker.finish()
                if isinstance(answer, Lost):
                    self._crew.remove(worker)
                if is_wanted:
                    answers.append((work, answer))
            elif monotonic() > worker.kill_at:
                worker.kill()
                self._crew.remove(worker)
        return answers

    def abandon(self, work: Slice) -> None:
        for worker in self._crew:
            if worker.work is work:
                worker.kill_at = monotonic() + _GRACE_SECONDS

    def close(self) -> None:
        while self._crew:
            self._crew.pop().kill()


class _Worker:
    """The coordinator's end of one process."""

    def __init__(self, context: Any, others: list["_Worker"]) -> None:
        self.work: Slice | None = None
        self.kill_at = inf
        # Holding the searches here keeps their ids from being used again.
        self.searches: OrderedDict[int, Search] = OrderedDict()
        self.pipe, far_end = context.Pipe()
        forks = context.get_start_method() == "fork"
        inherited = [worker.pipe for worker in (*others, self)] if forks else []
        self.process = context.Process(target=_serve, args=(far_end, inherited), daemon=True)
        self.process.start()
        far_end.close()

    def begin(self, work: Slice) -> None:
        self.work, self.kill_at = work, inf
        key = id(work.search)
        news = {} if key in self.searches else {key: work.search}
        self.searches.update(news)
        self.searches.move_to_end(key)
        if len(self.searches) > _KEPT_SEARCHES:
            self.searches.popitem(last=False)
        message = (news, list(self.searches), work.nodes, work.seconds, work.limit)
        # If the worker has died, its sentinel says so.
        with suppress(ConnectionError):
            self.pipe.send_bytes(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))

    def finish(self) -> Answer:
        self.work = None
        try:
            answer: Answer | InternalError = pickle.loads(self.pipe.recv_bytes())
        except (EOFError, OSError):
            return Lost(self.kill())
        if isinstance(answer, InternalError):
            raise answer
        return answer

    def kill(self) -> int | None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        exit_code: int | None = self.process.exitcode
        self.process.close()
        return exit_code


def _serve(pipe: Any, inherited: list[Any]) -> None:
    # With no other copy of the coordinator's ends open, its death ends this loop.
    for end in inherited:
        end.close()
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threadpool_limits(1)
    searches: dict[int, Search] = {}
    with suppress(EOFError, ConnectionError):
        while True:
            news, keys, nodes, seconds, limit = pickle.loads(pipe.recv_bytes())
            searches = {key: (searches | news)[key] for key in keys}
            answer: Answer | InternalError
            try:
                answer = perform(Slice(searches[keys[-1]], nodes, seconds, limit))
            except Exception:
                answer = InternalError(f"a worker failed:\n{traceback.format_exc()}")
            pipe.send_bytes(pickle.dumps(answer, pickle.HIGHEST_PROTOCOL))

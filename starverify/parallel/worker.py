"""One worker process: the coordinator's end of it, and the loop that it runs."""

import os
import pickle
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import Any

import multiprocess

from starverify.parallel.work import (
    KEPT_SEARCHES,
    Answer,
    Lost,
    OutOfMemory,
    Search,
    Slice,
    pack_answer,
    perform,
    unpack_answer,
    use_one_thread,
)

_OUT_OF_MEMORY_EXIT_CODE = 12


class Worker:
    """`work` is the slice that it is busy with. An abandoned slice has a time to `kill_at`."""

    def __init__(self, context: Any) -> None:
        self.work: Slice | None = None
        self.kill_at = inf
        # Holding the searches here keeps their ids from being used again.
        self.searches: dict[int, Search] = {}
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
        with _ctrl_c_held(context), far_end:
            self.process.start()

    def begin(self, work: Slice) -> None:
        key = id(work.search)
        news = {} if key in self.searches else {key: work.search}
        keys = [*(other for other in self.searches if other != key), key][-KEPT_SEARCHES:]
        message = (news, keys, work.nodes, work.seconds, work.limit)
        packed = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
        self.searches = {each: (self.searches | news)[each] for each in keys}
        self.work, self.kill_at = work, inf
        # If the worker has died, its sentinel says so.
        with suppress(ConnectionError):
            self.pipe.send_bytes(packed)

    def finish(self) -> Answer:
        """The answer, once the pipe or the sentinel is ready."""
        self.work = None
        try:
            return unpack_answer(self.pipe.recv_bytes())
        except MemoryError:
            self.kill()
            return OutOfMemory()
        except (EOFError, OSError):
            exit_code = self.kill()
            return OutOfMemory() if exit_code == _OUT_OF_MEMORY_EXIT_CODE else Lost(exit_code)

    def is_killed(self) -> bool:
        return bool(self.pipe.closed)

    def kill(self) -> int | None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        exit_code: int | None = self.process.exitcode
        self.process.close()
        return exit_code


@contextmanager
def _ctrl_c_held(context: Any) -> Iterator[None]:
    """A terminal interrupts the workers too, and one that is starting would print a traceback."""
    if sys.platform == "win32":
        yield
        return
    if context.get_start_method() != "fork":
        from multiprocess import resource_tracker

        # Its own start lets the signal through again.
        resource_tracker.ensure_running()
    former = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)


def _serve(pipe: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    _end_with_coordinator()
    use_one_thread()
    searches: dict[int, Search] = {}
    try:
        while True:
            news, keys, *work = pickle.loads(pipe.recv_bytes())
            searches = {key: (searches | news)[key] for key in keys}
            pipe.send_bytes(pack_answer(perform, Slice(searches[keys[-1]], *work)))
    except MemoryError:
        # Half a message may be left in the pipe, so there is no going on.
        os._exit(_OUT_OF_MEMORY_EXIT_CODE)
    except (EOFError, OSError):
        return


def _end_with_coordinator() -> None:
    """The coordinator's death closes a pipe, and the system then sends this process SIGIO."""
    if sys.platform == "win32":
        return
    import fcntl

    coordinator = multiprocess.parent_process()
    # On Linux the default is to end the process, which works even in the middle of compiled code.
    signal.signal(signal.SIGIO, signal.SIG_DFL if sys.platform == "linux" else _leave)
    fcntl.fcntl(coordinator.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(coordinator.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    if not coordinator.is_alive():
        _leave()


def _leave(*_: object) -> None:
    os._exit(0)

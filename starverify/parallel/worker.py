"""One worker process: the main process's end of it, and the loop that it runs."""

import gc
import os
import pickle
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from time import monotonic
from types import SimpleNamespace
from typing import Any

import multiprocess

from starverify.parallel.work import (
    KEPT_SEARCHES,
    Answer,
    Lost,
    OutOfMemory,
    Search,
    Slice,
    answer_in,
    perform,
    reply_with,
    use_one_thread,
)

_OUT_OF_MEMORY_EXIT_CODE = 12
# A slice with no time left still gets this long to be sent, which is cheaper than a new process.
_GRACE_SECONDS = 0.1
_LONGEST_WRITE = 10**6
_BROKEN_OFF = EOFError, OSError, pickle.UnpicklingError


class Worker:
    """`work` is the slice that it is busy with. If that is abandoned, it is killed at `kill_at`."""

    def __init__(self, context: Any) -> None:
        self.work: Slice | None = None
        self.kill_at = inf
        # Holding the searches here keeps their ids from being used again.
        self.searches: dict[int, Search] = {}
        self.pipe, far_end = socket.socketpair()
        self.process = context.Process(target=_serve, args=(far_end,), daemon=True)
        try:
            with _signals_held(context), far_end:
                self.process.start()
        except BaseException:
            if self.process.pid:
                self.kill()
            self.pipe.close()
            raise

    def begin(self, work: Slice) -> None:
        """Raises TimeoutError if the slice's time runs out while it is being sent."""
        key = id(work.search)
        unsent = {} if key in self.searches else {key: work.search}
        keys = [*(other for other in self.searches if other != key), key][-KEPT_SEARCHES:]
        self.searches = {each: (self.searches | unsent)[each] for each in keys}
        self.work, self.kill_at = work, inf
        try:
            _send(self.pipe, (unsent, keys, work.nodes, work.seconds, work.limit), work.limit)
        except ConnectionError:
            # The worker has died, and its sentinel says so.
            pass
        except BaseException:
            # Half a message is in the pipe.
            self.kill()
            raise

    def finish(self) -> Answer:
        """The answer, once the pipe or the sentinel is ready."""
        self.work = None
        try:
            return answer_in(_receive(self.pipe))
        except MemoryError:
            self.kill()
            return OutOfMemory()
        except _BROKEN_OFF:
            exit_code = self.kill()
            return OutOfMemory() if exit_code == _OUT_OF_MEMORY_EXIT_CODE else Lost(exit_code)

    def is_killed(self) -> bool:
        return self.pipe.fileno() < 0

    def kill(self) -> int | None:
        self.process.kill()
        self.process.join()
        self.pipe.close()
        exit_code: int | None = self.process.exitcode
        self.process.close()
        return exit_code


def _send(pipe: socket.socket, message: object, seconds: float = inf) -> None:
    """As a stream, so that large arrays are not copied, and a signal can come in between."""
    deadline = monotonic() + max(seconds, 0) + _GRACE_SECONDS

    def write(piece: bytes) -> None:
        pipe.settimeout(min(max(deadline - monotonic(), 0.001), _LONGEST_WRITE))
        pipe.sendall(piece)

    pickle.dump(message, SimpleNamespace(write=write), pickle.HIGHEST_PROTOCOL)
    pipe.settimeout(None)


def _receive(pipe: socket.socket) -> Any:
    """The two ends take turns, so the buffer never holds a part of the next message."""
    with pipe.makefile("rb") as stream:
        return pickle.load(stream)


@contextmanager
def _signals_held(context: Any) -> Iterator[None]:
    """A worker that is starting would lose a signal, or answer it with a traceback."""
    if sys.platform == "win32":
        yield
        return
    if context.get_start_method() != "fork":
        from multiprocess import resource_tracker

        # Its own start lets the signals through again.
        resource_tracker.ensure_running()
    former = signal.pthread_sigmask(
        signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM, signal.SIGALRM]
    )
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, former)


def _serve(pipe: socket.socket) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if sys.platform != "win32":
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        _end_with_parent()
    # A collection would write to the objects that a fork inherits, and so copy all their pages.
    gc.freeze()
    use_one_thread()
    searches: dict[int, Search] = {}
    try:
        while True:
            unsent, keys, *work = _receive(pipe)
            searches = {key: (searches | unsent)[key] for key in keys}
            _send(pipe, reply_with(perform, Slice(searches[keys[-1]], *work)))
    except MemoryError:
        # Half a message may be left in the pipe, so the worker cannot continue.
        os._exit(_OUT_OF_MEMORY_EXIT_CODE)
    except _BROKEN_OFF:
        return


def _end_with_parent() -> None:
    """The main process's death closes a pipe, and the system then sends this process SIGIO."""
    import fcntl

    parent = multiprocess.parent_process()
    # On Linux the default is to end the process, which works even in the middle of compiled code.
    signal.signal(signal.SIGIO, signal.SIG_DFL if sys.platform == "linux" else _leave)
    fcntl.fcntl(parent.sentinel, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(parent.sentinel, fcntl.F_SETFL, os.O_ASYNC)
    if not parent.is_alive():
        _leave()


def _leave(*_: object) -> None:
    os._exit(0)

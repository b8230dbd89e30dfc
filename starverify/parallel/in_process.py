"""The executor for work that is too small to be worth a process."""

from functools import partial
from math import inf
from time import monotonic

from starverify.errors import OutOfMemoryError, OutOfTimeError
from starverify.parallel.memory import SECONDS_BEFORE_CHECKS, SECONDS_BETWEEN_CHECKS, share_in_use
from starverify.parallel.watch import watched
from starverify.parallel.work import Answer, GivenBack, OutOfMemory, Slice, perform


class InProcess:
    """Works in the caller's own process, when it is asked for answers."""

    workers = 1
    pace = 1.0

    def __init__(self, max_memory: int | None) -> None:
        self._max_memory = max_memory
        self._next_check = inf
        self._work: Slice | None = None

    def has_room(self) -> bool:
        return self._work is None

    def submit(self, work: Slice) -> None:
        self._work = work
        # The wait counts from the first slice, since the reading before it has its own checks.
        self._next_check = min(self._next_check, monotonic() + SECONDS_BEFORE_CHECKS)

    def collect(self, timeout: float) -> list[tuple[Slice, Answer]]:
        work, self._work = self._work, None
        return [] if work is None else [(work, self._answer(work))]

    def abandon(self, work: Slice) -> None:
        self._work = None

    def close(self) -> None:
        self._work = None

    def _answer(self, work: Slice) -> Answer:
        if monotonic() > self._next_check:
            self._next_check = monotonic() + SECONDS_BETWEEN_CHECKS
            if share_in_use(self._max_memory) > 1:
                return OutOfMemory()
        try:
            return watched(partial(perform, work), work.limit, self._max_memory)
        except OutOfMemoryError:
            return OutOfMemory()
        except OutOfTimeError:
            return GivenBack()

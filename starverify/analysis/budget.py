"""Apply a search's limits to the work before it too, such as reading the files."""

from collections.abc import Callable
from math import inf
from time import monotonic
from typing import TypeVar

from starverify.errors import LimitError
from starverify.options import Arithmetic, Method
from starverify.parallel.job import Ending
from starverify.parallel.resources import Resources
from starverify.parallel.watch import watched
from starverify.verification.result import Result, Seconds, Verdict, reason_for

Value = TypeVar("Value")


class ResourceBudget:
    """The time and the memory for one instance. The search gets the `seconds_left`."""

    def __init__(self, timeout: float | None, resources: Resources) -> None:
        self.resources = resources
        self.spent = 0.0
        self._timeout = inf if timeout is None else timeout

    @property
    def seconds_left(self) -> float:
        return self._timeout - self.spent

    def spend(self, work: Callable[[], Value]) -> Value:
        """Raises LimitError."""
        start = monotonic()
        try:
            return watched(work, self.seconds_left, self.resources.max_memory)
        finally:
            self.spent += monotonic() - start

    def unknown(self, method: Method, arithmetic: Arithmetic, error: LimitError) -> Result:
        """The result of an instance whose search never began."""
        seconds = Seconds(reach=self.spent, check=0.0)
        reason = reason_for(Ending.of(error))
        return Result(method, Verdict.UNKNOWN, reason, 0, 0, seconds, 0.0, arithmetic=arithmetic)

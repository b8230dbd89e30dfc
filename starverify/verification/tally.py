"""The running totals of a job's searches."""

from collections.abc import Callable
from typing import Any

from starverify.methods.batches import Examined
from starverify.methods.problem import Findings
from starverify.verification.result import Progress, Seconds


class Tally:
    """Each of the `searches` counts for an equal share of the whole."""

    def __init__(self, searches: int, on_progress: Callable[[Progress], None] | None) -> None:
        self.stars = self.lps = 0
        self.settled = self._work_seconds = self._check_seconds = 0.0
        self._searches, self._on_progress = searches, on_progress

    def add(self, found: Findings | Examined[Any]) -> None:
        self.stars += found.stars
        self.lps += found.lps
        self.settled = min(self.settled + found.settled / self._searches, 1.0)
        self._work_seconds += found.seconds
        self._check_seconds += found.check_seconds
        if self._on_progress:
            self._on_progress(Progress(self.settled, self.stars, self.lps))

    def add_checking(self, seconds: float) -> None:
        self._work_seconds += seconds
        self._check_seconds += seconds

    def seconds(self, elapsed: float) -> Seconds:
        """Divide the wall-clock time as the work was divided."""
        checking = self._check_seconds / self._work_seconds if self._work_seconds else 0.0
        return Seconds(elapsed * (1 - checking), elapsed * checking)

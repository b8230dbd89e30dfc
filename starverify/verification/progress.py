"""The running totals of a job's searches."""

from collections.abc import Callable
from typing import Any

from starverify.methods.problem import BatchFindings, Findings
from starverify.verification.result import Progress, Seconds, Statistics


class ProgressMeter:
    """Each of the `searches` counts for an equal share of the whole."""

    def __init__(self, searches: int, on_progress: Callable[[Progress], None] | None) -> None:
        self._stars = self._lps = 0
        self._settled = self._work_seconds = self._check_seconds = 0.0
        self._searches, self._on_progress = searches, on_progress

    def add(self, found: Findings | BatchFindings[Any]) -> None:
        self._stars += found.stars
        self._lps += found.lps
        self._settled = min(self._settled + found.settled / self._searches, 1.0)
        self._work_seconds += found.seconds
        self._check_seconds += found.check_seconds
        if self._on_progress:
            self._on_progress(Progress(self._settled, self._stars, self._lps))

    def add_checking(self, seconds: float) -> None:
        self._work_seconds += seconds
        self._check_seconds += seconds

    def statistics(self, elapsed: float, *, is_finished: bool) -> Statistics:
        """The wall-clock time is split between reaching and checking as the work was."""
        checking = self._check_seconds / self._work_seconds if self._work_seconds else 0.0
        seconds = Seconds(elapsed * (1 - checking), elapsed * checking)
        return Statistics(self._stars, self._lps, seconds, 1.0 if is_finished else self._settled)

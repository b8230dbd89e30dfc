"""Search for the largest safe radius, as a whole number of steps, within a time limit.

A probe verifies one radius. Near the true radius a complete method can take arbitrarily long, so
the search is iterative deepening: each round gives a probe more time than the last. A round raises
the proved radius and lowers the refuted one, each by exponential search and then bisection.
Before the rounds, a quick attack that does no proving finds a first refuted radius.
"""

from collections.abc import Callable, Iterator
from math import inf
from time import monotonic
from typing import TypeAlias

from starverify.errors import InternalError
from starverify.verification.result import Reason, Result, Verdict

_FIRST_LIMIT = 0.25
_GROWTH = 4
# An attack succeeds early or not at all, so it gets only this share of a proof's time.
_ATTACK_SHARE = 0.25
# Stop bisecting towards a probe that timed out once the gap is this share of the proved step.
_SMALLEST_GAP = 0.005
# Hunts begin at these shares of the open gap below the refuted step.
_HUNTED_SHARES = 1 / 4, 1 / 8, 1 / 16, 1 / 32
# The quick attack may take this share of the whole time.
_FIRST_ATTACK_SHARE = 0.4

# Like a probe, but None if it finds no counterexample.
QuickAttack: TypeAlias = Callable[[int, float], tuple[Result, int] | None]


class RadiusSearch:
    """`safe` is the highest step that was proved, or 0. `unsafe` is the lowest that was refuted.

    `probe` gets a step and its seconds. It returns its result and, with a counterexample, the
    lowest step whose region contains it.
    """

    def __init__(
        self,
        probe: Callable[[int, float], tuple[Result, int]],
        last: int,
        timeout: float | None = None,
        clock: Callable[[], float] = monotonic,
    ) -> None:
        self.safe = 0
        self.unsafe: int | None = None
        self._probe, self._last, self._clock = probe, last, clock
        self._deadline = clock() + (inf if timeout is None else timeout)
        self._undecided: dict[int, Reason] = {}
        self._failed_within: dict[int, float] = {}
        self._quickest = inf

    @property
    def reason(self) -> Reason | None:
        """Why the step after `safe` is undecided, if it is."""
        if self.safe + 1 == self._upper_end:
            return None
        return self._undecided.get(self.safe + 1, Reason.TIMEOUT)

    def narrow(self, *, is_complete: bool, attack: QuickAttack | None = None) -> Iterator[Result]:
        """Search, and yield each probe's result after updating `safe` and `unsafe`."""
        if attack:
            yield from self._attack_first(attack)
        for step, limit in self._plan(is_complete):
            yield self._try(step, limit)

    def _attack_first(self, attack: QuickAttack) -> Iterator[Result]:
        """Grow the step until the attack succeeds, and then bisect."""
        deadline = self._clock() + _FIRST_ATTACK_SHARE * self._seconds_left
        missed = 0
        while missed + 1 < self._upper_end and (seconds := deadline - self._clock()) > 0:
            grown = min(max(_GROWTH * missed, _GROWTH**2), self._last)
            step = (missed + self.unsafe) // 2 if self.unsafe else grown
            if found := attack(step, seconds):
                result, self.unsafe = found
                yield result
            else:
                missed = step

    def _plan(self, is_complete: bool) -> Iterator[tuple[int, float]]:
        limit = _FIRST_LIMIT if is_complete else inf
        while True:
            yield from self._push(+1, limit)
            # On a large network, a short probe would be over before its search had begun.
            if is_complete and limit * _ATTACK_SHARE > self._quickest:
                yield from self._find_a_counterexample(limit * _ATTACK_SHARE)
                yield from self._hunt_lower(limit * _ATTACK_SHARE)
                yield from self._push(-1, limit * _ATTACK_SHARE)
            if limit == inf or self.reason is not Reason.TIMEOUT or self._seconds_left <= 0:
                return
            limit *= _GROWTH
            # Probes cannot resume, so the last round gets all the remaining time.
            if limit * _GROWTH > self._seconds_left:
                if self.unsafe is None:
                    yield from self._find_a_counterexample(limit * _ATTACK_SHARE)
                limit = inf

    @property
    def _upper_end(self) -> int:
        return self.unsafe or self._last + 1

    @property
    def _seconds_left(self) -> float:
        return self._deadline - self._clock()

    def _push(self, direction: int, limit: float) -> Iterator[tuple[int, float]]:
        """Move one end in strides that double, and then bisect back from the first failure."""
        stride = finest = max(int(self.safe * _SMALLEST_GAP), 1)
        while self._seconds_left > 0 and (direction > 0 or self.unsafe):
            end, other = (self.safe, self._upper_end)[::direction]
            failures = (step for step in self._undecided if self._would_fail_again(step, limit))
            barrier = min(
                (step for step in (*failures, other) if (step - end) * direction > 0),
                key=lambda step: abs(step - end),
            )
            room = abs(barrier - end)
            if room <= (finest if self._undecided.get(barrier) is Reason.TIMEOUT else 1):
                return
            yield end + direction * min(stride, room // 2), limit
            stride *= 2

    def _find_a_counterexample(self, limit: float) -> Iterator[tuple[int, float]]:
        step = self.safe
        while self.unsafe is None and step < self._last and self._seconds_left > 0:
            step = min(max(2 * step, 1), self._last)
            if not self._would_fail_again(step, limit):
                yield step, limit

    def _hunt_lower(self, limit: float) -> Iterator[tuple[int, float]]:
        """An attack may miss at one step and hit at a lower one, so try several, briefly."""
        before, limit = None, min(limit, max(_FIRST_LIMIT, _GROWTH * self._quickest))
        while self.unsafe and self.unsafe != before:
            before = self.unsafe
            for share in _HUNTED_SHARES:
                step = before - int(share * (before - self.safe))
                if not self.safe < step < self.unsafe or self._seconds_left <= 0:
                    break
                if not self._would_fail_again(step, limit):
                    yield step, limit

    def _would_fail_again(self, step: int, limit: float) -> bool:
        return self._failed_within.get(step, 0) >= limit

    def _try(self, step: int, limit: float) -> Result:
        if self._upper_end - self.safe == 2:
            # No other probe is left to save time for.
            limit = inf
        seconds = min(limit, self._seconds_left / (1 if step == self.safe + 1 else 2))
        start = self._clock()
        result, refuted = self._probe(step, seconds)
        self._quickest = min(self._quickest, self._clock() - start)
        self._undecided.pop(step, None)
        if result.reason:
            self._undecided[step] = result.reason
            self._failed_within[step] = limit if result.reason is Reason.TIMEOUT else inf
        elif result.verdict is Verdict.SAFE:
            self.safe = step
        elif refuted > self.safe:
            self.unsafe = refuted
        else:
            raise InternalError("a counterexample lies within a radius that was proved safe")
        return result

"""Choose the probes of a search for the step at which safety ends, and the time for each.

A probe near that step can take a complete method any time at all. So the search goes in rounds,
each with more time for a probe than the last. A round pushes the proved end of the bracket up,
and the refuted end down, as far as its time allows.
"""

from collections.abc import Callable, Iterator
from math import inf
from time import monotonic

from starverify.errors import InternalError
from starverify.verification.result import Reason, Result, Verdict

_FIRST_ALLOWANCE = 0.25
_GROWTH = 4
# Counterexamples come soon or not at all, so the hunt for them gets this share of a proof's time.
_HUNT_SHARE = 0.25
# Probes that run out of time are not set closer together than this share of the proved step.
_FINEST_SHARE = 0.005


class RadiusSearch:
    """`safe` is the highest step that was proved, or 0. `unsafe` is the lowest that was refuted.

    `probe` gets a step and its seconds. It returns its result and, with a counterexample, the
    lowest step that holds it.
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
        self._allowed: dict[int, float] = {}
        self._quickest = inf

    @property
    def reason(self) -> Reason | None:
        """Why the step after `safe` is open, if it is."""
        if self.safe + 1 == self._ceiling:
            return None
        return self._undecided.get(self.safe + 1, Reason.TIMEOUT)

    def narrow(self, *, is_complete: bool) -> Iterator[Result]:
        """Search, and yield each probe's result once the ends have taken it in."""
        for step, allowance in self._plan(is_complete):
            yield self._try(step, allowance)

    def _plan(self, is_complete: bool) -> Iterator[tuple[int, float]]:
        allowance = _FIRST_ALLOWANCE if is_complete else inf
        while True:
            yield from self._push(+1, allowance)
            # On a large network, a short probe would be over before its search had begun.
            if is_complete and allowance * _HUNT_SHARE > self._quickest:
                yield from self._find_a_counterexample(allowance * _HUNT_SHARE)
                yield from self._push(-1, allowance * _HUNT_SHARE)
            if allowance == inf or self.reason is not Reason.TIMEOUT or self._seconds_left <= 0:
                return
            allowance *= _GROWTH
            # A probe that is cut short starts anew, so a round that no longer one can follow
            # takes all the time that is left.
            if allowance * _GROWTH > self._seconds_left:
                allowance = inf

    @property
    def _ceiling(self) -> int:
        return self.unsafe or self._last + 1

    @property
    def _seconds_left(self) -> float:
        return self._deadline - self._clock()

    def _push(self, direction: int, allowance: float) -> Iterator[tuple[int, float]]:
        """Move one end in strides that double, and then bisect back from the first failure."""
        stride = finest = max(int(self.safe * _FINEST_SHARE), 1)
        while self._seconds_left > 0 and (direction > 0 or self.unsafe):
            end, other = (self.safe, self._ceiling)[::direction]
            failures = (step for step in self._undecided if self._is_spent(step, allowance))
            barrier = min(
                (step for step in (*failures, other) if (step - end) * direction > 0),
                key=lambda step: abs(step - end),
            )
            room = abs(barrier - end)
            if room <= (finest if self._undecided.get(barrier) is Reason.TIMEOUT else 1):
                return
            yield end + direction * min(stride, room // 2), allowance
            stride *= 2

    def _find_a_counterexample(self, allowance: float) -> Iterator[tuple[int, float]]:
        step = self.safe
        while self.unsafe is None and step < self._last and self._seconds_left > 0:
            step = min(max(2 * step, 1), self._last)
            if not self._is_spent(step, allowance):
                yield step, allowance

    def _is_spent(self, step: int, allowance: float) -> bool:
        """Whether a probe of this length would only fail again."""
        return self._allowed.get(step, 0) >= allowance

    def _try(self, step: int, allowance: float) -> Result:
        if self._ceiling - self.safe == 2:
            # No other probe is left to save time for.
            allowance = inf
        seconds = min(allowance, self._seconds_left / (1 if step == self.safe + 1 else 2))
        start = self._clock()
        result, holder = self._probe(step, seconds)
        self._quickest = min(self._quickest, self._clock() - start)
        self._undecided.pop(step, None)
        if result.reason:
            self._undecided[step] = result.reason
            self._allowed[step] = allowance if result.reason is Reason.TIMEOUT else inf
        elif result.verdict is Verdict.SAFE:
            self.safe = step
        elif holder > self.safe:
            self.unsafe = holder
        else:
            raise InternalError("a counterexample lies within a radius that was proved safe")
        return result

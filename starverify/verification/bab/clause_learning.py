"""Conflict-driven clause learning (CDCL) over the splits of one relaxed star, as in a SAT solver.

It is used where the LP's bound cannot guide the search. Most splits are then irrelevant, and a
plain tree would repeat each refutation under every one of them. A step is a literal, the LP finds
the conflicts, and the search backjumps, propagates units and restarts.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import takewhile
from math import isqrt
from typing import NamedTuple, Self, TypeAlias

import numpy as np

# Clauses only save time, so they may be forgotten to save memory.
_MAX_CLAUSES = 20_000


def is_empty(node: bytes) -> bool:
    """Steps forced at two breakpoints of one neuron can leave it no range."""
    ends = np.frombuffer(node)
    return bool((ends[::2] > ends[1::2]).any())


def is_same(node: bytes, other: bytes) -> bool:
    """By value, since the two zeros differ as bytes."""
    return np.array_equal(np.frombuffer(node), np.frombuffer(other))


class Step(NamedTuple):
    """Sets one end of a neuron's range: `2 * k` is the low end of the star's neuron k.

    `reasons` are the places of the earlier steps under which the other half has been refuted,
    and None while that half is still to come.
    """

    end: int
    value: float
    reasons: frozenset[int] | None = None


class DecisionPath(NamedTuple):
    """Steps down from `start`, a node of a relaxed star that has this share of the whole tree."""

    start: bytes
    share: float
    steps: tuple[Step, ...] = ()
    jumps: int = 0

    def node(self, places: Iterable[int] | None = None) -> bytes:
        """Where all the steps lead, or only those at these places."""
        ends = np.frombuffer(self.start).copy()
        for step in self.steps if places is None else (self.steps[i] for i in sorted(places)):
            ends[step.end] = (min if step.end % 2 else max)(ends[step.end], step.value)
        return ends.tobytes()

    def down_to(self, half: bytes) -> Self:
        ends = np.frombuffer(half)
        (end,) = np.flatnonzero(ends != np.frombuffer(self.node()))
        return self._replace(steps=(*self.steps, Step(int(end), float(ends[end]))))

    def needed_steps(self, is_refuted: Callable[[bytes], bool]) -> frozenset[int]:
        """The places of a few early steps that alone refute the node, which must be refuted."""
        needed: set[int] = set()

        def suffice(count: int) -> bool:
            return is_refuted(self.node(needed.union(range(count))))

        # Throughout, the first `count` steps with the needed ones have been seen to suffice.
        count = len(self.steps)
        while count:
            count -= 1
            needed.add(count)
            count = bisect_left(range(count), True, key=suffice)
        return frozenset(needed)

    def jump_back(self, needed: Iterable[int]) -> Self | None:
        """The next path, given steps that refute this one's node. None if no half is left.

        Forced steps are replaced by their reasons until only one is later than the last decision
        (the first unique implication point). The rest then force its other half.
        """
        choices = [place for place, step in enumerate(self.steps) if step.reasons is None]
        places = set(needed)
        while places and choices and max(places) >= choices[0]:
            place = max(places)
            places.remove(place)
            last = self.steps[place]
            # Forced steps are kept up to the next choice, or the search could go in circles.
            later = choices[bisect_right(choices, max(places, default=-1)) :]
            if later and later[0] <= place:
                other_half = Step(last.end ^ 1, last.value, frozenset(places))
                return self._replace(
                    steps=(*self.steps[: later[0]], other_half), jumps=self.jumps + 1
                )
            places |= last.reasons or set()
        return None

    def restart_if_due(self) -> Self:
        """Undo the decisions, at growing intervals so that the search stays complete."""
        if self.jumps != isqrt(self.jumps) ** 2:
            return self
        forced = takewhile(lambda step: step.reasons is not None, self.steps)
        return self._replace(steps=tuple(forced))

    def share_left(self) -> float:
        refuted = (0.5 ** (i + 1) for i, step in enumerate(self.steps) if step.reasons is not None)
        return self.share * (1 - sum(refuted))


_Literal: TypeAlias = tuple[int, float]


class LearnedClauses:
    """Sets of steps that have been refuted below one start. They force other steps with no LP."""

    def __init__(self, start: bytes) -> None:
        self.start = start
        self._containing: defaultdict[_Literal, list[frozenset[_Literal]]] = defaultdict(list)
        self._count = 0

    def learn(self, steps: Iterable[Step]) -> None:
        self._count += 1
        if self._count % _MAX_CLAUSES == 0:
            self._containing.clear()
        clause = frozenset(step[:2] for step in steps)
        for half in clause:
            self._containing[half].append(clause)

    def apply(self, path: DecisionPath) -> tuple[DecisionPath, frozenset[int] | None]:
        """The path with what its last step forces, and the steps that refute it if any do."""
        steps = list(path.steps)
        place_of = {step[:2]: place for place, step in enumerate(steps)}
        pending = steps[-1:]
        for step in pending:
            for clause in self._containing[step[:2]]:
                missing = clause.difference(place_of)
                if len(missing) > 1 or any((end ^ 1, value) in place_of for end, value in missing):
                    continue
                reasons = frozenset(place_of[half] for half in clause - missing)
                if not missing:
                    return path._replace(steps=tuple(steps)), reasons
                ((end, value),) = missing
                place_of[end ^ 1, value] = len(steps)
                steps.append(Step(end ^ 1, value, reasons))
                pending.append(steps[-1])
        return path._replace(steps=tuple(steps)), None

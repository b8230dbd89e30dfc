"""Best-first bisection of the input box, in rounds that the scheduler spreads over the workers.

The leaves cover the box at all times, so their bounds hold whenever the search is stopped. Each
round replaces the leaves with the highest priority by their descendants.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from time import monotonic
from typing import Any, NamedTuple, Protocol

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.layers import LayeredNetwork
from starverify.graph.operators.operator import Interval
from starverify.parallel.job import Ending, Job
from starverify.parallel.resources import Resources
from starverify.parallel.scheduler import run_jobs
from starverify.parallel.work import Budget
from starverify.verification.refining.boxes import NO_VARIABLE, Bounded, BoxBounder, Marks
from starverify.verification.result import Progress, Reason, reason_for

# A round takes this share of the open leaves, within these limits.
_ROUND_SHARE, _FEWEST_LEAVES, _MOST_LEAVES = 0.25, 16, 4096
# A batch has up to this many leaves, and fewer if that many networks would pass this many neurons.
# It also has fewer if, at the last round's rate, they would take more than this many boxes.
_BATCH_LEAVES, _BATCH_NEURONS, _BATCH_BOXES = 32, 10_000, 8192
# A half is cheaper to bound while its parent's ranges are at hand, so a batch goes several deep.
_MOST_LEVELS, _LONGEST_DESCENT = 5, 0.25
# Within a round, the goal is reviewed at most this often, and for at most this share of the time.
_REVIEW_SECONDS, _REVIEW_SHARE = 0.5, 0.01


class Leaves(NamedTuple):
    """Boxes, each with the variable to split and the values that a rule has proved for it."""

    lower: Matrix
    upper: Matrix
    variables: Indices
    values: Matrix

    @classmethod
    def joined(cls, parts: Iterable["Leaves"]) -> "Leaves":
        return cls._make(map(np.concatenate, zip(*parts, strict=True)))

    def take(self, chosen: Indices | Marks) -> "Leaves":
        return Leaves._make(each[chosen] for each in self)

    def halves(self) -> "Leaves":
        """All the lower halves and then all the upper ones, with their parents' values."""
        rows, both = np.arange(len(self.lower)), Leaves.joined([self, self])
        middles = (self.lower + self.upper)[rows, self.variables] / 2
        both.upper[rows, self.variables] = both.lower[rows + len(rows), self.variables] = middles
        return both


class Assessed(NamedTuple):
    """Some boxes' variables and values, a note for the goal, and how many parts of them it took."""

    variables: Indices
    values: Matrix
    note: Any
    parts: int = 0


class Assessor(Protocol):
    def __call__(self, bounded: Bounded, inherited: Matrix, probed: Matrix) -> Assessed:
        """`inherited` are the values of the boxes' parents. `probed` are the outputs' bounds at one
        point near each, which show how much is lost to rounding alone."""


class Rule(Protocol):
    """What the workers know of a goal in one round. It is picklable."""

    def assessor(self, bounder: BoxBounder) -> Assessor: ...

    def priorities(self, values: Matrix) -> Vector:
        """A leaf is open if its priority is above zero."""


class Goal(Protocol):
    """`root` is the whole box, with values that need no proof. `pad` is as in `BoxBounder`."""

    network: LayeredNetwork
    pad: Vector
    root: Leaves

    def note(self, note: Any) -> None: ...

    def next_rule(self, leaves: Leaves) -> tuple[Rule | None, float]:
        """No rule if the goal is met, and the share of the work that seems to be done."""


class Refinement:
    """`boxes` counts those that have been bounded."""

    def __init__(self, goal: Goal, on_progress: Callable[[Progress], None] | None = None) -> None:
        self.boxes, self.settled, self._next_review = 0, 0.0, 0.0
        self._goal, self._on_progress = goal, on_progress
        # Each change is one assignment, so that an interruption cannot leave a gap in the cover.
        self._cover = {0: goal.root}
        self._batches: list[tuple[int, Leaves]] = []
        self._boxes_before, self._last_count = 0, 1

    @property
    def leaves(self) -> Leaves:
        return Leaves.joined(self._cover.values())

    def run(self, timeout: float, resources: Resources) -> Reason | None:
        """Until the goal is met or no leaf is open, or else the limit that was reached."""
        job = Job(self._next_round(), self._record, timeout, self._next_round)
        list(run_jobs([job], resources))
        return None if job.ending in (Ending.EXHAUSTED, Ending.STOPPED) else reason_for(job.ending)

    def _record(self, index: int, findings: list["_Descent"]) -> bool:
        for key, leaves, notes, boxes in findings:
            self._cover[key] = leaves
            self.boxes += boxes
            for note in notes:
                self._goal.note(note)
        if self._on_progress:
            self._on_progress(Progress(self.settled, self.boxes, 0))
        return monotonic() > self._next_review and self._review(self.leaves) is None

    def _review(self, leaves: Leaves) -> Rule | None:
        """It is also done within a long round, so that the search ends when the goal is met."""
        start = monotonic()
        with np.errstate(all="ignore"):
            rule, self.settled = self._goal.next_rule(leaves)
        self._next_review = start + max(_REVIEW_SECONDS, (monotonic() - start) / _REVIEW_SHARE)
        return rule

    def _next_round(self) -> list["_Round"]:
        goal, leaves = self._goal, self.leaves
        self._batches.clear()
        if (rule := self._review(leaves)) is None:
            return []
        with np.errstate(all="ignore"):
            priorities = np.where(leaves.variables >= 0, rule.priorities(leaves.values), 0)
        if not self.boxes:
            return [_Round(goal.network, goal.pad, rule, None, [(0, leaves)])]
        if not len(opened := np.flatnonzero(priorities > 0)):
            return []
        count = min(max(int(_ROUND_SHARE * len(opened)), _FEWEST_LEAVES), _MOST_LEAVES, len(opened))
        chosen = opened[np.argpartition(priorities[opened], -count)[-count:]]
        at_rate = _BATCH_BOXES * self._last_count // (self.boxes - self._boxes_before)
        size = max(min(_BATCH_NEURONS // sum(goal.network.widths), at_rate, _BATCH_LEAVES), 1)
        self._boxes_before, self._last_count = self.boxes, count
        self._batches = list(enumerate(map(leaves.take, np.array_split(chosen, -(-count // size)))))
        rest = leaves.take(np.delete(np.arange(len(priorities)), chosen))
        self._cover = {-1: rest, **dict(self._batches)}
        return [_Round(goal.network, goal.pad, rule, priorities[chosen].min() / 2, self._batches)]


class _Descent(NamedTuple):
    key: int
    leaves: Leaves
    notes: list[Any]
    boxes: int


@frozen
class _Round:
    """Splits each batch, and its halves while their priority is above `cutoff`.

    With no cutoff, the boxes are only bounded.
    """

    network: LayeredNetwork
    pad: Vector
    rule: Rule
    cutoff: float | None
    batches: list[tuple[int, Leaves]]

    def roots(self) -> list[tuple[int, Leaves]]:
        return self.batches

    def advance(
        self, nodes: list[tuple[int, Leaves]], budget: Budget
    ) -> tuple[list[_Descent], list[tuple[int, Leaves]]]:
        self._bounder.subdomain.deadline = budget.deadline
        findings: list[_Descent] = []
        with np.errstate(all="ignore"):
            while nodes and not (findings and monotonic() > budget.until):
                findings.append(self._descend(*nodes.pop()))
        return findings, nodes

    def _descend(self, key: int, leaves: Leaves) -> _Descent:
        bounder, until = self._bounder, monotonic() + _LONGEST_DESCENT
        centers = (leaves.lower + leaves.upper) / 2
        probed, states = bounder.bound(Interval(centers, centers)).least, None
        finished, notes, boxes = [], [], 0
        for _ in range(_MOST_LEVELS):
            if self.cutoff is not None:
                leaves, probed = leaves.halves(), np.tile(probed, (2, 1))
            bounded = bounder.bound(Interval(leaves.lower, leaves.upper), states)
            variables, values, note, parts = self._assess(bounded, leaves.values, probed)
            leaves = leaves._replace(variables=variables, values=values)
            notes.append(note)
            boxes += len(values) + parts
            if self.cutoff is None or monotonic() > until:
                break
            goes_on = (variables != NO_VARIABLE) & (self.rule.priorities(values) > self.cutoff)
            if not goes_on.any():
                break
            finished.append(leaves.take(~goes_on))
            leaves, probed = leaves.take(goes_on), probed[goes_on]
            states = np.tile(bounded.states[goes_on], (2, 1))
        return _Descent(key, Leaves.joined([*finished, leaves]), notes, boxes)

    @cached_property
    def _bounder(self) -> BoxBounder:
        return BoxBounder(self.network, self.pad)

    @cached_property
    def _assess(self) -> Assessor:
        return self.rule.assessor(self._bounder)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process compiles the network for itself, and gets the batches as nodes.
        return type(self), (self.network, self.pad, self.rule, self.cutoff, [])

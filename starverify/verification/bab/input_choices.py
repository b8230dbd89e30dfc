"""Decide a problem whose inputs are two-valued by clause learning alone, with no LP."""

from functools import cached_property
from time import monotonic
from typing import Any

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget
from starverify.verification.bab.clause_learning import DecisionPath, LearnedClauses, Step
from starverify.verification.bab.two_valued import TwoValued

# Each conflict weighs this much more in the choice of the next input than the one before.
_RECENCY = 1.05


@frozen
class InputChoices:
    """Choose a part for each input, until the choices contradict a row or none is left.

    Needs: a problem that `two_valued` accepts.
    Sound: yes. Complete: no. It gives up at the first full choice, whose point is a candidate.
    Paper: Marques-Silva and Sakallah, "GRASP: A Search Algorithm for Propositional Satisfiability".
    """

    problem: Problem
    confined: TwoValued

    def roots(self) -> list[DecisionPath]:
        return [DecisionPath(b"", 1.0)]

    def advance(
        self, nodes: list[DecisionPath], budget: Budget
    ) -> tuple[Findings, list[DecisionPath]]:
        [path], start, steps, solver = nodes, monotonic(), 0, self._solver
        while not steps or monotonic() < budget.until:
            steps += 1
            match solver.step(path):
                case DecisionPath() as path:
                    continue
                case None:
                    return Findings(steps, settled=1.0, seconds=monotonic() - start), []
                case point:
                    seconds = monotonic() - start
                    return Findings(steps, seconds=seconds, undecided=True, candidates=(point,)), []
        return Findings(steps, seconds=monotonic() - start), [path]

    @cached_property
    def _solver(self) -> "_Solver":
        return _Solver(self.confined)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.problem, self.confined)


class _Solver:
    """The step with the end `2 * i + k` puts input i in its part k."""

    def __init__(self, confined: TwoValued) -> None:
        self._parts, matrix, bound = confined
        # For each row, input and part: the least that the input adds to the row.
        terms = (matrix[:, :, None, None] * self._parts).min(axis=3)
        least = terms.min(axis=2)
        self._costs: Matrix = (terms - least[:, :, None]).reshape(len(bound), -1).T.copy()
        size = np.abs(matrix) @ np.abs(self._parts).max(axis=(1, 2)) + np.abs(bound)
        self._room = bound - least.sum(axis=1) + rounding_error(4 * size, matrix.shape[1] + 4)
        self._clauses = LearnedClauses(b"")
        self._activity = (self._costs > 0).sum(axis=1).reshape(-1, 2).sum(axis=1) * 1e-3
        self._last_parts = np.zeros(len(self._parts), np.intp)

    def step(self, path: DecisionPath) -> DecisionPath | Vector | None:
        """The next path, or else the point of a full choice, or None if all are refuted."""
        path, needed = self._clauses.apply(path)
        ends = np.array([step.end for step in path.steps], np.intp)
        self._last_parts[ends // 2] = ends % 2
        if needed is None:
            costs = self._costs[ends]
            excess = costs.sum(axis=0) - self._room
            if excess.max() <= 0:
                return self._choose(path, ends)
            needed = frozenset(np.flatnonzero(costs[:, excess.argmax()]).tolist())
            self._clauses.learn(path.steps[place] for place in needed)
        if (after := path.jump_back(needed)) is None:
            return None
        last = after.steps[-1]
        clause = [last._replace(end=last.end ^ 1), *(after.steps[i] for i in last.reasons or ())]
        self._clauses.learn(clause)
        self._activity /= _RECENCY
        self._activity[[step.end // 2 for step in clause] + (ends[list(needed)] // 2).tolist()] += 1
        return after.restart_if_due()

    def _choose(self, path: DecisionPath, ends: np.ndarray[Any, Any]) -> DecisionPath | Vector:
        scores = self._activity.copy()
        scores[ends // 2] = -1
        if scores[index := int(scores.argmax())] < 0:
            # Each part's outer end, where a margin that is only touched is at its least.
            return np.asarray(self._parts[np.arange(len(scores)), *[self._last_parts] * 2])
        return path._replace(steps=(*path.steps, Step(2 * index + int(self._last_parts[index]), 0)))

"""The panels of a closed loop's plot: what its tube must bound, and where a requirement fails."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import InputError
from starverify.formats.loop.reader import parse_quantity
from starverify.graph.loop.building import graph_of
from starverify.graph.loop.expressions import Expression
from starverify.graph.loop.problem import LoopProblem, Requirement
from starverify.verification.loop.result import Trajectory, Tube
from starverify.verification.loop.simulation import Runs, random_runs, simulate
from starverify.verification.loop.system import System

_MOST_PANELS, _RUNS, _DIRECTIONS = 6, 16, 16


class Axis(NamedTuple):
    """The axis of time has no quantity."""

    label: str
    quantity: Expression | None = None


class Views:
    """A panel for each pair of axes. By default, what each comparison limits, over time."""

    def __init__(self, problem: LoopProblem, pairs: Sequence[tuple[str, str]]) -> None:
        self.problem, self._system = problem, System(problem, "real")
        self.panels = [(self._axis(first), self._axis(second)) for first, second in pairs]
        if any(y.quantity is None for _, y in self.panels):
            raise InputError("--pair: time can only be the first of the two axes")
        if not pairs:
            comparisons = (c for each in problem.requirements for c in each.comparisons)
            subjects = {c.subject: c.label for c in comparisons if c.subject.terms}
            axes = [Axis(label, subject) for subject, label in subjects.items()]
            self.panels = [(Axis("time"), axis) for axis in axes[:_MOST_PANELS]]
        box = self._system.initial
        lower, upper = (np.tile(each, (_RUNS, 1)) for each in (box.lower, box.upper))
        self.samples = self._simulated(
            random_runs(self._system, lower, upper, np.random.default_rng(0))
        )

    def quantities(self) -> dict[str, Expression]:
        """A plane's polygons come from bounds in several directions."""
        found = {}
        for panel, (x, y) in enumerate(self.panels):
            for k, (a, b) in enumerate(self.directions(panel).tolist()):
                parts = (each.quantity or Expression() for each in (x, y))
                found[f"{panel}.{k}"] = next(parts) * Fraction(a) + next(parts) * Fraction(b)
        return found

    def directions(self, panel: int) -> Matrix:
        """Unit vectors of the panel as it is drawn, in a half circle. Over time, only upward."""
        if self.panels[panel][0].quantity is None:
            return np.array([[0.0, 1.0]])
        values = np.nan_to_num([self.along(axis, *self.samples) for axis in self.panels[panel]])
        spans = np.ptp(values.clip(-1e30, 1e30), axis=(1, 2))
        angles = np.arange(_DIRECTIONS) * np.pi / _DIRECTIONS
        scales = np.where(spans > 1e-30, spans, 1)
        return np.asarray(np.column_stack([np.cos(angles), np.sin(angles)]) / scales)

    def bounds(self, panel: int, tube: Tube) -> tuple[Matrix, Matrix]:
        """For each slice of the tube, along each of the panel's directions."""
        columns = [k for k, name in enumerate(tube.names) if name.startswith(f"{panel}.")]
        return tube.lower[:, columns], tube.upper[:, columns]

    def along(self, axis: Axis, times: Vector, states: Matrix) -> Matrix:
        """The axis's value at each time, in each run."""
        if axis.quantity is None:
            return np.broadcast_to(times[:, None], states.shape[:2])
        return self._values([axis.quantity], states)[..., 0]

    def replay(self, run: Trajectory) -> tuple[Vector, Matrix]:
        """The times and states of a counterexample, until it fails."""
        signals = np.tile(self._system.disturbances.center, (1, self._system.periods, 1))
        for k, values in enumerate(run.disturbances.values()):
            signals[0, : len(values), k] = values
        times, states = self._simulated(Runs(np.array([list(run.initial.values())]), signals))
        last = np.array([[list(run.state.values())]])
        return np.append(times[times < run.time], run.time), np.vstack(
            [states[times < run.time], last]
        )

    def forbidden(self, panel: int, requirement: Requirement, x: Matrix, y: Matrix) -> Matrix:
        """The requirement's margin at these points, counting only what the axes determine."""
        pairs = zip(self.panels[panel], (x, y), strict=True)
        known = {axis.quantity: values for axis, values in pairs if axis.quantity}
        margins = [self._determined(each.margin, known) for each in requirement.comparisons]
        return requirement.margin(np.stack(np.broadcast_arrays(x, *margins)[1:], axis=-1))

    def _determined(self, margin: Expression, known: dict[Expression, Matrix]) -> Matrix:
        """The margin if it is linear in the axes or a function of their states, else infinity."""
        algebra = self.problem.algebra
        factors = np.zeros((len(algebra.atoms), len(known) + 1))
        for column, expression in enumerate([*known, margin]):
            for atom, factor in expression.terms:
                factors[atom, column] = factor
        weights = np.linalg.lstsq(factors[:, :-1], factors[:, -1])[0]
        if np.allclose(
            factors[:, :-1] @ weights, factors[:, -1], 0, 1e-9 * abs(factors[:, -1]).max()
        ):
            shifted = np.stack([v - float(e.constant) for e, v in known.items()], axis=-1)
            return shifted @ weights + float(margin.constant)
        names = algebra.variables_in(margin)
        if names and all(algebra.variable(name) in known for name in names):
            points = np.stack([known[algebra.variable(name)] for name in names], axis=-1)
            with np.errstate(all="ignore"):
                return graph_of(algebra, names, [margin]).evaluate(points)[..., 0]
        return np.array(np.inf)

    def _values(self, quantities: list[Expression], states: Matrix) -> Matrix:
        with np.errstate(all="ignore"):
            return graph_of(self.problem.algebra, self.problem.states, quantities).evaluate(states)

    def _simulated(self, runs: Runs) -> tuple[Vector, Matrix]:
        system = self._system
        with np.errstate(all="ignore"):
            level = max(system.first_level(), system.drawing_level)
            times, states = zip(*simulate(system, runs, level), strict=True)
        return np.array(times, np.float64), np.array(states)

    def _axis(self, text: str) -> Axis:
        name, _, title = (each.strip() for each in text.partition("="))
        if name in ("t", "time") and name not in self.problem.names:
            return Axis(title or "time")
        try:
            return Axis(title or name, parse_quantity(name, self.problem))
        except ValueError as error:
            raise InputError(f"--pair {name}: {error}") from None

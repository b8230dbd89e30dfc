"""A problem as the graphs and the time grid that flowpipes and simulations work on."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from itertools import count, pairwise
from math import ceil, log2

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.graph.agreement import check_runs_fit_model
from starverify.graph.graph import Graph
from starverify.graph.limits import ModelError
from starverify.graph.loop.building import ExpressionGraph, graph_of
from starverify.graph.loop.problem import LoopProblem, Range, output_names
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.passes.merge import simplify
from starverify.graph.passes.rounding import add_rounding
from starverify.graph.property import Region
from starverify.options import Arithmetic
from starverify.verification.loop.linearisation import linearise
from starverify.verification.loop.zonotopes import Mask, Zonotopes
from starverify.verification.runs.overflow import may_overflow

# The coefficients of one piece in the controller's widest layer.
_MOST_COEFFICIENTS = 2**25
# Order reduction keeps this many generators for each state, beside those of the initial set.
_ORDER = 16


class Box:
    """Exact ranges, which lie within `center` plus or minus `radius`."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self.ranges = list(ranges)
        self.lower, self.upper = np.array(self.ranges, np.float64).reshape(-1, 2).T
        self.center = (self.lower + self.upper) / 2
        self.error = rounding_error(np.abs(self.lower) + np.abs(self.upper), terms=4)
        self.radius = (self.upper - self.lower) / 2 + self.error
        self.free = np.flatnonzero([low < high for low, high in self.ranges])


class System:
    """The plant reads the states, the disturbances and the controls, in that order.

    `control` and `sensors` read the first two of those, and each of `margins` reads the states.
    Raises ModelError, or OverflowError if every run of the controller may overflow.
    """

    def __init__(self, problem: LoopProblem, arithmetic: Arithmetic) -> None:
        algebra, states, network = problem.algebra, problem.states, problem.controller
        self.size, self.is_discrete = len(states), problem.is_discrete
        self.period, self.horizon = problem.period, problem.horizon
        if self.is_discrete:
            self.horizon -= self.horizon % self.period
        self.periods = ceil(self.horizon / self.period)
        self.requirements = problem.requirements
        self.initial = Box(problem.initial.values())
        self.disturbances = Box(problem.disturbances.values())
        measured = [*states, *problem.disturbances]
        self.plant = graph_of(algebra, [*measured, *problem.controls], problem.plant)
        self.margins = [
            graph_of(algebra, states, [each.margin for each in requirement.comparisons])
            for requirement in self.requirements
        ]

        control = ExpressionGraph(algebra, measured)
        control.add(problem.inputs)
        self._run: Graph | None = None
        if arithmetic == "float" and network.runtime:
            check_runs_fit_model(network.runtime)
            self._run, kind = add_rounding(network.graph), FloatType.of(network.runtime.input_type)
            self._largest_input = kind.largest
            control.add_error(Deviation(kind.after(2), constant=kind.smallest_normal))
        self.sensors = control.finish()
        control.add_network(simplify(self._run or network.graph), output_names(network))
        control.add(list(problem.controls.values()))
        self.control = control.finish()
        sizes = [node.size for node in self.control.nodes]
        self.coefficients = max(sizes) * sum(sizes) // 2
        if self.coefficients > _MOST_COEFFICIENTS:
            limit = f"its widest layer times all its neurons is over {_MOST_COEFFICIENTS:,}"
            raise ModelError(f"the controller is too large for a closed loop: {limit}")
        self.generators = _ORDER * max(self.size, 4)
        self.coefficients = max(self.coefficients, self.generators**2)
        self._harmless_input = 0.0

    def may_overflow(self, sets: Zonotopes) -> Mask:
        """For each set of states and disturbances, whether a run of the controller may."""
        doubts = np.zeros(len(sets.center), bool)
        if not self._run:
            return doubts
        inputs = linearise(self.sensors, sets)
        lower, upper = inputs.affine.value - inputs.radius, inputs.affine.value + inputs.radius
        sizes = np.maximum(-lower, upper).max(axis=1)
        for k in np.flatnonzero(~(sizes <= self._harmless_input)):
            # One test on a much larger cube usually settles all the later ones.
            cube = np.full(lower.shape[1], 1024 * sizes[k])
            if sizes[k] <= self._harmless_input:
                continue
            if self._fits(-cube, cube):
                self._harmless_input = cube[0]
            else:
                doubts[k] = not self._fits(lower[k], upper[k])
        return doubts

    def _fits(self, lower: Vector, upper: Vector) -> bool:
        assert self._run
        if not np.maximum(-lower, upper).max() < self._largest_input:
            return False
        low, high = (tuple(map(Fraction, ends.tolist())) for ends in (lower, upper))
        return not may_overflow(self._run, Region(low, high))

    def grid(self, level: int, until: Fraction | None = None) -> Iterator[list[Fraction]]:
        """Each period's times: the ends of `2**level` steps, and any of a requirement's."""
        until = self.horizon if until is None else until
        parts = 1 if self.is_discrete else 2**level
        cuts = {time for each in self.requirements for time in (each.start, each.end)}
        offsets = [self.period * k / parts for k in range(parts + 1)]
        for start, end in pairwise(self.period * k for k in count()):
            if start >= until:
                return
            times = [start + offset for offset in offsets]
            if not self.is_discrete and (inner := {t for t in (*cuts, until) if start < t < end}):
                times = sorted(time for time in inner.union(times) if time <= until)
            yield times

    def first_level(self) -> int:
        """A level whose steps are short for the plant's fastest mode, at the initial center."""
        if self.is_discrete:
            return 0
        measured = np.hstack([self.initial.center, self.disturbances.center])
        point = np.hstack([measured, self.control.evaluate(measured)])[None]
        linear = linearise(self.plant, Zonotopes(point, np.zeros((1, 1, point.size))))
        matrix: Matrix = np.nan_to_num(np.abs(linear.affine.jacobian[0, : self.size]))
        rate = float(np.abs(np.linalg.eigvals(matrix.clip(0, 1e60))).max())
        return min(ceil(log2(max(4 * rate * self.period, 1))), self.last_level)

    @property
    def drawing_level(self) -> int:
        """A level with enough steps for a smooth picture."""
        return min((128 // max(self.periods, 1)).bit_length(), self.last_level)

    @property
    def last_level(self) -> int:
        return 0 if self.is_discrete else max(16 - self.periods.bit_length(), 4)

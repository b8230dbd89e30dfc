"""A proof by bisecting the inputs, for networks that have few."""

from collections import defaultdict
from dataclasses import dataclass, field
from time import monotonic
from typing import NamedTuple

import numpy as np

from starverify.kernel.bab import Alternative, new_heuristic, new_justifier, new_subdomain
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.verification.bab.variables import scaled_network
from starverify.verification.proofs.mirror import layers_of
from starverify.verification.proofs.root import first_bounds, open_alternatives
from starverify.verification.proofs.steps import StepLog
from starverify_checker.maps import Array
from starverify_checker.question import Region
from starverify_checker.subdomains import Multipliers

# The checker finds each bound again, a little differently. So a leaf must clear zero by this many
# times its noise: one where that is mostly a run's, and the other where it is only float64's.
_SLACK_OF_RUNS, _SLACK_OF_FLOAT64 = 0.5, 64.0
# A box this narrow, or this far down the tree, has a margin that is within the noise.
_NARROWEST, _LEAST_SHARE = 2.0**-34, 2.0**-200


class Leaf(NamedTuple):
    name: int
    state: bytes
    alternative: Alternative
    share: float


@dataclass
class _Level:
    """What was done at one depth below a slice's first nodes, which the checker does at once."""

    swept: list[int] = field(default_factory=list)
    tables: list[bytes] = field(default_factory=list)
    narrowed: list[int] = field(default_factory=list)
    goals: list[bytes] = field(default_factory=list)
    splits: list[tuple[int, int, float, int]] = field(default_factory=list)
    closed: list[int] = field(default_factory=list)


class InputSplitter:
    """The compiled search predicts the checker's bounds, and says which of them are needed."""

    def __init__(self, region: Region, log: StepLog) -> None:
        self._region, self._log = region, log
        self._box = box = Box(region.lower, region.upper)
        self._free = free = free_inputs(region)
        layers, uses_intervals = layers_of(region)
        self._subdomain = new_subdomain(scaled_network(layers, box, free).layers, len(free))
        self._heuristic = new_heuristic(self._subdomain)
        slack = _SLACK_OF_RUNS if region.roundoff > region.gamma else _SLACK_OF_FLOAT64
        self._justifier = new_justifier(self._subdomain, box.radius[free], uses_intervals, slack)
        self._centers, self._radii = box.center[free].tolist(), box.radius[free].tolist()
        # The checker's number for each neuron of the kernel, and its place there.
        self._neurons = np.append(free, np.arange(box.dimension, region.network.neurons))
        self._places = np.array(self._justifier.places())
        self._margins = list(region.layers.values())[-1].span
        margins, neurons = (layers.output_size,), (self._justifier.neurons,)
        self._goal = np.dtype([("end", "u4"), ("values", "f4", margins), ("slopes", "u1", neurons)])

    def advance(self, nodes: list[Leaf | None], budget: Budget) -> list[Leaf] | None:
        """The unfinished nodes, or None if no proof is found."""
        stack = [(leaf, 0) for node in nodes for leaf in ([node] if node else self._roots())]
        levels: defaultdict[int, _Level] = defaultdict(_Level)
        while stack and (not levels or monotonic() < budget.until):
            leaf, depth = stack.pop()
            if (children := self._expand(leaf, levels[depth])) is None:
                return None
            stack += [(child, depth + 1) for child in children]
        for depth in range(len(levels)):
            self._write(levels[depth])
        return [leaf for leaf, _ in stack]

    def _roots(self) -> list[Leaf]:
        root = first_bounds(self._region, self._log)
        state = self._justifier.root(*(ends[self._neurons, 0] for ends in root.ranges))
        left = open_alternatives(root, self._log)
        return [
            Leaf(name, state, tuple(set((neurons - self._margins.start).tolist())), 1 / len(left))
            for name, neurons in left
        ]

    def _expand(self, leaf: Leaf, level: _Level) -> list[Leaf] | None:
        name, state, alternative, share = leaf
        if not alternative:
            return None
        self._subdomain.load(state)
        level.swept.append(name)
        level.tables.append(self._justifier.sweep())
        goals, is_empty = self._justifier.narrow(alternative)
        level.goals.append(goals)
        level.narrowed += [name] * (len(goals) // self._goal.itemsize)
        if is_empty:
            level.closed.append(name)
            return []
        self._heuristic.try_points((alternative,))
        variable, width, is_above = self._heuristic.choose_input((alternative,))
        if width < _NARROWEST or share < _LEAST_SHARE:
            return None
        point = self._centers[variable] + self._radii[variable] * self._justifier.middle(variable)
        names = name, self._log.new_name()
        level.splits.append((name, self._neurons[variable], point, names[1]))
        halves = zip(names, self._subdomain.bisect(variable), strict=True)
        children = [Leaf(*half, alternative, share / 2) for half in halves]
        return children if is_above else children[::-1]

    def _write(self, level: _Level) -> None:
        log, count = self._log, self._region.network.neurons
        tables = np.frombuffer(b"".join(level.tables), np.uint8).reshape(len(level.swept), 2, -1)
        log.sweep(level.swept, self._table(tables[:, 0]), self._table(tables[:, 1]))
        goals = np.frombuffer(b"".join(level.goals), self._goal)
        sides, places = np.divmod(goals["end"].astype(int), self._justifier.neurons)
        of_goal, margins = np.nonzero(goals["values"])
        ends, values = count + self._margins.start + margins, goals["values"][of_goal, margins]
        log.narrow(
            level.narrowed,
            sides * count + self._neurons[self._places.searchsorted(places)],
            self._table(goals["slopes"]),
            Multipliers(of_goal, ends, values),
        )
        log.split(level.splits)
        log.close(level.closed)

    def _table(self, rows: Array) -> Array:
        table = np.zeros((self._region.network.neurons, len(rows)), np.uint8)
        table[self._neurons] = rows.T[self._places]
        return table


def free_inputs(region: Region) -> Array:
    """Those whose ends are more than their outward rounding apart, or else the first."""
    is_free = np.nextafter(region.lower, np.inf) < np.nextafter(region.upper, -np.inf)
    return np.flatnonzero(is_free) if is_free.any() else np.zeros(1, np.intp)

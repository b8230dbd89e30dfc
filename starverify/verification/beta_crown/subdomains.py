"""Subdomains, and the bounding of a batch of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.bounds.cuts import Cuts, cut_terms
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import Singles

# The columns of `Subdomain.splits`. The steps on a beta are in proportion to its scale.
NEURON, LOWER, UPPER, BETA, SCALE = range(5)


class Subdomain(NamedTuple):
    """The inputs at which the neurons are within the root's `bounds`, and some within `splits`.

    The first splits hold one alternative's margins, and the constraints between the inputs, to at
    most zero. So the subdomain is empty if the margin in the row `objective` is above zero on it.
    `bound` is proved for that margin, and `share` is the subdomain's weight in the whole tree.
    """

    bounds: NeuronBounds
    objective: int
    splits: Matrix
    alphas: Singles
    share: float
    bound: float
    # How many splits it must wait before its ranges are tightened, and how often it was stuck.
    wait: int = 0
    retries: int = 0
    # The cuts hold everywhere, but were made to suit the ancestor with this share.
    cuts: Cuts | None = None
    cuts_share: float | None = None
    # What a proof calls it.
    name: int = 0


class Relaxation:
    """What some objectives depend on, over one set of bounds, with its unstable neurons numbered.

    After `crown` has been given other bounds or another focus, call `activate`.
    """

    def __init__(self, crown: Crown, bounds: NeuronBounds, objectives: Indices) -> None:
        self.crown, self.bounds, self.batches = crown, bounds, 0
        self._objectives = objectives
        self.activate()
        self.rows = crown.plan.unstable_rows()
        self.ranges = bounds.of(self.rows)

    def activate(self) -> None:
        self.crown.load(self.bounds)
        self.crown.focus(self._objectives)

    def whole(self, alternative: Indices, share: float) -> Subdomain:
        """The subdomain in which these rows are all at most zero."""
        lower, upper = self.bounds.of(alternative)
        is_margin = alternative < self.crown.stages[-2].span.stop
        best = int(np.where(is_margin, lower, -np.inf).argmax())
        order = np.argsort(self.rows)
        neurons = order[np.searchsorted(self.rows, alternative, sorter=order)]
        scales = (upper - lower)[best] / (upper - lower)
        scales[best] = 0
        splits = np.stack([neurons, lower, np.minimum(upper, 0), 0 * scales, scales], axis=1)
        alphas = self.first_alphas()
        return Subdomain(self.bounds, int(alternative[best]), splits, alphas, share, lower[best])

    def first_alphas(self) -> Singles:
        return np.asarray(self.crown.lines["alpha"][self.rows], np.float32)

    def polygons(self, neurons: Indices, lower: Vector, upper: Vector) -> Matrix:
        return self.crown.polygons(self.rows[neurons], Interval(lower, upper))


class Batch:
    """Lanes that each bound `sign * z` for one row, under their own splits.

    It works in the process's one optimiser, so a new batch ends the use of the one before.
    """

    def __init__(
        self,
        relaxation: Relaxation,
        objectives: Indices,
        signs: Vector,
        splits: Sequence[Matrix],
        alphas: Sequence[Singles],
        cuts: Sequence[Cuts | None] = (),
    ) -> None:
        self.objectives, self.signs, self._cuts = objectives, signs, cuts
        self.relaxation, self._count = relaxation, len(objectives)
        self.optimiser = optimiser = relaxation.crown.optimiser
        relaxation.batches += 1
        lengths = [len(each) for each in splits]
        self._ends = np.cumsum([0, *lengths])
        self.splits = joined = np.concatenate(splits)
        self.lanes = np.arange(len(splits)).repeat(lengths)
        self.neurons = joined[:, NEURON].astype(np.intp)
        self._polygons = relaxation.polygons(self.neurons, joined[:, LOWER], joined[:, UPPER])
        self._state = optimiser.state[: len(relaxation.rows), :, : len(splits)]
        self._state[:, 0] = np.array(alphas).T
        relaxation.crown.start(objectives, signs)
        optimiser.restrict(
            self.lanes, self.neurons, self._polygons, joined[:, BETA], joined[:, SCALE]
        )

    @classmethod
    def of(cls, relaxation: Relaxation, subdomains: Sequence[Subdomain]) -> "Batch":
        objectives = np.array([each.objective for each in subdomains])
        splits, alphas = [each.splits for each in subdomains], [each.alphas for each in subdomains]
        cuts = [each.cuts for each in subdomains]
        return cls(relaxation, objectives, np.ones(len(subdomains)), splits, alphas, cuts)

    def bound(
        self, steps: int, alpha_rate: float, beta_rate: float, goals: Singles | None = None
    ) -> Vector:
        """Optimise, and return proved lower bounds. A lane rests above its goal, by default 0."""
        goals = np.zeros(self._count, np.float32) if goals is None else goals
        self.optimiser.optimise(steps, alpha_rate, beta_rate, goals)
        self.splits[:, BETA] = np.nan_to_num(self.optimiser.betas(self.lanes, self.neurons))
        splits = self.lanes, self.neurons, self._polygons
        if not any(self._cuts):
            return self.relaxation.crown.certify(splits).lower
        # A neuron that has been split needs no cut.
        coefficients = self._state[:, 3].copy()
        coefficients[self.neurons, self.lanes] = 0
        terms, limits = cut_terms(self._cuts, coefficients)
        return np.fmax(self.relaxation.crown.certify(splits, terms).lower - limits, -np.inf)

    def rank(self, count: int, weights: Singles | None = None) -> tuple[Indices, Singles]:
        """In each lane, the neurons whose relaxation costs most, and those weighted costs."""
        weights = np.ones(len(self._state), np.float32) if weights is None else weights
        return self.optimiser.rank(self._count, count, weights)

    def alphas(self) -> Singles:
        """A row for each lane."""
        return np.ascontiguousarray(self._state[:, 0].T)

    def coefficients(self, neurons: Indices) -> Vector:
        """Those of the values of these neurons, which have a row for each lane."""
        return np.asarray(self._state[neurons, 3, np.arange(len(neurons))[:, None]], np.float64)

    def unsplit_coefficients(self, lane: int) -> Vector:
        coefficients = self._state[:, 3, lane].astype(np.float64)
        coefficients[self.neurons[self.lanes == lane]] = 0
        return coefficients

    def splits_of(self, lane: int) -> Matrix:
        return self.splits[self._ends[lane] : self._ends[lane + 1]]

    def ranges(self, neurons: Indices) -> Interval:
        """Those of these neurons, which have a row for each lane, under the lanes' splits."""
        lower, upper = (ends[neurons] for ends in self.relaxation.ranges)
        splits, places = np.nonzero(neurons[self.lanes] == self.neurons[:, None])
        np.maximum.at(lower, (self.lanes[splits], places), self.splits[splits, LOWER])
        np.minimum.at(upper, (self.lanes[splits], places), self.splits[splits, UPPER])
        return Interval(lower, upper)

"""Bounds for a batch of objectives on a large network, with the batch as the vector dimension.

A network is a list of *stages*: a linear map of earlier stages, and then an activation. Each neuron
has a *row*, and each objective a *lane*. An objective is a sum of `factor * z`, for the
arguments z of a few rows. Its rows and its factors are each a line of an array.
"""

from enum import IntEnum
from typing import Any, NamedTuple, Protocol, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.batched import certificate, optimiser, plan

LANES = 16

Integers: TypeAlias = NDArray[np.int32]
Singles: TypeAlias = NDArray[np.float32]


class Kind(IntEnum):
    """What a row's activation is on its range. A FLAT one is known only by its values' range."""

    DEAD = 0
    FLAT = 1
    LINEAR = 2
    RELU = 3
    UNSTABLE = 4


# For each row: `f(z) - slope * z` is within `radius` of `center`, and f(z) within `value_radius` of
# `value_center`. z is within `noise` of the sum of its products and `bias`. `alpha` is a guess.
LINE = np.dtype(
    [
        (name, np.float64)
        for name in (
            *("slope", "center", "radius", "value_center", "value_radius"),
            *("bias", "noise", "alpha"),
        )
    ]
)


class Tables(NamedTuple):
    """The linear maps. Stage s has the rows from `starts[s]` and the links from `link_starts[s]`.

    A link is (source stage, forward, backward). `targets[forward + row]` is (first, last, offset):
    the row is the sum of `weights[offset + o] * batch[r]` for (r, o) in `entries[first:last]`.
    `backward` gives the transpose in the same way. No plan has more than `most_entries`.
    """

    starts: Integers
    link_starts: Integers
    links: Integers
    targets: Integers
    entries: Integers
    weights: Vector
    most_entries: int


class Plan(Protocol):
    """It shares its arrays with the caller. After a change to them, call `focus` again."""

    neurons: int

    def focus(self, objectives: Integers, first_stage: int) -> None:
        """Keep what these rows depend on. Earlier stages count only by their values' ranges."""

    def unstable_rows(self) -> Indices:
        """The row of each unstable neuron of the plan. Other calls number neurons in this order."""

    def products(self) -> int:
        """The multiply-adds for one lane, in a pass back and a pass forward together."""


class Optimiser(Protocol):
    # For each neuron: alpha, two moments, and the coefficient of f(z).
    state: Singles
    # A row for each neuron of the network, on which `apply` works.
    values: Singles
    # A time of `time.monotonic`, past which it takes no more steps.
    deadline: float

    def prepare(self) -> None:
        """Take in the plan's new focus, with each alpha at its first guess."""

    def start(self, objectives: Integers, factors: Matrix) -> None:
        """Begin a batch, in which each neuron has the root's range."""

    def restrict(
        self, lanes: Indices, neurons: Indices, polygons: Matrix, betas: Vector, scales: Vector
    ) -> None:
        """Narrow neurons in some lanes. A beta's steps are in proportion to its scale."""

    def optimise(self, steps: int, alpha_rate: float, beta_rate: float, goals: Singles) -> Singles:
        """Estimates of the bounds. A lane rests once it is above its goal."""

    def betas(self, lanes: Indices, neurons: Indices) -> Vector: ...

    def multipliers(self) -> Singles:
        """The coefficient of each neuron's z in each lane, in the last pass back."""

    def trial(self, neurons: Indices, polygons: Matrix) -> Singles:
        """The estimates after one pass back, with one more neuron narrowed in each lane."""

    def rank(self, lanes: int, count: int, weights: Singles) -> tuple[Indices, Singles]:
        """In each lane, the neurons whose relaxation costs the bound most, and those costs.

        Each cost is multiplied by the neuron's weight. Where it is zero, there is no neuron.
        """

    def apply(self, stage: int, is_transposed: bool) -> None:
        """Add the products of the stage's maps to its rows in `values`, or else to its sources'."""


class Certificate(Protocol):
    def bounds(
        self,
        objectives: Integers,
        factors: Matrix,
        multipliers: Singles | None,
        splits: tuple[Indices, Indices, Matrix] | None,
        cuts: Matrix | None,
    ) -> tuple[Vector, Vector]:
        """Lower and upper bounds. Each split (lane, neuron, polygon) raises its lane's lower one.

        `cuts[0] * f(z) - cuts[1] * z` is added to the objectives, for each neuron and lane.
        The bounds hold for any multipliers, if they are finite themselves. With none, they
        are those of plain CROWN.
        """


def new_plan(
    tables: Tables, kinds: NDArray[np.uint8], lines: NDArray[Any], polygons: Matrix
) -> Plan:
    """`polygons[row, k]` is a corner (z, center, radius), which stands for `center +- radius`."""
    return cast(Plan, plan.Plan(tables, kinds, lines, polygons))


def new_optimiser(of: Plan) -> Optimiser:
    return cast(Optimiser, optimiser.Optimiser(of))


def new_certificate(of: Plan) -> Certificate:
    return cast(Certificate, certificate.Certificate(of))

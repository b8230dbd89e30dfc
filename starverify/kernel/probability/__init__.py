"""The compiled parts of a probability's bounds. Each class is described in its own module."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.kernel.bab import Subdomain
from starverify.kernel.probability import descent, marginals


class Gaussians(NamedTuple):
    """Variable j is `scale[j] * x + shift[j]` deviations from its mean, and is cut off at -1 and 1.

    Both are within rounding of their true values.
    """

    scale: Vector
    shift: Vector

    def least_totals(self) -> Vector:
        """At most the probability that each would lie in [-1, 1] if it were not cut off."""
        return np.array([*map(marginals.Marginals(self).least_total, range(len(self.scale)))])


class Descent(Protocol):
    boxes: int

    def assess(self, bounded: Any, fineness: float) -> tuple[Matrix, NDArray[np.bool], Matrix]: ...


def new_descent(
    of: Subdomain,
    pad: Vector,
    gaussians: Gaussians | None,
    alternatives: Sequence[Indices],
    region: Indices,
) -> Descent:
    """The subdomain's last layer has the margins, and then their negatives."""
    made = descent.Descent(of, pad, marginals.Marginals(gaussians), list(alternatives), region)
    return cast(Descent, made)

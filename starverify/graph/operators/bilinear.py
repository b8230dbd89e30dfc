"""Sums of products of two signals, bounded by their tangent plane."""

import numpy as np

from starverify.arithmetic import Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.deviation import Bound, scaled, total
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import LinearMap
from starverify.graph.operators.operator import Interval, Primitive
from starverify.graph.operators.smooth import SQUARE

# The largest center or radius that a factor is given.
LARGEST_SCALE = 2.0**20
# Wherever a product has finite bounds, no factor is larger than this.
LARGEST_FACTOR = LARGEST_SCALE * (1 + SQUARE.max_value**0.5)


@frozen
class Bilinear(Primitive):
    """`sums(x * y)`, where x and y are the `factors` of its two inputs: a matrix product, say.

    With a and b the `centers`, `x y = (b x + a y - a b) + (x - a)(y - b)`. `tangent` is `sums` of
    the first term, without the error of `sums`. The second is small where the ranges are narrow.
    So with its `maps`, `bias` and `deviation_on` it can stand for a linear operator.
    """

    name = "bilinear"
    needs_bounds = True

    factors: tuple[Linear, ...]
    sums: Linear
    centers: tuple[Vector, ...]
    tangent: Linear

    @property
    def size(self) -> int:
        return self.sums.size

    @property
    def maps(self) -> tuple[LinearMap, ...]:
        return self.tangent.maps

    @property
    def bias(self) -> Vector:
        return self.tangent.bias

    def evaluate(self, *inputs: Matrix) -> Matrix:
        x, y = map(Linear.evaluate, self.factors, inputs)
        return self.sums.evaluate(x * y)

    def gradients(self, upstream: Matrix, *inputs: Matrix) -> tuple[Matrix, ...]:
        x, y = map(Linear.evaluate, self.factors, inputs)
        [of_terms], (left, right) = self.sums.gradients(upstream), self.factors
        return *left.gradients(of_terms * y), *right.gradients(of_terms * x)

    def interval(self, *inputs: Interval) -> Interval:
        return self.sums.interval(product_of(*map(Linear.interval, self.factors, inputs)))

    def deviation_on(self, *inputs: Interval) -> Bound:
        """How far it may be from the tangent's maps and bias, on these inputs."""
        x, y = ranges = list(map(Linear.interval, self.factors, inputs))
        if not all((each.magnitude < LARGEST_FACTOR).all() for each in ranges):
            return np.inf
        # `scaled` leaves room for the rounding of these differences.
        from_a, from_b = (
            np.maximum(upper - center, center - lower)
            for (lower, upper), center in zip(ranges, self.centers, strict=True)
        )
        remainder = self.sums.maps[0].carry(scaled(from_a, from_b))
        of_sums = self.sums.deviation_on(product_of(x, y))
        return total(remainder, of_sums, self.tangent.deviation_on(*inputs))


def product_of(left: Interval, right: Interval) -> Interval:
    corners = np.array([first * second for first in left for second in right])
    error = rounding_error(np.abs(corners).max(axis=0), terms=1)
    return Interval(corners.min(axis=0) - error, corners.max(axis=0) + error)

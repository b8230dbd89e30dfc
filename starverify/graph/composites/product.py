"""Products and quotients of two signals, element by element.

A product is a difference of squares, `4 x y = (x + y)^2 - (x - y)^2`. If x and y are first moved
and scaled to about [-1, 1], the squares' chords and tangents are as tight as McCormick's planes.
"""

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.frozen import frozen
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.recognition import gated_activation
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    common_shape,
    divided,
    multiplied,
    negated,
    split,
)
from starverify.graph.composites.composite import Composite
from starverify.graph.operators.bilinear import LARGEST_FACTOR
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.operators.operator import Mask
from starverify.graph.operators.smooth import NORM, RECIPROCAL, SQRT, SQUARE, power


@frozen
class Product(Composite):
    """Each factor's usual `centers` and `radii` affect how tight the bounds are, and nothing else.

    The radii are powers of two, so that scaling by them is exact.
    """

    name = "product"
    fits_region = needs_bounds = True

    centers: tuple[Vector | float, ...] = (0.0, 0.0)
    radii: tuple[Vector | float, ...] = (1.0, 1.0)

    def evaluate(self, *inputs: Matrix) -> Matrix:
        return inputs[0] * inputs[1]

    def never_negative(self, *inputs: Mask) -> Mask:
        return inputs[0] & inputs[1]

    def rounding(self, float_type: FloatType) -> Deviation:
        return Deviation(float_type.after(2), constant=float_type.smallest_normal)

    def largest_value(self, *sizes: float) -> float:
        return min(sizes[0] * sizes[1], LARGEST_FACTOR**2)

    def expansion(self, *inputs: Signal) -> Tensor:
        """`x y = (x - a)(y - b) + b x + a (y - b)`, with the first term by squares."""
        (a, b), (r, s) = map(np.asarray, self.centers), map(np.asarray, self.radii)
        x, y = added(inputs[0], np.asarray(-a)), added(inputs[1], np.asarray(-b))
        signs = np.array([[1.0], [-1.0]])
        pair = added(multiplied(x, np.asarray(1 / r)), multiplied(y, signs / s))
        of_sum, of_difference = split(activated(pair, SQUARE), (1, 1), 0)
        centred = multiplied(added(of_sum, negated(of_difference)), np.asarray(r * s / 4))
        if not (a.any() or b.any()):
            return centred
        return added(centred, added(multiplied(inputs[0], b), multiplied(y, a)))


def product(left: Tensor, right: Tensor) -> Tensor:
    """With broadcasting. Either factor may be constant."""
    if not (isinstance(left, Signal) and isinstance(right, Signal)):
        return multiplied(left, right)
    if left.shape == right.shape:
        if left.index == right.index:
            return activated(left, SQUARE)
        if fused := gated_activation(left, right) or gated_activation(right, left):
            return fused
    shape, builder = common_shape(left.shape, right.shape), left.builder
    factors = [builder.as_signal(broadcast(each, shape)) for each in (left, right)]
    return builder.add(Product(), factors, shape, left.element_type or right.element_type)


def quotient(dividend: Tensor, divisor: Tensor) -> Tensor:
    if not isinstance(divisor, Signal):
        return divided(dividend, divisor)
    node = divisor.builder.nodes[divisor.index]
    # A root that was taken in a narrower type must keep its own rounding.
    if node.operator in (SQRT, NORM) and node.element_type == divisor.element_type:
        return product(dividend, activated(divisor.at(node.inputs[0]), power(-0.5)))
    return product(dividend, activated(divisor, RECIPROCAL))

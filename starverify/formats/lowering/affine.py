"""A tensor as an affine function of the network's input and of earlier layers' outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from starverify.arithmetic import Vector
from starverify.formats.lowering import maps, rounding
from starverify.formats.lowering.maps import Map, Selection
from starverify.graph.limits import Shape, checked_width


@dataclass(frozen=True, eq=False)
class Affine:
    """`sum(weights[s] @ values[s] for s in weights) + bias`, as a flat row-major tensor.

    The sources and the two errors mean what they do in a `Layer`. With no weights this is a
    constant, known to within `bias_error`.
    """

    shape: Shape
    weights: Mapping[int, Map]
    bias: Vector
    weight_error: Vector
    bias_error: Vector

    @classmethod
    def source(cls, index: int, shape: Shape) -> Self:
        zeros = np.zeros(checked_width(shape))
        return cls(shape, {index: Selection.diagonal(np.ones(len(zeros)))}, zeros, zeros, zeros)

    @classmethod
    def constant(cls, shape: Shape, values: Vector, error: Vector | None = None) -> Self:
        zeros = np.zeros(len(values))
        return cls(shape, {}, values, zeros, zeros if error is None else error)

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def reshape(self, shape: Shape) -> "Affine":
        return Affine(shape, self.weights, self.bias, self.weight_error, self.bias_error)

    def __add__(self, other: "Affine") -> "Affine":
        weights = dict(self.weights)
        weight_errors = [self.weight_error, other.weight_error]
        for source, linear in other.weights.items():
            if source in weights:
                weights[source], error = rounding.add(weights[source], linear)
                weight_errors.append(error)
            else:
                weights[source] = linear
        bias, lost = rounding.two_sum(self.bias, other.bias)
        bias_error = rounding.total(self.bias_error, other.bias_error, np.abs(lost))
        return Affine(self.shape, weights, bias, rounding.total(*weight_errors), bias_error)

    def mapped(self, linear: Map, shape: Shape, uncertainty: "Map | None" = None) -> "Affine":
        """The image under a map whose true entries are within `uncertainty` of `linear`'s."""
        checked_width(shape)
        weights = {}
        weight_errors = [rounding.carried(linear, self.weight_error)]
        for source, inner in self.weights.items():
            weights[source], error = rounding.multiply(linear, inner)
            weight_errors.append(error)
        column, error = rounding.multiply(linear, self.bias[:, None])
        bias_errors = [rounding.carried(linear, self.bias_error), error]
        if uncertainty is not None:
            norms = map(rounding.row_norms, self.weights.values())
            weight_size = rounding.total(self.weight_error, *norms)
            bias_size = rounding.total(self.bias_error, np.abs(self.bias))
            weight_errors.append(rounding.carried(uncertainty, weight_size))
            bias_errors.append(rounding.carried(uncertainty, bias_size))
        bias = maps.entries(column).ravel()
        return Affine(
            shape, weights, bias, rounding.total(*weight_errors), rounding.total(*bias_errors)
        )

"""The maximum of several signals, as in a pool. It is exact in a run."""

import numpy as np

from starverify.arithmetic import Matrix
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    common_shape,
    concatenated,
    negated,
)
from starverify.graph.composites.composite import RowOperator, columns
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import RELU


class Maximum(RowOperator):
    name = "maximum"
    output_length = 1

    def evaluate(self, *inputs: Matrix) -> Matrix:
        [values] = inputs
        *batch, size = values.shape
        return np.asarray(values.reshape(*batch, size // self.length, self.length).max(axis=-1))

    def expand(self, table: Tensor) -> Tensor:
        return tournament(table, RELU)


def row_maxima(table: Tensor) -> Tensor:
    if isinstance(table, np.ndarray):
        return np.asarray(table.max(axis=-1, keepdims=True))
    return Maximum(table.shape[-1])(table)


def maximum(left: Tensor, right: Tensor) -> Tensor:
    shape = common_shape(left.shape, right.shape)
    pair = [broadcast(each, shape).reshape((*shape, 1)) for each in (left, right)]
    return row_maxima(concatenated(pair, len(shape))).reshape(shape)


def tournament(table: Tensor, hinge: Activation) -> Tensor:
    """Reduce each row by a tree of `a + hinge(b - a)`, with one activation node to a level.

    With ReLU for the hinge that is the maximum, and with softplus it is `log(sum(exp(z)))`.
    """
    while (length := table.shape[-1]) > 1:
        half = length // 2
        parts = slice(half), slice(half, 2 * half), slice(2 * half, None)
        left, right, odd = (columns(table, part) for part in parts)
        winners = added(left, activated(added(right, negated(left)), hinge))
        table = concatenated([winners, odd], table.ndim - 1) if odd.size else winners
    return table

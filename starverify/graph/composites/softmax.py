"""Softmax and its logarithm. No step of their expansions can overflow."""

from math import ceil, log

import numpy as np

from starverify.arithmetic import Matrix
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import activated, added, negated
from starverify.graph.composites.composite import RowOperator, columns
from starverify.graph.composites.maximum import tournament
from starverify.graph.operators.deviation import Deviation, FloatType
from starverify.graph.operators.smooth import EXP_BELOW_ZERO, SIGMOID, SOFTPLUS

# Roundings that are allowed for a runtime's exp and log, and for the steps around them.
_LIBRARY_ROUNDINGS = 16


class LogSoftmax(RowOperator):
    name = "log-softmax"

    def evaluate(self, *inputs: Matrix) -> Matrix:
        [values] = inputs
        table = values.reshape(-1, self.length)
        shifted = table - table.max(axis=1, keepdims=True)
        logarithms = shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))
        return np.asarray(logarithms.reshape(values.shape))

    def expand(self, table: Tensor) -> Tensor:
        if self.length == 2:
            return negated(activated(negated(_lead_in_pair(table)), SOFTPLUS))
        return added(table, negated(tournament(table, SOFTPLUS)))

    def rounding(self, float_type: FloatType) -> Deviation:
        """For `(z - max) - log(sum(exp(z - max)))`, whose two terms have the same sign."""
        of_sum = float_type.after(2 * self.length + _LIBRARY_ROUNDINGS)
        return Deviation(float_type.after(_LIBRARY_ROUNDINGS // 2), constant=of_sum)


class Softmax(RowOperator):
    name = "softmax"

    def evaluate(self, *inputs: Matrix) -> Matrix:
        return np.exp(LogSoftmax(self.length).evaluate(*inputs))

    def expand(self, table: Tensor) -> Tensor:
        if self.length == 2:
            return activated(_lead_in_pair(table), SIGMOID)
        return activated(LogSoftmax(self.length).expand(table), EXP_BELOW_ZERO)

    def rounding(self, float_type: FloatType) -> Deviation:
        """For `exp(z - max) / sum`. Short of underflow, exp magnifies its argument's error."""
        magnified = ceil(-log(float_type.smallest_normal))
        relative = float_type.after(magnified + 2 * self.length + _LIBRARY_ROUNDINGS)
        return Deviation(relative, constant=4 * float_type.smallest_normal)


def _lead_in_pair(table: Tensor) -> Tensor:
    """Each of two scores less the other. A probability is then one activation of one number."""
    return added(table, negated(columns(table, slice(None, None, -1))))

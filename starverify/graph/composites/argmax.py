"""The place of the first maximum in each row. It is exact in a run."""

import numpy as np

from starverify.arithmetic import Indices, Matrix
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import activated, added, negated, rearranged, row_sums
from starverify.graph.composites.composite import RowOperator
from starverify.graph.composites.maximum import tournament
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.operators.smooth import IS_POSITIVE


class ArgMax(RowOperator):
    name = "argmax"
    output_length = 1

    def evaluate(self, *inputs: Matrix) -> Matrix:
        [values] = inputs
        return np.asarray(values.reshape(*values.shape[:-1], -1, self.length).argmax(-1), float)

    def expand(self, table: Tensor) -> Tensor:
        """It is the number of places k at which some later element beats all of those up to k."""
        places = np.arange(self.length - 1)

        def maxima(chosen: Indices) -> Tensor:
            groups = rearranged(table, lambda array: array[..., chosen])
            return tournament(groups, RELU).reshape(groups.shape[:-1])

        up_to = maxima(np.minimum.outer(places, places))
        after = maxima(np.maximum.outer(places, places) + 1)
        return row_sums(activated(added(after, negated(up_to)), IS_POSITIVE))

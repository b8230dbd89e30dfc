"""Closing affine expressions into layers."""

import math
from dataclasses import replace

import numpy as np

from starverify.formats.lowering import maps
from starverify.formats.lowering.affine import Affine
from starverify.graph.limits import MOST_NUMBERS, ModelError, Shape, TooLargeError
from starverify.graph.network import Layer
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import IDENTITY
from starverify.graph.operators.smooth import SIGMOID, TANH, SmoothActivation

# f(z) + f(-z), where that is constant.
_MIRROR_SUMS = {SIGMOID: 1.0, TANH: 0.0}


class LayerStack:
    """The layers so far. Source 0 is the input, and source k the output of the k-th layer."""

    def __init__(self, input_size: int) -> None:
        self._input_size = input_size
        self._layers: list[Layer] = []
        self._curve_arguments: dict[int, tuple[Affine, SmoothActivation]] = {}
        self._numbers = 0

    def activate(self, argument: Affine, activation: Activation) -> Affine:
        """Close a layer, and return its output."""
        weights = _weights_in_use(argument)
        if not weights:
            rows = np.zeros(argument.size, dtype=np.intp)
            weights = {0: maps.Selection(rows, np.zeros(argument.size), self._input_size)}
        vectors = (argument.bias, argument.weight_error, argument.bias_error)
        numbers = (*vectors, *map(maps.entries, weights.values()))
        if not all(np.isfinite(array).all() for array in numbers):
            raise ModelError("the weights that lead here overflow float64 when they are merged")
        self._numbers += sum(array.size for array in numbers)
        if self._numbers > MOST_NUMBERS:
            raise TooLargeError(f"the layers up to here pass the limit of {MOST_NUMBERS:,} numbers")
        matrices = {source: maps.compact(linear) for source, linear in weights.items()}
        bias, weight_error, bias_error = (vector.copy() for vector in vectors)
        layer = Layer(matrices, bias, activation, weight_error, bias_error, argument.shape)
        self._layers.append(layer)
        if isinstance(activation, SmoothActivation):
            self._curve_arguments[len(self._layers)] = argument, activation
        return Affine.source(len(self._layers), argument.shape)

    def unknown(self, shape: Shape) -> Affine:
        """A tensor to stand for one that could not be lowered, while more faults are looked for."""
        return self.activate(Affine.constant(shape, np.zeros(math.prod(shape))), IDENTITY)

    def finish(self, output: Affine) -> tuple[Layer, ...]:
        """The layers that the output needs. The last one's output is `output`."""
        last = _bare_source(output)
        if not last:
            self.activate(*self._as_curve(output) or (output, IDENTITY))
            last = len(self._layers)
        needed = {0, last}
        for source in range(last, 0, -1):
            if source in needed:
                needed.update(self._layers[source - 1].weights)
        if len(needed) == last + 1:
            return tuple(self._layers[:last])
        numbers = {source: number for number, source in enumerate(sorted(needed))}
        return tuple(
            replace(layer, weights={numbers[s]: matrix for s, matrix in layer.weights.items()})
            for source, layer in enumerate(self._layers, start=1)
            if source in needed
        )

    def _as_curve(self, output: Affine) -> tuple[Affine, SmoothActivation] | None:
        """A curve and its argument, if the output only picks or mirrors the values of one.

        A binary classifier gives `1 - sigmoid(z)`, which is `sigmoid(-z)`. As the last activation,
        a curve need not be relaxed to be compared.
        """
        weights = _weights_in_use(output)
        if len(weights) != 1 or output.weight_error.any() or output.bias_error.any():
            return None
        [(source, picks)] = weights.items()
        if source not in self._curve_arguments or not isinstance(picks, maps.Selection):
            return None
        argument, curve = self._curve_arguments[source]
        is_same = (picks.factors == 1) & (output.bias == 0)
        is_mirrored = (picks.factors == -1) & (output.bias == _MIRROR_SUMS.get(curve, np.nan))
        if not (is_same | is_mirrored).all():
            return None
        return argument.mapped(picks, output.shape), curve


def _weights_in_use(tensor: Affine) -> dict[int, maps.Map]:
    # Weights that only rounded to zero still stand for a source that the error bound refers to.
    is_rounded = np.count_nonzero(tensor.weight_error)
    return {
        source: linear
        for source, linear in sorted(tensor.weights.items())
        if is_rounded or maps.entries(linear).any()
    }


def _bare_source(tensor: Affine) -> int | None:
    """The source that the tensor is equal to, if there is one."""
    weights = _weights_in_use(tensor)
    if len(weights) != 1 or any(map(np.any, (tensor.bias, tensor.weight_error, tensor.bias_error))):
        return None
    [(source, linear)] = weights.items()
    return source if maps.is_identity(linear) else None

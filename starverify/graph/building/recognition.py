"""Recognise the forms into which exporters expand an activation, such as `x * sigmoid(x)`.

One curve has far tighter bounds than its parts. Its `runtime_error` also covers a run that takes
the file's steps, since those are few, their factors are moderate, and none of their terms cancel.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from starverify.arithmetic import Vector
from starverify.graph.building.builder import Constant, Signal, Tensor
from starverify.graph.building.tensors import activated, multiplied
from starverify.graph.graph import Node
from starverify.graph.operators import smooth
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.piecewise_linear import ABS, PiecewiseLinear

# The most linear steps that may follow the gate, and the most nodes between x and the gate.
_MOST_STEPS, _DEEPEST = 2, 5
_LEAST_FACTOR, _LARGEST_FACTOR = 2.0**-6, 2.0**4
# The coefficients below are within this share of the true ones, or of a run's but for its rounding.
_ERROR, _MOST_FOLDING_ROUNDINGS = 2.0**-47, 4


class _Line(NamedTuple):
    """`scale * node + offset`."""

    node: int
    scale: float
    offset: float


def gated_activation(factor: Signal, gate: Signal) -> Tensor | None:
    """`factor * gate` as a multiple of one activation of a multiple of a signal, if it is one."""
    nodes = factor.builder.nodes
    *_, last = _lines(nodes, gate.index)
    for root, scale, offset in islice(_lines(nodes, factor.index), 2):
        # A factor above one could overflow where the activation does not.
        if not offset and scale <= 1 and (found := _match(nodes, root, last)):
            kinds = {step.element_type for step in _between(nodes, root, factor.index, gate.index)}
            # A step in a narrower type rounds by more than the activation allows for.
            if kinds != {factor.element_type}:
                return None
            activation, inner, outer = found
            value = activated(_scaled(factor.at(root), inner), activation)
            return _scaled(value, scale * last.scale * outer / inner)
    return None


def _match(nodes: Sequence[Node], x: int, gate: _Line) -> tuple[Activation, float, float] | None:
    """(f, k, m), if `x * gate / gate.scale` is `m f(k x) / k`."""
    operator, shift = nodes[gate.node].operator, gate.offset / gate.scale
    if not isinstance(operator, Activation):
        return None
    [argument] = nodes[gate.node].inputs

    def is_of_x(index: int, function: Activation) -> bool:
        return nodes[index].operator == function and nodes[index].inputs == (x,)

    if operator == smooth.TANH and not shift and is_of_x(argument, smooth.SOFTPLUS):
        return smooth.MISH, 1.0, 1.0
    if operator == smooth.RECIPROCAL and not shift:
        *_, divisor = _lines(nodes, argument)
        is_softsign = divisor[1:] == (1, 1) and is_of_x(divisor.node, ABS)
        return (smooth.SOFTSIGN, 1.0, 1.0) if is_softsign else None
    match _coefficients(nodes, argument, x).tolist():
        case [0, k] if operator == smooth.SIGMOID and not shift:
            return smooth.SILU, k, 1.0
        case [0, k] if operator == smooth.ERF and shift == 1:
            return smooth.GELU, k * sqrt(2), 2.0
        case [0, a, 0, b] if operator == smooth.TANH and shift == 1:
            # Products of two float32 numbers are exact, and no others are tried.
            if _is_exact(nodes, argument, x) and (gelu := smooth.gelu_by_tanh(a, b)):
                return gelu, 1.0, 2.0
        case [half, k] if isinstance(operator, PiecewiseLinear) and not shift:
            if (operator.breakpoints, operator.slopes) == ((0, 2 * half), (0, 1, 0)):
                return smooth.HARD_SWISH, 3 * k / half, 2 * half
    return None


def _scaled(tensor: Tensor, factor: float) -> Tensor:
    assert isinstance(tensor, Signal)
    return multiplied(
        tensor, Constant((), tensor.element_type, np.array([factor]), _ERROR * factor)
    )


def _lines(nodes: Sequence[Node], index: int) -> Iterator[_Line]:
    """The node as a function of itself, and of each node that it only scales and shifts."""
    yield (line := _Line(index, 1.0, 0.0))
    for _ in range(_MOST_STEPS):
        if not (step := _step(nodes[line.node])) or len(step[0]) > 1:
            return
        [source], [scale], offset = nodes[line.node].inputs, *step
        yield (line := _Line(source, line.scale * scale, line.offset + line.scale * offset))


def _step(node: Node) -> tuple[list[float], float] | None:
    """The factor of each input and the offset, if all elements share them and none is negative."""
    if not isinstance(linear := node.operator, Linear) or node.element_type is None:
        return None
    if not all(isinstance(each, Selection) and each.is_diagonal for each in linear.maps):
        return None
    *factors, offset = numbers = [*(each.entries for each in linear.maps), linear.bias]
    least, folding = min(each[0] for each in factors), linear.folding
    is_plain = (
        all((each == each[0]).all() for each in numbers)
        and all(_LEAST_FACTOR <= each[0] <= _LARGEST_FACTOR for each in factors)
        and offset[0] >= 0
        and not np.any(linear.error.constant + folding.constant + folding.per_largest)
        and np.all(linear.error.per_largest <= _ERROR / 8 * least)
        and folding.relative <= _MOST_FOLDING_ROUNDINGS * np.finfo(node.element_type).eps / 2
    )
    return ([float(each[0]) for each in factors], float(offset[0])) if is_plain else None


def _coefficients(nodes: Sequence[Node], index: int, x: int, depth: int = _DEEPEST) -> Vector:
    """The node as a polynomial in x, from the constant term up. It is NaN if the node is none."""
    node = nodes[index]
    if index == x:
        return np.array([0.0, 1.0])
    if not (depth and 0 < len(node.inputs) <= 2):
        return np.array([np.nan])
    parts = [_coefficients(nodes, source, x, depth - 1) for source in node.inputs]
    if node.operator.name == "product":
        return np.asarray(polynomial.polymul(*parts))
    if node.operator in (smooth.SQUARE, smooth.power(3)):
        return np.asarray(polynomial.polypow(parts[0], 2 if node.operator == smooth.SQUARE else 3))
    if not (step := _step(node)):
        return np.array([np.nan])
    total = np.array([step[1]])
    for factor, part in zip(step[0], parts, strict=True):
        total = np.asarray(polynomial.polyadd(total, factor * part))
    return total


def _is_exact(nodes: Sequence[Node], index: int, x: int) -> bool:
    """Whether at most two factors between x and the node are not 1, and those are float32."""
    steps = filter(None, map(_step, _between(nodes, x, index)))
    factors = [each for step in steps for each in step[0] if each != 1]
    return len(factors) <= 2 and all(each == float(np.float32(each)) for each in factors)


def _between(nodes: Sequence[Node], x: int, *ends: int) -> Iterator[Node]:
    """The nodes on the way from x to the ends, which depend on x alone. x is left out."""
    pending, seen = list(ends), {x}
    while pending:
        if (index := pending.pop()) not in seen:
            seen.add(index)
            pending += nodes[index].inputs
            yield nodes[index]

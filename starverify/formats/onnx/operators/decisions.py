"""Comparisons, logic, Where and ArgMax. All are exact in a run.

A truth value or an index that depends on the input is a signal with no element type.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.graph.building.builder import Array, Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    broadcast,
    common_shape,
    concatenated,
    filled,
    multiplied,
    negated,
    positions,
    rearranged,
)
from starverify.graph.composites.argmax import ArgMax
from starverify.graph.composites.composite import along_axis, columns
from starverify.graph.composites.product import product
from starverify.graph.composites.rounded import unrounded
from starverify.graph.limits import checked_width
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.piecewise_linear import ABS, RELU, SATLIN, PiecewiseLinear
from starverify.graph.operators.smooth import IS_POSITIVE


def _logical(on_arrays: Callable[..., Array], on_signals: Callable[..., Tensor]) -> Operator:
    def operator(node: Node) -> Tensor:
        operands = [node.input(index) for index in range(1 if on_signals is _not else 2)]
        common_shape(operands[0].shape, operands[-1].shape)
        if any(isinstance(each, Signal) for each in operands):
            return on_signals(*(unrounded(each, node.builder) for each in operands))
        return np.asarray(on_arrays(*map(node.rounded_constant, range(len(operands)))))

    return operator


def _minus(left: Tensor, right: Tensor) -> Tensor:
    return added(left, negated(right))


def _greater(left: Tensor, right: Tensor) -> Tensor:
    return activated(_minus(left, right), IS_POSITIVE)


def _not(truth: Tensor) -> Tensor:
    return _minus(np.array(1.0), truth)


def _where(node: Node) -> Tensor:
    condition, chosen, other = node.input(0), node.input(1), node.input(2)
    shape = common_shape(condition.shape, common_shape(chosen.shape, other.shape))
    size = checked_width(shape)
    if not isinstance(condition, Signal):
        parts = [broadcast(part, shape).reshape((size,)) for part in (chosen, other)]
        origins = positions(shape) + np.where(node.constant(0), 0, size)
        return rearranged(concatenated(parts, 0), lambda array: array[origins])
    is_float = chosen.dtype.kind == "f" if isinstance(chosen, np.ndarray) else chosen.element_type
    kind = node.element_type(1) if is_float else None
    if condition.shape == shape and (found := _as_activation(condition, chosen, other)):
        return activated(replace(found[0], element_type=kind), found[1])
    chosen, other = unrounded(chosen, node.builder), unrounded(other, node.builder)
    result = added(other, product(condition, _minus(chosen, other)))
    return replace(node.builder.as_signal(result), element_type=kind)


def _as_activation(
    condition: Signal, chosen: Tensor, other: Tensor
) -> tuple[Signal, PiecewiseLinear] | None:
    """(x, f), if the Where is a continuous piecewise-linear function f of one signal x.

    It must compare x with a number, and choose between two lines in x that meet at that number.
    Each line is a constant or a multiple of x, so that a run rounds it at most once.
    """
    nodes = condition.builder.nodes
    step, sign, offset = _line_behind(condition, condition.index, untyped=True)
    if nodes[step].operator != IS_POSITIVE or (sign, offset) not in ((1, 0), (-1, 1)):
        return None
    x, side, shift = _line_behind(condition, nodes[step].inputs[0], untyped=True)
    lines = []
    for branch in (other, chosen)[:: 1 if sign * side > 0 else -1]:
        if isinstance(branch, np.ndarray) and len(np.unique(branch)) == 1:
            lines.append((0.0, float(branch.flat[0])))
        elif not (isinstance(branch, Signal) and branch.shape == condition.shape):
            return None
        elif branch.index == x:
            lines.append((1.0, 0.0))
        elif nodes[branch.index].element_type != branch.element_type:
            return None  # It was rounded in a narrower type.
        elif (line := _line_behind(branch, branch.index, untyped=False))[::2] == (x, 0):
            if line[1] == 1:
                return None  # A cast rounds, and a slope of 1 would not.
            lines.append(line[1:])
        else:
            return None
    slopes, intercepts = zip(*lines, strict=True)
    if abs(side) != 1 or slopes[0] == slopes[1]:
        return None
    try:
        return condition.at(x), PiecewiseLinear("Where", (0.0 - shift * side,), slopes, intercepts)
    except (ValueError, OverflowError):
        return None


def _line_behind(signal: Signal, index: int, *, untyped: bool) -> tuple[int, float, float]:
    """(x, a, b), where node `index` is exactly a times node x, plus b.

    With `untyped` it looks back through all the steps that a run does not round, and else one step.
    """
    scale, offset = 1.0, 0.0
    while True:
        node = signal.builder.nodes[index]
        linear = node.operator
        if not isinstance(linear, Linear) or linear.error or linear.folding or len(linear.maps) > 1:
            return index, scale, offset
        [picks], factor, bias = linear.maps, linear.maps[0].entries.flat[0], linear.bias[0]
        is_diagonal = isinstance(picks, Selection) and picks.is_diagonal
        if not (is_diagonal and (picks.entries == factor).all() and (linear.bias == bias).all()):
            return index, scale, offset
        if untyped and (node.element_type or abs(factor) != 1 or (bias and offset)):
            return index, scale, offset
        index, scale, offset = node.inputs[0], float(scale * factor), float(offset + scale * bias)
        if not untyped:
            return index, scale, offset


def _place_of_extreme(node: Node, is_max: bool) -> Tensor:
    tensor = node.input(0)
    axis = normalised_axis(node.integer("axis", 0), tensor.ndim)
    length, takes_last = tensor.shape[axis], node.integer("select_last_index", 0)

    def place(table: Tensor) -> Tensor:
        table = columns(table, slice(None, None, -1)) if takes_last else table
        if isinstance(table, np.ndarray):
            found = (np.argmax if is_max else np.argmin)(table, axis=-1, keepdims=True)
            return np.asarray(length - 1 - found if takes_last else found, np.int64)
        if length == 1:
            return filled(table, np.array(0))
        first = ArgMax(length)(table if is_max else multiplied(table, np.array(-1.0)))
        return _minus(np.array(length - 1.0), first) if takes_last else first

    is_signal = isinstance(tensor, Signal)
    source = unrounded(tensor, node.builder) if is_signal else node.rounded_constant(0)
    places = along_axis(source, axis, place)
    if node.integer("keepdims", 1):
        return places
    return places.reshape(tensor.shape[:axis] + tensor.shape[axis + 1 :])


OPERATORS: dict[str, Operator] = {
    "And": _logical(np.logical_and, lambda a, b: activated(_minus(a, _not(b)), RELU)),
    "ArgMax": partial(_place_of_extreme, is_max=True),
    "ArgMin": partial(_place_of_extreme, is_max=False),
    "Equal": _logical(np.equal, lambda a, b: _not(added(_greater(a, b), _greater(b, a)))),
    "Greater": _logical(np.greater, _greater),
    "GreaterOrEqual": _logical(np.greater_equal, lambda a, b: _not(_greater(b, a))),
    "Less": _logical(np.less, lambda a, b: _greater(b, a)),
    "LessOrEqual": _logical(np.less_equal, lambda a, b: _not(_greater(a, b))),
    "Not": _logical(np.logical_not, _not),
    "Or": _logical(np.logical_or, lambda a, b: activated(added(a, b), SATLIN)),
    "Where": _where,
    "Xor": _logical(np.logical_xor, lambda a, b: activated(_minus(a, b), ABS)),
}

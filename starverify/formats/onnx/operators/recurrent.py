"""RNN, GRU and LSTM, unrolled over the length of their input."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import TypeAlias

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.formats.onnx.operators.products import matrix_product
from starverify.formats.onnx.protos import AttributeProto
from starverify.frozen import frozen
from starverify.graph.building.builder import Signal, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    concatenated,
    multiplied,
    negated,
    rearranged,
    split,
)
from starverify.graph.composites.product import product
from starverify.graph.composites.rounded import rounded, unrounded
from starverify.graph.limits import ModelError, TooLargeError
from starverify.graph.operators import piecewise_linear, smooth

MOST_STEPS = 2**10

_Function: TypeAlias = Callable[[Tensor], Tensor]
_State: TypeAlias = Sequence[Tensor]

_PLAIN = {
    "relu": piecewise_linear.RELU,
    "sigmoid": smooth.SIGMOID,
    "softplus": smooth.PLAIN_SOFTPLUS,
    "softsign": smooth.SOFTSIGN,
    "tanh": smooth.TANH,
}


@frozen(eq=True)
class _Cell:
    """One direction. The lists have an item for each gate, in the file's order."""

    input_weights: list[Tensor]
    state_weights: list[Tensor]
    input_biases: list[Tensor]
    state_biases: list[Tensor]
    peepholes: list[Tensor]
    functions: list[_Function]
    clip: _Function
    # `linear_before_reset` of a GRU, or `input_forget` of an LSTM.
    is_variant: bool

    def of_input(self, gate: int, x: Tensor) -> Tensor:
        return added(matrix_product(x, self.input_weights[gate]), self.input_biases[gate])

    def of_state(self, gate: int, h: Tensor) -> Tensor:
        return added(matrix_product(h, self.state_weights[gate]), self.state_biases[gate])

    def gate(self, gate: int, function: int, x: Tensor, h: Tensor, *more: Tensor) -> Tensor:
        total = added(self.of_input(gate, x), self.of_state(gate, h))
        return self.functions[function](self.clip(added(total, *more) if more else total))


def _rnn(cell: _Cell, x: Tensor, state: _State) -> _State:
    return [cell.gate(0, 0, x, state[0])]


def _gru(cell: _Cell, x: Tensor, state: _State) -> _State:
    [h] = state
    update, reset = cell.gate(0, 0, x, h), cell.gate(1, 0, x, h)
    if cell.is_variant:
        total = added(cell.of_input(2, x), _gated(reset, cell.of_state(2, h)))
        new = cell.functions[1](cell.clip(total))
    else:
        new = cell.gate(2, 1, x, _gated(reset, h))
    assert isinstance(update, Signal)
    builder = update.builder
    if isinstance(h, Signal) and builder.nodes[update.index].operator == smooth.SIGMOID:
        # One product is tighter than two. With a gate in [0, 1], no term exceeds `new` or h.
        z, n, old = (unrounded(each, builder) for each in (update, new, h))
        blend = added(n, product(z, added(old, negated(n))))
        return [rounded(blend, 8, update.element_type, new, h)]
    return [added(product(_complement(update), new), _gated(update, h))]


def _lstm(cell: _Cell, x: Tensor, state: _State) -> _State:
    h, c = state

    def gate(index: int, memory: Tensor) -> Tensor:
        return cell.gate(index, 0, x, h, _gated(memory, cell.peepholes[index]))

    admit = gate(0, c)
    forget = _complement(admit) if cell.is_variant else gate(2, c)
    c = added(_gated(forget, c), product(admit, cell.gate(3, 1, x, h)))
    return [product(gate(1, c), cell.functions[2](c)), c]


def _gated(gate: Tensor, value: Tensor) -> Tensor:
    """A state that starts at zero needs no gate."""
    if isinstance(value, np.ndarray) and not value.any():
        return np.zeros(gate.shape, value.dtype)
    return product(gate, value)


def _complement(gate: Tensor) -> Tensor:
    return added(np.array(1.0), negated(gate))


def _unrolled(
    node: Node,
    step: Callable[[_Cell, Tensor, _State], _State],
    gates: int,
    defaults: list[str],
    variant: str = "",
) -> list[Tensor]:
    """The outputs of all the steps, and then each part of the last state."""
    is_batch_first = node.opset >= 14 and node.integer("layout", 0)

    def swapped(tensor: Tensor) -> Tensor:
        return rearranged(tensor, lambda a: a.swapaxes(0, 1)) if is_batch_first else tensor

    if node.input(0).ndim != 3 or node.input(2).ndim != 3 or not node.input(0).size:
        raise ModelError("its input and its weights must have three axes, and some elements")
    sequence = swapped(node.signal(0))
    length, batch, _ = sequence.shape
    if length > MOST_STEPS:
        raise TooLargeError(f"it takes {length:,} steps; the limit is {MOST_STEPS:,}")
    if node.has_input(4) and (node.indices(4) != length).any():
        raise ModelError(f"each of 'sequence_lens' must be the input's length, {length}")
    direction = node.word("direction", ("forward", "reverse", "bidirectional"))
    ways = {"forward": [1], "reverse": [-1], "bidirectional": [1, -1]}[direction]
    size = node.integer("hidden_size", node.input(2).shape[2])
    shape = (len(ways), batch, size)
    stored = (batch, len(ways), size) if is_batch_first else shape
    starts = [swapped(_given(node, index, stored)) for index in ((5, 6) if gates == 4 else (5,))]
    cells = _cells(node, (len(ways), gates, size, sequence.shape[2]), defaults, variant)
    inputs = [rearranged(sequence, itemgetter(time)) for time in range(length)]
    outputs, ends = [], []
    for index, (way, cell) in enumerate(zip(ways, cells, strict=True)):
        states: list[_State] = [[rearranged(start, itemgetter(index)) for start in starts]]
        for x in inputs[::way]:
            states.append(step(cell, x, states[-1]))
        outputs.append([state[0] for state in states[1:]][::way])
        ends.append(states[-1])
    in_time = [each for both in zip(*outputs, strict=True) for each in both]
    every = concatenated(in_time, 0).reshape((length, *shape))
    if is_batch_first:
        every = rearranged(every, lambda array: array.transpose(2, 0, 1, 3))
    last = (concatenated(parts, 0).reshape(shape) for parts in zip(*ends, strict=True))
    return [every, *map(swapped, last)]


def _given(node: Node, index: int, shape: tuple[int, ...]) -> Tensor:
    """An input that is zero if it is left out."""
    tensor = node.input(index) if node.has_input(index) else np.zeros(shape, node.element_type(0))
    if tensor.shape != shape:
        raise ModelError(f"input {index + 1} has the shape {list(tensor.shape)}, not {list(shape)}")
    return tensor


def _cells(node: Node, sizes: tuple[int, ...], defaults: list[str], variant: str) -> list[_Cell]:
    ways, gates, size, width = sizes
    node.input(1)
    weights = (
        _given(node, 1, (ways, gates * size, width)),
        _given(node, 2, (ways, gates * size, size)),
    )
    biases = _given(node, 3, (ways, 2 * gates * size))
    peepholes = _given(node, 7, (ways, 3 * size)) if gates == 4 else np.zeros((ways, size))
    functions = list(_functions(node, defaults * ways))
    if not (limit := node.real("clip", np.inf)) > 0:
        raise ModelError("'clip' must be positive")
    clip = partial(activated, activation=piecewise_linear.clip(-limit, limit))
    is_variant = bool(variant and node.integer(variant, 0))

    def by_gate(tensor: Tensor, way: int) -> list[Tensor]:
        own = rearranged(tensor, lambda array: array[way].T)
        return split(own, [size] * (own.shape[-1] // size), own.ndim - 1)

    return [
        _Cell(
            by_gate(weights[0], way),
            by_gate(weights[1], way),
            by_gate(biases, way)[:gates],
            by_gate(biases, way)[gates:],
            by_gate(peepholes, way),
            functions[way * len(defaults) :],
            clip,
            is_variant,
        )
        for way in range(ways)
    ]


def _functions(node: Node, defaults: list[str]) -> Iterator[_Function]:
    stated = node.attribute("activations", AttributeProto.STRINGS) or []
    names = [name.decode(errors="replace").lower() for name in stated] or defaults
    # The default of a forward RNN is a list of two.
    if len(names) != len(defaults) and (len(names), len(defaults)) != (2, 1):
        raise ModelError(f"it needs {len(defaults)} activations, not {len(names)}")
    alphas, betas = (
        node.attribute(f"activation_{name}", AttributeProto.FLOATS) or []
        for name in ("alpha", "beta")
    )

    def taken(values: list[float]) -> float:
        # Runtimes differ on the defaults.
        if not (values and np.isfinite(values[0])):
            raise ModelError(
                "its activations need a finite 'activation_alpha' or 'activation_beta'"
            )
        return values.pop(0)

    for name in names[: len(defaults)]:
        if name in _PLAIN:
            yield partial(activated, activation=_PLAIN[name])
        elif name in ("leakyrelu", "elu"):
            family = smooth.elu if name == "elu" else piecewise_linear.leaky_relu
            yield partial(activated, activation=family(taken(alphas)))
        elif name in ("affine", "hardsigmoid", "scaledtanh", "thresholdedrelu"):
            beta = 0.0 if name == "thresholdedrelu" else taken(betas)
            yield partial(_with_constants, name, np.array(taken(alphas)), np.array(beta))
        else:
            raise ModelError(f"it has no activation {name!r}")


def _with_constants(name: str, alpha: Tensor, beta: Tensor, z: Tensor) -> Tensor:
    if name == "scaledtanh":
        return multiplied(activated(multiplied(z, beta), smooth.TANH), alpha)
    if name == "thresholdedrelu":
        return product(z, activated(added(z, negated(alpha)), smooth.IS_POSITIVE))
    line = added(multiplied(z, alpha), beta)
    return line if name == "affine" else activated(line, piecewise_linear.SATLIN)


OPERATORS: dict[str, Operator] = {
    "GRU": lambda node: _unrolled(node, _gru, 3, ["sigmoid", "tanh"], "linear_before_reset"),
    "LSTM": lambda node: _unrolled(node, _lstm, 4, ["sigmoid", "tanh", "tanh"], "input_forget"),
    "RNN": lambda node: _unrolled(node, _rnn, 1, ["tanh"]),
}

"""A puzzle as the product takes it: as objects, or as ONNX and VNN-LIB files."""

from decimal import Context, Inexact
from fractions import Fraction
from functools import partial, reduce

import numpy as np

from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.layers import Layer
from starverify.graph.operators import piecewise_linear as activations
from starverify.graph.operators.convolution import Convolution
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, from_layers, unsafe_set

_ACTIVATIONS = {
    "Identity": lambda: activations.IDENTITY,
    "Relu": lambda: activations.RELU,
    "Abs": lambda: activations.ABS,
    "LeakyRelu": activations.leaky_relu,
    "Clip": activations.clip,
}
_DECIMALS = Context(prec=200, traps=[Inexact])


def network_of(puzzle, folder):
    if puzzle.file_type:
        return _through_onnx(puzzle, folder)
    layers = (
        Layer.exact(
            {source: _map_of(puzzle, source, each) for source, each in weights.items()},
            bias,
            _ACTIVATIONS[kind.operator](*kind.constants),
        )
        for weights, bias, kind in puzzle.stages
    )
    return from_layers(len(puzzle.lower), tuple(layers))


def _map_of(puzzle, source, matrix):
    is_grouped = source == 0 and len(puzzle.lower) > len(puzzle.groups)
    if id(matrix) in puzzle.filters and not is_grouped:
        filters, taps, pixels = puzzle.filters[id(matrix)]
        return Convolution(filters[None], taps, pixels)
    return matrix if source else matrix @ puzzle.groups


def property_of(puzzle, question, network, folder):
    def spread(inequality):
        inputs, outputs, bound, strict = inequality
        factors = [
            inputs[abs(each).argmax()] * Fraction(each.sum()) for each in puzzle.groups.T
        ]  # fmt: skip
        return constraint(outputs, bound, factors, strict)

    cuts = list(map(spread, puzzle.cuts))
    alternatives = [list(map(spread, each)) for each in question.alternatives]
    if puzzle.file_type:
        return _through_vnnlib(puzzle, network.output_size, cuts, alternatives, folder)
    lower, upper = np.array(puzzle.lower), np.array(puzzle.upper)
    return unsafe_set(network, *alternatives, lower=lower, upper=upper, cuts=cuts)


def _through_onnx(puzzle, folder):
    """The reader merges each linear stage into those that use it, which rounds."""
    graph = Graph(folder, [1, len(puzzle.lower)], dtype=puzzle.file_type)
    values = [graph.add("MatMul", "x", puzzle.groups.T)]
    for weights, bias, kind in puzzle.stages:
        terms = [graph.add("MatMul", values[source], each.T) for source, each in weights.items()]
        argument = reduce(partial(graph.add, "Add"), terms, bias)
        if kind.operator == "LeakyRelu":
            values.append(graph.add(kind.operator, argument, alpha=kind.constants[0]))
        else:
            values.append(graph.add(kind.operator, argument, *kind.constants))
    return graph.read()


def _through_vnnlib(puzzle, outputs, cuts, alternatives, folder):
    lines = [f"(declare-const X_{index} Real)" for index in range(len(puzzle.lower))]
    lines += [f"(declare-const Y_{index} Real)" for index in range(outputs)]
    for index, (low, high) in enumerate(zip(puzzle.lower, puzzle.upper, strict=True)):
        lines.append(f"(assert (<= {_decimal(low)} X_{index} {_decimal(high)}))")
    lines += [f"(assert {_comparison(cut)})" for cut in cuts]
    conjunctions = (f"(and {' '.join(map(_comparison, each))})" for each in alternatives)
    lines.append(f"(assert (or {' '.join(conjunctions)}))")
    path = folder / "property.vnnlib"
    path.write_text("\n".join(lines))
    return read_vnnlib(path, allow_vacuous=True)


def _comparison(inequality):
    terms = (
        f"(* {_decimal(factor)} {letter}_{index})"
        for letter, side in (("X", inequality.inputs), ("Y", inequality.outputs))
        for index, factor in side
    )
    sign = "<" if inequality.strict else "<="
    return f"({sign} (+ 0 {' '.join(terms)}) {_decimal(inequality.bound)})"


def _decimal(number):
    return format(_DECIMALS.divide(number.numerator, number.denominator), "f")

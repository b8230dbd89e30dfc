"""The question that a proof answers: for each box of inputs, a network that ends in margins."""

from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from itertools import chain
from math import inf, prod
from pathlib import Path

import numpy as np

from starverify_checker.errors import named, supported
from starverify_checker.maps import Array, Dense, Shape
from starverify_checker.network import Layer, Linear, Network
from starverify_checker.onnx_reader import Model, read_model
from starverify_checker.vnnlib_reader import Comparison, Formula, Property, read_property

# Twice float64's unit roundoff, and a number far above all that its underflow can lose.
EPSILON, UNDERFLOW = 2.0**-52, 2.0**-600
_ROUNDED_INPUT = 1


@dataclass(frozen=True)
class Region:
    """An input of the box is unsafe only if all the margins of some alternative are at most zero.

    The margins are the last layer, and an alternative lists their neurons. A run rounds by at most
    `roundoff` times its result, or by `tiny`. Over the real numbers, `roundoff` is zero.
    """

    network: Network
    lower: Array
    upper: Array
    alternatives: list[Array]
    roundoff: float
    tiny: float

    @cached_property
    def layers(self) -> dict[int, Layer]:
        return {i: node for i, node in enumerate(self.network.nodes) if isinstance(node, Layer)}

    @cached_property
    def gamma(self) -> float:
        """Twice the relative error of any sum that the checker takes, its weights' included."""
        size_of, nodes = self.network.size_of, enumerate(self.network.nodes)
        terms = ((i, s) for i, node in nodes if isinstance(node, Linear) for s, _ in node.terms)
        longest = self.network.neurons + sum(size_of(i) + size_of(s) + 8 for i, s in terms)
        return EPSILON * 4 * longest

    def relative_noise(self, layer: Layer) -> float:
        """What a run and the checker may lose, as a share of the size of the layer's products."""
        share = self.network.nodes[layer.source].roundings * self.roundoff
        return (share / (1 - share) if share < 0.5 else inf) + 8 * self.gamma


@dataclass(frozen=True)
class Question:
    model: Model
    property: Property
    boxes: list[tuple[Array, Formula]]

    @classmethod
    def read(cls, network: Path, property: Path) -> "Question":
        with named(network):
            model = read_model(network)
        with named(property):
            stated = read_property(property)
            shapes = list(model.input_shapes.values()), model.output_shapes
            fits = map(_fit, (stated.shapes["X"], stated.shapes["Y"]), shapes)
            supported(all(fits), "its variables do not fit the network's inputs and outputs")
            return cls(model, stated, _boxes(stated.unsafe, model.network.size_of(0)))

    def region(self, number: int, arithmetic: str) -> Region:
        ends, alternatives = self.boxes[number]
        rows = {each: row for row, each in enumerate(dict.fromkeys(chain(*alternatives)))}
        network = self.with_margins(list(rows))
        first = self.model.network.neurons
        neurons = [np.array([first + rows[each] for each in some], int) for some in alternatives]
        return Region(network, ends[0], -ends[1], neurons, *self.rounding(arithmetic))

    def rounding(self, arithmetic: str) -> tuple[float, float]:
        limits, is_run = np.finfo(self.model.network.float_type), arithmetic != "real"
        return float(limits.eps) / 2 * is_run, max(float(limits.tiny) * is_run, UNDERFLOW)

    def with_margins(self, comparisons: list[Comparison]) -> Network:
        """A last layer of each comparison's left side less its bound. It is never empty."""
        network = replace(self.model.network, nodes=list(self.model.network.nodes))
        sources, height = {"X": _ROUNDED_INPUT, "Y": network.output}, max(len(comparisons), 1)
        weights = {kind: np.zeros((height, network.size_of(s))) for kind, s in sources.items()}
        bias = np.zeros(height)
        for row, comparison in enumerate(comparisons):
            bias[row] = -_nearest(comparison.bound)
            for (kind, place), factor in comparison.terms:
                weights[kind][row, place] = _nearest(factor)
        used = [kind for kind in sources if kind == "Y" or weights[kind].any()]
        terms = [(sources[kind], Dense(weights[kind])) for kind in used]
        # A query of the file's own type has its thresholds rounded to that type.
        margins = network.linear(terms, bias, roundings=2)
        network.layer(margins.node, margins.shape, is_relu=False)
        return network


def _boxes(unsafe: Formula, inputs: int) -> list[tuple[Array, Formula]]:
    """Each box that is not empty, rounded outward, with the rest of each of its `and`s."""
    boxes: dict[bytes, Formula] = {}
    for comparisons in unsafe:
        # The lower ends, and the negated upper ones.
        ends, others = np.full((2, inputs), -inf), []
        for each in comparisons:
            (kind, place), factor = each.terms[0]
            if len(each.terms) == 1 and kind == "X":
                end = int(factor > 0), place
                ends[end] = max(ends[end], _nearest(-each.bound / abs(factor)))
            else:
                others.append(each)
        # Rounding keeps order, so these ends cross only if the fractions do.
        if not (ends[0] > -ends[1]).any():
            supported(np.isfinite(ends).all(), "proofs need both bounds of each input stated")
            boxes.setdefault(np.nextafter(ends, -inf).tobytes(), []).append(others)
    return [(np.frombuffer(ends).reshape(2, -1), rest) for ends, rest in boxes.items()]


def _fit(stated: list[Shape], actual: list[Shape]) -> bool:
    """All may be one flat tensor. Or each may lose axes of length 1, or be flat on one side."""
    ours, theirs = ([[n for n in each if n != 1] for each in some] for some in (stated, actual))
    alike = (a == b or [prod(a)] == b or a == [prod(b)] for a, b in zip(ours, theirs, strict=True))
    return stated == [(sum(map(prod, actual)),)] or (len(stated) == len(actual) and all(alike))


def _nearest(number: Fraction) -> float:
    supported(abs(number.numerator) < number.denominator << 1000, "a number is too large")
    return float(number)

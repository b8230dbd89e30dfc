"""Seeded networks and properties that are hard on rounding, each with the oracle's answer.

The oracle sees at most three inputs. Where the product is given more, each of the three is a
weighted sum of a group of them.
"""

from fractions import Fraction
from math import ulp
from typing import NamedTuple

import numpy as np

from tests.soundness.oracle import Dense, Inequality, can_meet, closure, linear_cells


class Kind(NamedTuple):
    """An activation: its operator and constants in ONNX, and what they mean."""

    operator: str
    constants: tuple
    kinks: tuple
    function: object


def _leaky(slope):
    exact = Fraction(float(np.float32(slope)))
    return Kind("LeakyRelu", (float(exact),), (0,), lambda z: z if z > 0 else exact * z)


def _clip(low, high):
    ends = Fraction(low), Fraction(high)
    return Kind("Clip", (low, high), ends, lambda z: min(max(z, ends[0]), ends[1]))


LINEAR = Kind("Identity", (), (), lambda z: z)
RELU = Kind("Relu", (), (0,), lambda z: max(z, Fraction(0)))
ABS = Kind("Abs", (), (0,), abs)
KINDS = [RELU, RELU, RELU, ABS, LINEAR]
KINDS += [*map(_leaky, (0.1, 3, -0.5)), _clip(0.0, 1.0), _clip(-1.0, 1.0), _clip(-0.25, 6.0)]


class Stage(NamedTuple):
    """A layer, in floats. Its weights on source 0 are for the oracle's inputs."""

    weights: dict
    bias: np.ndarray
    kind: Kind


class Question(NamedTuple):
    """It `is_clear` if the threshold is far from the extreme, for the sizes in the network."""

    alternatives: list
    is_unsafe: bool
    is_clear: bool


class Puzzle:
    """The oracle's inputs are `groups @ x`. With a `file_type`, it is to go through files."""

    def __init__(self, seed):
        # For the matrices that are convolutions, by their id: the filters, taps and pixels.
        self.filters = {}
        self._random = random = np.random.default_rng(seed)
        self.file_type = self._pick(np.float32, np.float64) if self._chance(0.15) else None
        self._style = self._pick("plain", "plain", "whole", "scaled", "wild")
        self._size = size = self._pick(1, 2, 2, 2, 3)
        inputs = int(random.integers(17, 22)) if self._chance(0.2) else size
        members = np.arange(inputs) % size == np.arange(size)[:, None]
        self.groups = members * (random.choice([0.125, -0.25, 0.5], inputs) if inputs > 3 else 1.0)
        is_point = self._chance(0.06)
        ranges = [self._range(is_point or self._chance(0.2 / inputs)) for _ in range(inputs)]
        self.lower, self.upper = zip(*ranges, strict=True)
        ends = _exactly(self.groups)[:, :, None] * np.array(ranges)
        self._box = ends.min(axis=2).sum(axis=1), ends.max(axis=2).sum(axis=1)
        self.stages = self._stages()
        self._outputs = len(self.stages[-1].bias)
        self._cells = linear_cells(*self._box, list(map(_for_oracle, self.stages)))
        self.cuts = self._cuts()

    def questions(self):
        """Thresholds around the extreme of one sum of outputs, with side conditions or without."""
        goal = self._inequality(on_inputs=self._chance(0.15), on_outputs=True)
        besides = [self._halfway(on_outputs=True) for _ in range(self._pick(0, 0, 0, 1, 2))]
        others = [[self._just_missed()] for _ in range(self._pick(0, 0, 0, 1, 2))]
        values = self._values(goal, self.cuts + besides) or [Fraction(0)]
        least, step = min(values), Fraction(ulp(min(values)))
        wide = (max(values) - least + abs(least) + 1) / 50
        gaps = [-wide, wide, 0, -step, step, self._pick(-1, 1) * step * self._pick(3, 10**4, 10**8)]
        for turn, gap in enumerate(gaps):
            last = goal._replace(bound=self._number(least + gap), strict=self._chance(0.4))
            alternatives = others.copy()
            alternatives.insert(turn // 2, [*besides, last])
            is_unsafe = any(can_meet(self._cells, self.cuts + each) for each in alternatives)
            is_plain = self._style == "plain" and not (self.cuts or besides or others)
            yield Question(alternatives, is_unsafe, is_plain and abs(gap) == wide)

    def _range(self, is_flat):
        """Bounds that are floats, or decimals that are not."""
        unit = Fraction(1, self._pick(4, 4, 10, 1000) if self._style != "whole" else 1)
        low = unit * round(self._random.uniform(-1.5, 0.5) / unit)
        width = self._pick(1, 2, 2, 2, Fraction(3, 10), Fraction(1, 10**9))
        return low, low + width * (not is_flat)

    def _stages(self):
        stages, widths, scales = [], [self._size], [1.0]
        depth, is_residual = self._pick(1, 2, 2, 3), self._chance(0.3)
        widest = 5 if depth * self._size <= 4 else 3
        for index in range(depth + 1):
            is_last = index == depth
            width = int(self._random.integers(1, 3 if is_last else widest + 1))
            scale = 10.0 ** self._random.integers(-6, 7) if self._style == "scaled" else 1.0
            weights = {
                source: self._weights((width, widths[source]), scale / scales[source])
                for source in (range(index + 1) if is_residual else [index])
            }
            kind = LINEAR if is_last and self._chance(0.7) else self._pick(*KINDS)
            stages.append(Stage(weights, self._weights(width, scale / 2), kind))
            self._degenerate(stages[-1])
            widths.append(width)
            scales.append(scale)
        return self._with_needle(stages) if self._chance(0.15) else stages

    def _weights(self, shape, scale):
        values = scale * self._random.normal(size=shape)
        if self._style == "whole":
            values = np.round(1.5 * values)
        if self._style == "wild":
            values *= 10.0 ** self._random.integers(-12, 13, shape)
        return values.astype(self.file_type or np.float64).astype(np.float64)

    def _degenerate(self, stage):
        """Make the last neuron a multiple of the first, or constant, or dead."""
        if self._chance(0.35):
            factor = self._pick(1, 1, -1, 2, 0)
            for array in (*stage.weights.values(), stage.bias):
                array[-1] = factor * array[0]
        elif self._chance(0.15):
            stage.bias[-1] = -64 * abs(stage.bias[-1])

    def _with_needle(self, stages):
        """Add to the outputs a spike that is zero but very near one point."""
        *hidden, last = stages
        tip = (sum(self._box) / 2).astype(np.float32).astype(np.float64)
        steepness = 2.0 ** self._pick(10, 16, 30, 45) if self._style != "plain" else 2.0**10
        distances = Stage({0: np.eye(self._size)}, -tip, ABS)
        spike = Stage({len(stages): np.full((1, self._size), -steepness)}, np.ones(1), RELU)
        heights = self._random.choice([-64.0, 64.0], (len(last.bias), 1))
        last.weights[len(stages) + 1] = heights
        return [*hidden, distances, spike, last]

    def _cuts(self):
        cuts = [self._halfway(on_outputs=False) for _ in range(self._pick(0, 0, 0, 1, 2))]
        if cuts and self._chance(0.25):
            inputs, outputs, bound, _ = cuts[0]
            cuts.append(Inequality([-factor for factor in inputs], outputs, -bound, False))
        return cuts

    def _inequality(self, on_inputs, on_outputs):
        def factors(size, is_used):
            choices = 1, -1, 1, -1, 0, 3, Fraction(1, 10), Fraction(-7, 10)
            chosen = [Fraction(self._pick(*choices)) * is_used for _ in range(size)]
            return chosen if any(chosen) or not is_used else factors(size, is_used)

        inputs, outputs = factors(self._size, on_inputs), factors(self._outputs, on_outputs)
        return Inequality(inputs, outputs, Fraction(0), self._chance(0.3))

    def _halfway(self, on_outputs):
        """An inequality that some of the box meets, if only on its edge."""
        inequality = self._inequality(not on_outputs, on_outputs)
        values, share = self._values(inequality, []), Fraction(self._pick(0, 3, 5, 5, 8, 8), 10)
        bound = min(values) + share * (max(values) - min(values))
        return inequality._replace(bound=self._number(bound))

    def _just_missed(self):
        inequality = self._inequality(on_inputs=False, on_outputs=True)
        least = min(self._values(inequality, []))
        gap = Fraction(ulp(least)) * self._pick(1, 10**8, 10**15)
        return inequality._replace(bound=self._number(least - gap))

    def _values(self, inequality, given):
        return [inequality.excess(each) for cell in self._cells for each in closure(cell, given)]

    def _number(self, value):
        """A file holds only decimals."""
        return round(value, 80) if self.file_type else value

    def _pick(self, *choices):
        return choices[self._random.integers(len(choices))]

    def _chance(self, probability):
        return bool(self._random.random() < probability)


class ConvolutionalPuzzle(Puzzle):
    """Each matrix is that of a convolution along one axis, with padding and one or two channels."""

    def __init__(self, seed):
        super().__init__(seed)
        self.file_type = None

    def _weights(self, shape, scale):
        if isinstance(shape, int):
            return super()._weights(shape, scale)
        (outputs, windows), (inputs, pixels) = (
            (2, size // 2) if size == 4 or (size == 2 and self._chance(0.5)) else (1, size)
            for size in shape
        )
        filters = super()._weights((outputs, inputs, 3), scale)
        taps = self._pick(1, 1, 2) * np.arange(windows)[:, None] + [-1, 0, 1]
        taps[taps >= pixels] = -1
        meets = taps[:, :, None] == np.arange(pixels)
        matrix = np.einsum("oik,wkp->owip", filters, meets).reshape(shape)
        self.filters[id(matrix)] = filters, taps, pixels
        return matrix

    def _degenerate(self, stage):
        """Filters cannot be changed for one neuron."""


def _for_oracle(stage):
    weights = {source: _exactly(matrix).tolist() for source, matrix in stage.weights.items()}
    return Dense(weights, _exactly(stage.bias).tolist(), stage.kind.kinks, stage.kind.function)


_exactly = np.frompyfunc(Fraction, 1, 1)

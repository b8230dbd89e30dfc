"""Tiny float32 networks on boxes whose inputs can all be listed, and many ways to run them.

Each step is added to an ONNX graph, and also written in numpy, where a `Way` says how it rounds.
"""

from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import onnxruntime

from tests.formats.onnx.graphs import Graph

F = np.float32
_TINY = np.finfo(F).smallest_normal


class Way(NamedTuple):
    """`order` is that of a sum. With `fuses`, products are not rounded, and BatchNorm is folded."""

    order: str
    fuses: bool
    flushes: bool

    def rounded(self, values):
        values = np.asarray(values).astype(F)
        return np.where(np.abs(values) < _TINY, F(0), values) if self.flushes else values

    def total(self, terms, random):
        """The sum along the last axis, of terms in float64."""
        terms = terms if self.fuses else self.rounded(terms).astype(float)
        if self.order == "shuffled":
            terms = random.permuted(terms, axis=-1)
        elif self.order in ("small first", "large first"):
            sizes = np.abs(terms) * (1 if self.order == "small first" else -1)
            terms = np.take_along_axis(terms, sizes.argsort(axis=-1), -1)
        sums, is_used = np.zeros((*terms.shape[:-1], 1)), np.zeros(terms.shape, bool)
        for step in range(terms.shape[-1]):
            chosen = np.full(sums.shape, step)
            if self.order in ("upward", "downward"):
                # The adversary takes the term whose sum rounds furthest in its direction.
                gain = (self.rounded(sums + terms) - (sums + terms)) * (
                    1 if self.order == "upward" else -1
                )
                chosen = np.where(is_used, -np.inf, np.nan_to_num(gain)).argmax(-1, keepdims=True)
            np.put_along_axis(is_used, chosen, True, -1)
            sums = self.rounded(sums + np.take_along_axis(terms, chosen, -1)).astype(float)
        return sums[..., 0].astype(F)


_ORDERS = "shuffled", "small first", "large first", "upward", "downward"
WAYS = [Way(order, fuses, fuses) for order in _ORDERS for fuses in (False, True)]
_LIBRARY = {
    "Sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "Tanh": np.tanh,
    "Softplus": lambda z: np.logaddexp(z, 0),
    "Softmax": lambda z: np.exp(z - np.logaddexp.reduce(z, axis=1, keepdims=True)),
    "LogSoftmax": lambda z: z - np.logaddexp.reduce(z, axis=1, keepdims=True),
}


class FloatPuzzle:
    """`outputs` has a row for each input of the box in each way of running the network."""

    def __init__(self, seed, folder):
        self._random = random = np.random.default_rng(seed)
        self._width = size = int(random.integers(1, 3))
        self._graph, self._tensor, self._steps = Graph(folder, ["n", size]), "x", []
        self._spread = self._pick(0, 0, 0, 2, 6, 20)
        self._list_inputs(size)
        self.is_smooth = False
        for _ in range(self._pick(1, 1, 2, 3, 4, 5)):
            self._pick(self._dense, self._dense, self._scale, self._shift, self._normalise,
                       self._piecewise, self._piecewise)()  # fmt: skip
        if random.random() < 0.3:
            self._smooth()
            if random.random() < 0.3:
                self._pick(self._scale, self._shift, self._dense)()
        self.network = self._graph.read()
        self._sessions = [self._session(level) for level in ("ORT_DISABLE_ALL", "ORT_ENABLE_ALL")]
        with np.errstate(all="ignore"):
            runs = [self._run(way) for way in WAYS] + self.in_onnxruntime(self._points)
        self.outputs = np.vstack(runs).astype(float)

    def in_onnxruntime(self, points):
        return [each.run(None, {"x": np.asarray(points, F)})[0] for each in self._sessions]

    def _list_inputs(self, size):
        """A bound may lie between two floats. The inputs are all that the region rounds to."""
        self.lower, self.upper, axes = [], [], []
        for start in self._numbers(size) * F(self._pick(1, 1, 1, 20, 1e-19, 1e-38)):
            values = [start]
            for _ in range(self._pick(0, 3, 15 if size > 1 else 200)):
                values.append(np.nextafter(values[-1], F(np.inf)))
            room = (
                Fraction(float(abs(np.spacing(start)))) / 5 * self._pick(0, 1) * (len(values) > 1)
            )
            self.lower.append(Fraction(float(values[0])) + room)
            self.upper.append(Fraction(float(values[-1])) - room)
            axes.append(values)
        self._points = np.array(list(product(*axes)), F)

    def _dense(self):
        width = int(self._random.integers(1, 7))
        weights, bias = self._numbers(self._width, width), self._numbers(width)
        if self._random.random() < 0.3:
            weights[:, -1], bias[-1] = weights[:, 0], bias[0] * F(1 + self._pick(0, 1e-6, 0.1))
        add, form = self._graph.add, self._pick("Gemm", "MatMul", "Conv")
        if form == "Conv":
            image = add(
                "Conv", add("Unsqueeze", self._tensor, [2, 3]), weights.T[..., None, None], bias
            )
            self._tensor = image
        elif form == "Gemm":
            self._tensor = add("Gemm", self._tensor, weights, bias)
        else:
            self._tensor = add("Add", add("MatMul", self._tensor, weights), bias)
        self._width = width
        scale, shift, mean, deviation = (
            self._statistics() if self._random.random() < 0.3 else [None] * 4
        )
        if form == "Conv":
            self._tensor = add("Flatten", self._tensor)

        def step(values, way):
            own, offset = weights, bias
            if scale is not None and way.fuses:
                factor = way.rounded(scale / deviation)
                own, offset = way.rounded(own * factor), way.rounded((bias - mean) * factor + shift)
            products = values[:, None, :].astype(float) * own.T
            offsets = np.broadcast_to(offset[:, None], (*products.shape[:2], 1))
            sums = way.total(np.concatenate([products, offsets], -1), self._random)
            return sums if scale is None or way.fuses else (sums - mean) / deviation * scale + shift

        self._steps.append(step)

    def _statistics(self):
        scale, shift, mean, root = (self._numbers(self._width) for _ in range(4))
        variance = np.abs(root)
        inputs = self._tensor, scale, shift, mean, variance
        self._tensor = self._graph.add("BatchNormalization", *inputs, epsilon=1e-5)
        return scale, shift, mean, np.sqrt(variance + F(1e-5))

    def _normalise(self):
        scale, shift, mean, deviation = self._statistics()

        def step(values, way):
            if not way.fuses:
                return (values - mean) / deviation * scale + shift
            factor = F(1) / deviation * scale
            return values * factor + (shift - mean * factor)

        self._steps.append(step)

    def _scale(self):
        self._add(*self._pick(("Mul", np.multiply), ("Div", np.divide)))

    def _shift(self):
        self._add(*self._pick(("Add", np.add), ("Sub", np.subtract)))

    def _add(self, operator, function):
        constant = self._numbers(self._width)
        self._tensor = self._graph.add(operator, self._tensor, constant)
        self._steps.append(lambda values, way: function(values, constant))

    def _piecewise(self):
        operator, constants, attributes, function = self._pick(
            ("Relu", (), {}, lambda z: np.maximum(z, 0)),
            ("Abs", (), {}, np.abs),
            ("Clip", (-0.3, 0.7), {}, lambda z: z.clip(F(-0.3), F(0.7))),
            ("LeakyRelu", (), {"alpha": 0.1}, lambda z: np.where(z > 0, z, F(0.1) * z)),
        )
        self._tensor = self._graph.add(operator, self._tensor, *constants, **attributes)
        self._steps.append(lambda values, way: function(values))

    def _smooth(self):
        operator, self.is_smooth = self._pick(*_LIBRARY), True
        self._tensor = self._graph.add(operator, self._tensor)
        self._steps.append(lambda values, way: _LIBRARY[operator](values.astype(float)))

    def _run(self, way):
        values = way.rounded(self._points)
        for step in self._steps:
            values = way.rounded(step(values, way))
        return values

    def _session(self, level):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
        return onnxruntime.InferenceSession(self._graph.path, options)

    def _numbers(self, *shape):
        powers = self._random.integers(-self._spread, self._spread + 1, shape)
        return (self._random.normal(size=shape) * 3.0**powers).astype(F)

    def _pick(self, *choices):
        return choices[self._random.integers(len(choices))]


class ModernPuzzle(FloatPuzzle):
    """Its activations are products, normalisations, steps and curves, run as their plain steps."""

    def _piecewise(self):
        add, x, self.is_smooth = self._graph.add, self._tensor, True
        ones, limit = np.ones(self._width, F), self._numbers()

        def library(function, z):
            return function(z.astype(float)).astype(F)

        def standardised(z):
            mean = z.mean(axis=1, keepdims=True)
            variance = (z * z).mean(axis=1, keepdims=True) - mean * mean
            factor = F(1) / np.sqrt(variance + F(1e-3))
            return z * factor - mean * factor

        def sigmoid(z):
            return library(_LIBRARY["Sigmoid"], z)

        build, function = self._pick(
            (lambda: add("Mul", x, x), np.square),
            (lambda: add("Mul", x, add("Gather", x, [0], axis=1)), lambda z: z * z[:, :1]),
            (lambda: add("Div", x, add("Gather", x, [-1], axis=1)), lambda z: z / z[:, -1:]),
            (lambda: add("Mul", x, add("Sigmoid", x)), lambda z: z * sigmoid(z)),
            (lambda: add("HardSwish", x), lambda z: z * (z * F(1 / 6) + F(0.5)).clip(0, 1)),
            (lambda: add("Softsign", x), lambda z: z / (F(1) + np.abs(z))),
            (lambda: add("Elu", x), lambda z: np.where(z > 0, z, library(np.exp, z) - F(1))),
            (lambda: add("LayerNormalization", x, ones, epsilon=1e-3), standardised),
            (lambda: add("Where", add("Less", x, limit), x, add("Neg", x)),
             lambda z: np.where(z < limit, z, -z)),
            *((partial(add, name, x), partial(library, getattr(np, name.lower())))
              for name in ("Exp", "Log", "Sqrt", "Sin", "Tan", "Sign", "Round", "Floor", "Ceil")),
        )  # fmt: skip
        self._tensor = build()
        self._steps.append(lambda values, way: function(values))


class MatrixPuzzle(FloatPuzzle):
    """Its activations are `(z z') z`, as two matrix products of two signals."""

    def _piecewise(self):
        add, self.is_smooth = self._graph.add, True
        row, column = (add("Unsqueeze", self._tensor, [axis]) for axis in (1, 2))
        self._tensor = add("Flatten", add("MatMul", add("MatMul", column, row), column))

        def step(values, way):
            z = values.astype(float)
            pairs = way.rounded(z[:, :, None] * z[:, None])
            return way.total(pairs * z[:, None], self._random)

        self._steps.append(step)


class PoolingPuzzle(FloatPuzzle):
    """Its activations are pools of three neighbours, with padding at both ends."""

    def _piecewise(self):
        if self._width == 1:
            self._dense()
        add, operator = self._graph.add, self._pick("MaxPool", "MaxPool", "AveragePool")
        row = add("Unsqueeze", self._tensor, [1])
        self._tensor = add("Flatten", add(operator, row, kernel_shape=[3], pads=[1, 1]))

        def step(values, way):
            windows = [values[:, max(at - 1, 0) : at + 2] for at in range(values.shape[1])]
            if operator == "MaxPool":
                return np.column_stack([each.max(axis=1) for each in windows])
            sums = (way.total(each.astype(float), self._random) for each in windows)
            return np.column_stack([s / F(w.shape[1]) for s, w in zip(sums, windows, strict=True)])

        self._steps.append(step)

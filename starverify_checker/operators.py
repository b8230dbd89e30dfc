"""The ONNX operators that are covered. Inputs and attributes are each function's arguments, so an
operator with any other attribute is refused."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce
from math import prod
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from starverify_checker.errors import supported
from starverify_checker.maps import Array, Convolution, Dense
from starverify_checker.network import Layer, Signal, Tensor, add, concatenate, negate, scale


def moved(x: Any, move: Callable[[Array], Any]) -> Any:
    """Apply a numpy function that only moves, drops or repeats elements."""
    if isinstance(x, Signal):
        return replace(x, places=np.asarray(move(x.places)))
    return np.asarray(move(x))


def _relu(x: Signal) -> Signal:
    return x.network.layer(x.flat(), x.shape, is_relu=True)


def _stored(x: Signal) -> Signal:
    """The argument of an activation. A run rounds it once, however often it is used after that."""
    is_stored = isinstance(x.network.nodes[x.node], Layer)
    return x if is_stored else x.network.layer(x.flat(), x.shape, is_relu=False)


def _divide(x: Signal, divisors: Array, roundings: int = 2) -> Signal:
    """A run may multiply by the reciprocal, which is one more rounding."""
    supported((np.abs(divisors) > 1e-30).all(), "it divides by zero, or nearly")
    return scale(x, 1 / divisors.astype(float), roundings)


def _times_matrix(x: Signal, matrix: Array) -> Signal:
    """`x @ matrix`. In a sum of n products, each meets at most n roundings."""
    supported(matrix.ndim == 2 and x.shape[-1:] == matrix.shape[:1], "the shapes do not fit")
    dense = Dense(np.ascontiguousarray(matrix.T, float))
    zeros = np.zeros((*x.shape[:-1], matrix.shape[1]))
    return x.network.linear([(x.flat(), dense)], zeros, dense.terms)


def _maximum(a: Signal, b: Tensor) -> Signal:
    return add(a, _relu(add(b, negate(a), 0)), 0)


def _minimum(a: Signal, b: Tensor) -> Signal:
    return add(a, negate(_relu(add(a, negate(b), 0))), 0)


def _constant(x: Any) -> Array:
    supported(isinstance(x, np.ndarray), "its weights depend on the input")
    return np.asarray(x)


def _operand(x: Tensor, neutral: float) -> Tensor:
    """onnxruntime drops a step whose one number is neutral once it is rounded to float32."""
    if not isinstance(x, Signal) and x.size == 1:
        supported(x == neutral or x.astype(np.float32) != neutral, "a run may drop this step")
    return x


def _multiply(a: Any, b: Any) -> Signal:
    a, b = (a, b) if isinstance(a, Signal) else (b, a)
    return scale(a, _constant(_operand(b, 1)))


def _matmul(a: Any, b: Any) -> Any:
    if isinstance(a, Signal):
        return _times_matrix(a, _constant(b))
    if len(b.shape) == 1:
        return _times_matrix(b, a.T)
    return moved(_times_matrix(moved(b, np.matrix_transpose), a.T), np.matrix_transpose)


def _gemm(a: Any, b: Any, c: Any = None, *, alpha: float = 1, beta: float = 1, **flags: int) -> Any:
    supported(flags.keys() <= {"transA", "transB"}, "an attribute is not covered")
    a = moved(a, np.matrix_transpose) if flags.get("transA") else a
    product = _matmul(a, moved(b, np.matrix_transpose) if flags.get("transB") else b)
    product = product if alpha == 1 else scale(product, alpha)
    if c is not None and beta != 1:
        c = scale(c if isinstance(c, Signal) else product.network.linear([], c, 0), beta)
    return product if c is None else add(product, c)


def _taps(
    image: Sequence[int],
    kernel_shape: Sequence[int],
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    dilations: Sequence[int] = (),
    auto_pad: str = "NOTSET",
) -> Array:
    """The pixel at each place of each window, or -1 in the padding: [*windows, place]."""
    ones = np.ones(axes := len(image), int)
    steps, gaps = np.array(strides or ones), np.array(dilations or ones)
    spans = (np.array(kernel_shape) - 1) * gaps + 1
    ends = np.reshape(pads or [0] * 2 * axes, (2, axes))
    supported(auto_pad == "NOTSET" or not ends.any(), "it has both pads and auto_pad")
    if auto_pad not in ("NOTSET", "VALID"):
        total = (-(-np.array(image) // steps) - 1) * steps + spans - image
        supported(total.min() >= -1 and gaps.max() == 1, "runtimes differ on its auto_pad")
        total = np.maximum(total, 0)
        before = {"SAME_UPPER": total // 2, "SAME_LOWER": total - total // 2}[auto_pad]
        ends = np.array([before, total - before])
    supported(min(*steps, *gaps) > 0 and len(steps) == len(gaps) == axes, "the windows do not fit")
    pixels = np.pad(np.arange(prod(image)).reshape(image), ends.T, constant_values=-1)
    windows = sliding_window_view(pixels, tuple(spans))
    windows = windows[tuple(slice(None, None, step) for step in (*steps, *gaps))]
    return np.asarray(windows.reshape(*windows.shape[:axes], -1))


def _conv(x: Signal, w: Any, b: Any = None, *, group: int = 1, **windows: Any) -> Signal:
    images, channels, *image = x.shape
    outputs, inputs, *kernel = _constant(w).shape
    fits = channels == inputs * group and windows.setdefault("kernel_shape", kernel) == kernel
    supported(fits, "the filters do not fit")
    taps = _taps(image, **windows)
    weights = w.astype(float).reshape(group, outputs // group, inputs, prod(kernel))
    convolution = Convolution(weights, taps.reshape(-1, prod(kernel)).T, prod(image))
    zeros = np.zeros((images, outputs, *taps.shape[:-1]))
    sums = x.network.linear([(x.flat(), convolution)], zeros, convolution.terms)
    return sums if b is None else add(sums, _constant(b).reshape(outputs, *[1] * len(image)))


def _average_pool(x: Signal, *, ceil_mode: int = 0, count_include_pad: int = 0, **rest: Any) -> Any:
    supported(not ceil_mode, "ceil_mode is not covered")
    is_counted = (_taps(x.shape[2:], **rest) >= 0) | bool(count_include_pad)
    ones = np.ones((x.shape[1], 1, *rest["kernel_shape"]))
    return _divide(_conv(x, ones, group=x.shape[1], **rest), is_counted.sum(axis=-1))


def _max_pool(x: Signal, *, ceil_mode: int = 0, storage_order: int = 0, **windows: Any) -> Any:
    taps = _taps(x.shape[2:], **windows)
    # A second copy of one of the window's pixels stands for the padding.
    taps = np.where(taps >= 0, taps, taps.max(axis=-1, keepdims=True))
    supported(not ceil_mode and taps.min() >= 0, "a window is not covered")
    x = moved(_stored(x), lambda array: array.reshape(*array.shape[:2], -1)[:, :, taps])
    return reduce(_maximum, (replace(x, places=each) for each in np.moveaxis(x.places, -1, 0)))


def _mean(x: Signal, axes: Any = (), *, keepdims: int = 1, noop_with_empty_axes: int = 0) -> Signal:
    supported(len(axes) or not noop_with_empty_axes, "noop_with_empty_axes is not covered")
    axes = tuple(axes) or tuple(range(len(x.shape)))
    shape = x.places.sum(axis=axes, keepdims=bool(keepdims)).shape
    rows = moved(x, lambda a: np.moveaxis(a, axes, range(-len(axes), 0)).reshape(prod(shape), -1))
    sums = moved(_times_matrix(rows, np.ones((rows.shape[1], 1))), lambda a: a.reshape(shape))
    return _divide(sums, np.array(rows.shape[1]))


def _batch_normalization(x: Signal, *statistics: Any, epsilon: float = 1e-5, **modes: Any) -> Any:
    modes.pop("momentum", None)
    supported(modes.items() <= {("spatial", 1), ("training_mode", 0)}, "its mode is not covered")
    shape = (x.shape[1], *[1] * (len(x.shape) - 2))
    factor, bias, mean, variance = (_constant(e).astype(float).reshape(shape) for e in statistics)
    is_plain = ((variance >= 0) & (variance < 1e30)).all() and 1e-30 < epsilon < 1e30
    supported(is_plain, "its variance or epsilon is out of range")
    # An attribute's default is a float32 too. The sum, the root and the division each round.
    deviation = np.sqrt(variance + np.float32(epsilon))
    return add(scale(_divide(add(x, -mean), deviation, 6), factor), bias)


def _leaky(x: Signal, slope: Any) -> Signal:
    positive = _relu(x := _stored(x))
    return add(positive, scale(add(x, negate(positive), 0), slope), 0)


def _clip(x: Signal, min: Any = None, max: Any = None) -> Signal:
    x = _stored(x)
    x = x if min is None or min == -np.inf else _maximum(x, _constant(np.asarray(min, float)))
    return x if max is None or max == np.inf else _minimum(x, _constant(np.asarray(max, float)))


def _hard_sigmoid(x: Signal, *, alpha: Any = 0.2, beta: float = 0.5) -> Signal:
    return _clip(add(scale(x, np.array(alpha, np.float32)), np.array(beta)), 0, 1)


def _extreme(of_two: Callable[[Signal, Any], Signal], *parts: Tensor) -> Signal:
    first, *others = (_stored(part) for part in parts if isinstance(part, Signal))
    return reduce(of_two, [*others, *(p for p in parts if not isinstance(p, Signal))], first)


def _reshape(x: Tensor, shape: Array, *, allowzero: int = 0) -> Any:
    lengths = [x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape.tolist())]
    return moved(x, lambda array: array.reshape(lengths))


def _pad(x: Signal, pads: Any, value: Any = None, *, mode: str = "constant") -> Any:
    supported(mode == "constant", "its mode is not covered")
    filler = np.asarray(0.0 if value is None else value, float).reshape(1)
    both = concatenate([moved(x, np.ravel), filler], 0)
    places = np.arange(x.places.size).reshape(x.shape)
    places = np.pad(places, np.reshape(pads, (2, -1)).T, constant_values=places.size)
    return moved(both, lambda array: array[places])


OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": lambda x: _leaky(x, -1.0),
    "Add": lambda a, b: add(_operand(a, 0), _operand(b, 0)),
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_normalization,
    "Clip": _clip,
    "Concat": lambda *parts, axis: concatenate(parts, axis),
    "Constant": lambda *, value: value,
    "Conv": _conv,
    "Div": lambda a, b: _divide(a, _constant(_operand(b, 1))),
    "Dropout": lambda x, ratio=None, *, seed=0: x,
    "Flatten": lambda x, *, axis=1: moved(x, lambda a: a.reshape(prod(a.shape[:axis]), -1)),
    "Gather": lambda x, indices, *, axis=0: moved(x, lambda a: a.take(_constant(indices), axis)),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: _mean(x, range(2, len(x.shape))),
    "HardSigmoid": _hard_sigmoid,
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, *, alpha=0.01: _leaky(x, np.float32(alpha)),
    "MatMul": _matmul,
    "Max": partial(_extreme, _maximum),
    "MaxPool": _max_pool,
    "Min": partial(_extreme, _minimum),
    "Mul": _multiply,
    "Neg": negate,
    "PRelu": lambda x, slope: _leaky(x, _constant(slope)),
    "Pad": _pad,
    "ReduceMean": _mean,
    "Relu": _relu,
    "Reshape": _reshape,
    "Shape": lambda x, *, start=0, end=None: np.array(x.shape[start:end], np.int64),
    "Squeeze": lambda x, axes=(): moved(x, lambda array: array.squeeze(tuple(axes) or None)),
    "Sub": lambda a, b: add(_operand(a, 0), negate(_operand(b, 0))),
    "Sum": lambda *parts: reduce(add, parts),
    "Transpose": lambda x, *, perm=None: moved(x, lambda array: array.transpose(perm)),
    "Unsqueeze": lambda x, axes: moved(x, lambda a: np.expand_dims(a, tuple(np.ravel(axes)))),
}

"""Linear maps between flat tensors. An array has a row for each element and a column a vector."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Scaling:
    """`weights * x`, with one weight for each element or one for them all."""

    weights: Array
    terms = 1

    def apply(self, x: Array) -> Array:
        return x if self.weights.shape == () and self.weights == 1 else self.weights[..., None] * x

    transposed = apply


@dataclass(frozen=True)
class Selection:
    """`weights * x[columns]`, for an x of `width` elements."""

    weights: Array
    columns: Array
    width: int
    terms = 1

    def apply(self, x: Array) -> Array:
        return np.asarray(self.weights[:, None] * x[self.columns])

    def transposed(self, y: Array) -> Array:
        sums = np.zeros((self.width, y.shape[1]))
        np.add.at(sums, self.columns, self.weights[:, None] * y)
        return sums


@dataclass(frozen=True)
class Dense:
    """The matrix `weights`, applied to each run of elements that is as long as its rows."""

    weights: Array

    @property
    def terms(self) -> int:
        return int(self.weights.shape[1])

    def apply(self, x: Array) -> Array:
        runs = x.reshape(-1, self.terms, x.shape[1])
        return np.reshape(self.weights @ runs, (-1, x.shape[1]))

    def transposed(self, y: Array) -> Array:
        return Dense(self.weights.T).apply(y)


@dataclass(frozen=True)
class Convolution:
    """`weights[group, output, input, k]` meets the pixel `taps[k, window]`, or padding if -1.

    The input is [image, group, input, pixel], and the output [image, group, output, window].
    """

    weights: Array
    taps: Array
    pixels: int

    @property
    def terms(self) -> int:
        return int(self.weights[0, 0].size)

    def apply(self, x: Array) -> Array:
        groups, outputs, inputs, _ = self.weights.shape
        planes = x.reshape(-1, groups, inputs, self.pixels, x.shape[1])
        padded = np.concatenate([planes, np.zeros_like(planes[:, :, :, :1])], axis=3)
        patches = padded[:, :, :, self.taps].reshape(len(planes), groups, self.terms, -1)
        return np.reshape(self.weights.reshape(groups, outputs, -1) @ patches, (-1, x.shape[1]))

    def transposed(self, y: Array) -> Array:
        (groups, outputs, _, _), columns = self.weights.shape, y.shape[1]
        planes = y.reshape(-1, groups, outputs, self.taps.shape[1] * columns)
        patches = self.weights.reshape(groups, outputs, -1).mT @ planes
        patches = patches.reshape(-1, *self.taps.shape, columns)
        padded = np.zeros((len(patches), self.pixels + 1, columns))
        for k, pixels in enumerate(self.taps):
            # No pixel comes twice in one row of the taps, but for the padding.
            padded[:, pixels] += patches[:, k]
        return padded[:, :-1].reshape(-1, columns)


Map: TypeAlias = Scaling | Selection | Dense | Convolution
IDENTITY = Scaling(np.array(1.0))

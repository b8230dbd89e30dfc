"""A convolution as a linear map that keeps its filters."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from starverify.arithmetic import DenseOrSparse, Indices, Matrix
from starverify.frozen import frozen
from starverify.graph.limits import checked_size
from starverify.graph.operators.maps import LinearMap, Selection, Sparse


@frozen
class Convolution(LinearMap):
    """`entries[group, output, input, k]` meets pixel `taps[p, k]` in window p, or none if -1.

    The input is `[images, groups, inputs, pixels]` and the output `[images, groups, outputs,
    windows]`, both flat. The taps express any number of axes, strides, dilations, padding and
    transposition. No pixel appears twice in one of their columns.
    """

    entries: Matrix
    taps: Indices
    pixels: int
    images: int = 1

    @property
    def shape(self) -> tuple[int, int]:
        groups, outputs, inputs, _ = self.entries.shape
        planes = self.images * groups
        return planes * outputs * len(self.taps), planes * inputs * self.pixels

    @property
    def row_length(self) -> int:
        return int(self.entries[0, 0].size)

    def apply(self, vectors: Matrix) -> Matrix:
        groups, outputs, inputs, _ = self.entries.shape
        planes = vectors.reshape(-1, groups, inputs, self.pixels)
        sums = np.zeros((len(planes), groups, outputs, len(self.taps)))
        for weights, pixels in self._kernel_elements():
            patch = planes.take(pixels, axis=-1)
            patch[..., pixels < 0] = 0
            sums += weights @ patch
        return sums.reshape(*vectors.shape[:-1], self.shape[0])

    def transpose_apply(self, vectors: Matrix) -> Matrix:
        groups, outputs, inputs, _ = self.entries.shape
        planes = vectors.reshape(-1, groups, outputs, len(self.taps))
        # One more pixel takes what falls on the padding.
        sums = np.zeros((len(planes), groups, inputs, self.pixels + 1))
        for weights, pixels in self._kernel_elements():
            sums[..., pixels] += weights.mT @ planes
        return sums[..., :-1].reshape(*vectors.shape[:-1], self.shape[1])

    def matrix(self) -> DenseOrSparse:
        groups, outputs, inputs, _ = self.entries.shape
        is_inside, planes = self.taps >= 0, self.images * groups
        checked_size((planes, outputs, inputs, int(is_inside.sum())))
        checked_size((inputs, self.taps.size))
        # All of the output channels have their entries in the same pattern.
        window, channel, element = np.nonzero(is_inside[:, None, :].repeat(inputs, axis=1))
        pattern = (channel * self.pixels + self.taps[window, element]).astype(np.int32)
        values = self.entries[:, :, channel, element]
        offsets = np.arange(planes, dtype=np.int32).repeat(outputs) * (inputs * self.pixels)
        starts = np.zeros(self.shape[0] + 1, np.int32)
        np.cumsum(np.tile(is_inside.sum(axis=1) * inputs, planes * outputs), out=starts[1:])
        entries = np.broadcast_to(values, (self.images, *values.shape)).flatten()
        content = entries, (offsets[:, None] + pattern).ravel(), starts
        return Sparse.of(content, shape=self.shape).matrix()

    def scaled(self, scaling: LinearMap, *, on_output: bool) -> "Convolution | None":
        """This with `scaling` after or before it, if that has one factor for each channel."""
        if not (isinstance(scaling, Selection) and scaling.is_diagonal):
            return None
        groups, outputs, inputs, _ = self.entries.shape
        channels = (groups, outputs, 1) if on_output else (groups, 1, inputs)
        factors = scaling.entries.reshape(self.images, *channels, -1)
        if not (factors == factors[0, ..., :1]).all():
            return None
        return replace(self, entries=self.entries * factors[0, ..., :1])

    def _kernel_elements(self) -> Iterator[tuple[Matrix, Indices]]:
        return zip(np.ascontiguousarray(np.moveaxis(self.entries, -1, 0)), self.taps.T, strict=True)

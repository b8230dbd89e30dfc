"""NNet files: fully connected ReLU networks as text, with the normalisation of their ends."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import InputError
from starverify.formats.lowering.affine import Affine
from starverify.formats.lowering.layers import LayerStack
from starverify.formats.lowering.nonlinear import activated, clipped
from starverify.formats.lowering.tensors import (
    Tensor,
    added,
    as_affine,
    divided,
    multiplied,
    weighted,
)
from starverify.formats.text import read_text
from starverify.graph.limits import ModelError
from starverify.graph.network import Network, flat_ports
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.property import Property, Region

LARGEST_FILE = 2**26
MOST_LINES = 2**18
LONGEST_LINE = 2**20

_NORMALISED = (
    "the inputs lie outside the NNet file's limits but within the normalised ones, "
    "so inputs and outputs are taken as normalised"
)


@dataclass(frozen=True, eq=False)
class _Normalisation:
    """`means` and `ranges` end with one value for all of the outputs."""

    lowest: Vector
    highest: Vector
    means: Vector
    ranges: Vector

    def is_applied_to(self, region: Region, start: int) -> bool:
        """Whether some input would be clipped to a constant, yet all meet the normalised limits."""
        raw = np.array([self.lowest, self.highest])
        with np.errstate(over="ignore"):
            normalised = np.sort((raw - self.means[:-1]) / self.ranges[:-1], axis=0)
        return not _meets(region, start, raw) and _meets(region, start, normalised)


@dataclass(frozen=True, eq=False, kw_only=True)
class _NormalisingNetwork(Network):
    """It keeps the file's numbers, from which the layers alone can be made."""

    dense: Sequence[tuple[Matrix, Vector]]
    scales: _Normalisation

    @cached_property
    def bare(self) -> Network:
        """It is another function of the same file, and a saved set tells them apart by name."""
        inputs, outputs = (
            (replace(port, name=f"normalised {port.name}"),) for port in self.inputs + self.outputs
        )
        layers_alone = _lowered(self.dense, None)
        return replace(layers_alone, inputs=inputs, outputs=outputs, warnings=(_NORMALISED,))


def read_nnet(path: str | Path) -> Network:
    """The function that the file defines: clip, normalise, apply the layers, and scale back."""
    lines = _Lines(path)
    sizes = _read_sizes(lines)
    normalisation = _read_normalisation(lines, sizes[0])
    dense = [
        (lines.table(height, width, "weights"), lines.table(height, 1, "biases").ravel())
        for width, height in pairwise(sizes)
    ]
    lines.check_ended()
    try:
        with np.errstate(all="ignore"):
            network = _lowered(dense, normalisation)
    except ModelError as error:
        raise InputError.in_file(path, str(error)) from error
    return _NormalisingNetwork(**vars(network), dense=dense, scales=normalisation)


def in_units_of(unsafe: Property, networks: Sequence[Network]) -> list[Network]:
    """The property's networks, less their normalisation if it can only be meant without that.

    The competitions' properties are of this kind. One choice holds for all of the networks.
    """
    starts = accumulate((network.input_size for network in networks), initial=0)
    if not unsafe.cases or not any(
        all(network.scales.is_applied_to(case.region, start) for case in unsafe.cases)
        for network, start in zip(networks, starts, strict=False)
        if isinstance(network, _NormalisingNetwork)
    ):
        return list(networks)
    return [each.bare if isinstance(each, _NormalisingNetwork) else each for each in networks]


def _meets(region: Region, start: int, limits: Matrix) -> bool:
    ranges = zip(region.lower[start:], region.upper[start:], *limits.tolist(), strict=False)
    return all(lower <= highest and lowest <= upper for lower, upper, lowest, highest in ranges)


class _Lines:
    """The lines that hold numbers."""

    def __init__(self, path: str | Path) -> None:
        self._path = path
        text = read_text(path, LARGEST_FILE)
        if text.count("\n") > MOST_LINES:
            raise InputError.in_file(path, f"has more than the limit of {MOST_LINES:,} lines")
        stripped = (line.partition("//")[0].strip().rstrip(", \t") for line in text.split("\n"))
        self._lines = ((number, line) for number, line in enumerate(stripped, start=1) if line)
        self._number: int | None = None

    def error(self, message: str) -> InputError:
        return InputError.in_file(self._path, message, self._number)

    def numbers(self, subject: str, *counts: int) -> Vector:
        """The next line, which has to hold one of these counts of numbers, if any are given."""
        self._number, line = next(self._lines, (None, ""))
        if not line:
            raise self.error(f"the file ends before the {subject}")
        if line.count(",") >= LONGEST_LINE:
            raise self.error(f"the line has more than the limit of {LONGEST_LINE:,} numbers")
        try:
            values = np.array(line.split(","), np.float64)
        except ValueError:
            raise self.error(f"the {subject} must be numbers with commas between them") from None
        if counts and len(values) not in counts:
            raise self.error(f"the {subject} must be {counts[0]} to a line, not {len(values)}")
        return values

    def finite(self, subject: str, *counts: int) -> Vector:
        values = self.numbers(subject, *counts)
        if not np.isfinite(values).all():
            raise self.error(f"one of the {subject} is NaN or infinite")
        return values

    def counts(self, subject: str, *counts: int) -> list[int]:
        values = self.finite(subject, *counts)
        if (values < 1).any() or (values % 1).any():
            raise self.error(f"the {subject} must be positive whole numbers")
        return [int(value) for value in values]

    def table(self, height: int, width: int, subject: str) -> Matrix:
        return np.array([self.finite(subject, width) for _ in range(height)])

    def check_ended(self) -> None:
        self._number, line = next(self._lines, (None, ""))
        if line:
            raise self.error("the file goes on after the last layer")


def _read_sizes(lines: _Lines) -> list[int]:
    depth, inputs, outputs, _ = lines.counts("counts of the header", 4)
    sizes = lines.counts("layer sizes", depth + 1)
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        raise lines.error(f"the header has {inputs} inputs and {outputs} outputs, unlike this line")
    lines.numbers("unused flag")
    return sizes


def _read_normalisation(lines: _Lines, inputs: int) -> _Normalisation:
    lowest = lines.numbers("least inputs", inputs)
    highest = lines.numbers("greatest inputs", inputs)
    if not ((lowest <= highest) & (lowest < np.inf) & (highest > -np.inf)).all():
        raise lines.error("an input has no value between its least and its greatest")
    means = lines.finite("means", inputs + 1)
    ranges = lines.finite("ranges", inputs + 1)
    if not ranges.all():
        raise lines.error("a range is zero")
    return _Normalisation(lowest, highest, means, ranges)


def _lowered(dense: Sequence[tuple[Matrix, Vector]], scales: _Normalisation | None) -> Network:
    size = dense[0][0].shape[1]
    layers = LayerStack(size)
    tensor: Tensor = Affine.source(0, (size,))
    if scales:
        tensor = clipped(layers, tensor, scales.lowest, scales.highest)
        tensor = divided(added(tensor, -scales.means[:-1]), scales.ranges[:-1])
    for index, (weights, bias) in enumerate(dense):
        if index:
            tensor = activated(layers, tensor, RELU)
        tensor = added(weighted(tensor, weights, np.asarray, bias.shape), bias)
    if scales:
        tensor = added(multiplied(tensor, scales.ranges[-1:]), scales.means[-1:])
    return Network(size, layers.finish(as_affine(tensor)), None, *flat_ports(size, tensor.size))

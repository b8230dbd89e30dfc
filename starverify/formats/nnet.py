"""The network of an NNet file, in raw or in normalised units."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from starverify.errors import InputError
from starverify.formats.nnet_file import Decimals, NnetFile, Normalisation, parse_nnet
from starverify.frozen import frozen
from starverify.graph.building.builder import Constant, GraphBuilder, Tensor
from starverify.graph.building.tensors import (
    activated,
    added,
    dense,
    divided,
    multiplied,
    negated,
    rearranged,
)
from starverify.graph.limits import ModelError
from starverify.graph.network import Network, flat_ports
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.passes.merge import merge_linear
from starverify.graph.property import Property, Region
from starverify.options import Units


@frozen(kw_only=True)
class NnetNetwork(Network):
    """It remembers its file, and which units were asked for."""

    path: str | Path
    file: NnetFile
    units: Units | None

    def in_units(self, units: Units) -> "NnetNetwork":
        if self.units not in (None, units):
            raise InputError.in_file(self.path, f"was read in {self.units} units, not {units}")
        if self.units is None and units == "normalised":
            return _network(self.path, replace(self.file, normalisation=None), units)
        return replace(self, units=units)


def read_nnet(path: str | Path, units: Units | None = None) -> NnetNetwork:
    """In raw units it clips and normalises the inputs, applies the layers and scales the outputs.

    In normalised units it is the layers alone.
    """
    return _network(path, parse_nnet(path, with_normalisation=units != "normalised"), units)


def check_units(unsafe: Property, networks: Sequence[Network], query: str) -> None:
    """Refuse a region that could be in either units, unless the user has said which."""
    starts = accumulate((network.input_size for network in networks), initial=0)
    for network, start in zip(networks, starts, strict=False):
        if not isinstance(network, NnetNetwork) or network.units:
            continue
        scales = network.file.normalisation
        if scales and any(_may_be_normalised(case.region, start, scales) for case in unsafe.cases):
            raise InputError.in_file(
                query,
                f"the input region could be in the raw units of {network.path} or in normalised "
                "ones; say which with --units raw|normalised",
            )


def _may_be_normalised(region: Region, start: int, scales: Normalisation) -> bool:
    """Whether the region's position fails to show that it is in raw units."""
    lowest, highest = scales.lowest.values, scales.highest.values
    means, ranges = scales.means.values, scales.ranges.values
    lower, upper = (
        np.array(ends[start : start + len(lowest)], float) for ends in (region.lower, region.upper)
    )
    is_within_raw = ((lowest <= lower) & (upper <= highest)).all()
    if not means.any() and (ranges == 1).all():
        # Only the clipping differs. It is in doubt if it would leave just one point of the region.
        is_point = (np.clip(lower, lowest, highest) == np.clip(upper, lowest, highest)).all()
        return bool(is_point and not is_within_raw)

    # A normalised region is not clipped, so it may overshoot: allow the limits' width on each side.
    with np.errstate(all="ignore"):
        least, most = np.sort((np.array([lowest, highest]) - means[:-1]) / ranges[:-1], axis=0)
        width = np.fmax(most - least, 1)
        least, most = least - width, most + width
    is_near = (lower <= most) & (least <= upper)
    if not is_near.all():
        return bool((is_near & ((upper < lowest) | (highest < lower))).any())
    return bool(not is_within_raw or ((least <= lower) & (upper <= most)).all())


def _network(path: str | Path, file: NnetFile, units: Units | None) -> NnetNetwork:
    try:
        with np.errstate(all="ignore"):
            network = _built(file)
        # Merging can fail, and the message should name the file.
        merge_linear(network.graph)
    except ModelError as error:
        raise InputError.in_file(path, str(error)) from error
    if units == "normalised":
        # A saved set tells the file's two functions apart by these names.
        inputs, outputs = (
            (replace(port, name=f"normalised {port.name}"),)
            for port in network.inputs + network.outputs
        )
        network = replace(network, inputs=inputs, outputs=outputs)
    return NnetNetwork(**vars(network), path=path, file=file, units=units)


def _built(file: NnetFile) -> Network:
    size, scales = file.layers[0][0].values.shape[1], file.normalisation
    builder = GraphBuilder(size)
    tensor: Tensor = builder.input
    if scales:
        tensor = _clipped(tensor, Decimals.stack([scales.lowest, scales.highest]))
        tensor = added(tensor, negated(_constant(scales.means[:-1])))
        tensor = divided(tensor, _constant(scales.ranges[:-1]))
    for index, (weights, bias) in enumerate(file.layers):
        if index:
            tensor = activated(tensor, RELU)
        tensor = dense(tensor, _constant(weights), _constant(bias))
    if scales:
        tensor = multiplied(tensor, _constant(scales.ranges[-1:]))
        tensor = added(tensor, _constant(scales.means[-1:]))
    return Network(builder.finish(tensor), None, *flat_ports(size, tensor.size))


def _clipped(vector: Tensor, limits: Decimals) -> Tensor:
    """`x + relu(lower - x) - relu(x - upper)`. The limits are two rows, and may be infinite."""
    is_finite = np.isfinite(limits.values)
    if not is_finite.any():
        return vector
    signs = np.array([[1.0], [-1.0]]) * is_finite
    ends = _constant(Decimals(np.where(is_finite, limits.values, 0.0), limits.error))
    excess = activated(multiplied(added(ends, negated(vector)), signs), RELU)
    steps = multiplied(excess, signs)
    up, down = rearranged(steps, lambda rows: rows[0]), rearranged(steps, lambda rows: rows[1])
    return added(vector, added(up, down))


def _constant(numbers: Decimals) -> Tensor:
    values, error = numbers.values, numbers.error
    return (
        Constant(values.shape, None, values.ravel(), error.ravel(), error.ravel())
        if error.any()
        else values
    )

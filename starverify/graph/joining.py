"""Networks side by side, and networks that read their inputs from other places."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Any

import numpy as np

from starverify.arithmetic import DenseOrSparse, Indices, Vector, rounding_error
from starverify.graph.network import Layer, Network, Runtime

# Up to this many entries, a dense matrix costs less than importing scipy.
_LARGEST_DENSE = 2**20


@dataclass(frozen=True)
class JointRuntime:
    """Runs each network's own file on its part of the input."""

    runtimes: tuple[Runtime, ...]
    input_sizes: tuple[int, ...]

    @property
    def input_type(self) -> np.dtype[Any]:
        return min(runtime.input_type for runtime in self.runtimes)

    def run(self, point: Vector) -> Vector:
        parts = np.split(point, list(accumulate(self.input_sizes[:-1])))
        return np.concatenate(
            [runtime.run(part) for runtime, part in zip(self.runtimes, parts, strict=True)]
        )


@dataclass(frozen=True)
class _LayersAsRuntime:
    network: Network
    input_type = np.dtype(np.float64)

    def run(self, point: Vector) -> Vector:
        return self.network.evaluate(point)


def side_by_side(networks: Sequence[Network]) -> Network:
    """One network whose input is all their inputs, in order, and whose output all their outputs."""
    if len(networks) == 1:
        return networks[0]
    sizes = tuple(network.input_size for network in networks)
    height = sum(network.output_size for network in networks)
    layers: list[Layer] = []
    gathering: dict[int, DenseOrSparse] = {}
    first_input = first_output = 0
    for network in networks:
        places, earlier = first_input + np.arange(network.input_size), len(layers)
        for layer in network.layers:
            weights = _reading_from(layer, places, sum(sizes)).weights
            renumbered = {source and source + earlier: each for source, each in weights.items()}
            layers.append(replace(layer, weights=renumbered))
        gathering[len(layers)] = _placement(network.output_size, first_output, height)
        first_input += network.input_size
        first_output += network.output_size
    return Network(
        sum(sizes),
        (*layers, Layer.exact(gathering, np.zeros(height))),
        JointRuntime(tuple(each.runtime or _LayersAsRuntime(each) for each in networks), sizes),
        tuple(port for network in networks for port in network.inputs),
        tuple(port for network in networks for port in network.outputs),
        tuple(dict.fromkeys(warning for network in networks for warning in network.warnings)),
        tuple(networks),
    )


def with_inputs_from(network: Network, places: Indices) -> Network:
    """The layers that give, for an input x, what this network gives for `x[places]`."""
    size = network.input_size
    return Network(size, tuple(_reading_from(layer, places, size) for layer in network.layers))


def _reading_from(layer: Layer, places: Indices, size: int) -> Layer:
    if 0 not in layer.weights:
        return layer
    matrix = layer.weights[0]
    error, sharers = layer.weight_error, np.bincount(places)
    if sharers.max() > 1:
        # Weights that move to one place are added up, which can round.
        counts = _move_columns((matrix != 0).astype(np.float64), places, size)
        rounding = rounding_error(abs(matrix).sum(axis=1) + error, terms=sharers.max())
        error = error + np.where((counts > 1).sum(axis=1) > 0, rounding, 0)
    weights = {**layer.weights, 0: _move_columns(matrix, places, size)}
    return replace(layer, weights=weights, weight_error=error)


def _move_columns(matrix: DenseOrSparse, places: Indices, size: int) -> DenseOrSparse:
    if isinstance(matrix, np.ndarray):
        moved = np.zeros((len(matrix), size))
        np.add.at(moved.T, places, matrix.T)
        return moved
    from scipy.sparse import csr_array

    entries = matrix.tocoo()
    return csr_array((entries.data, (entries.row, places[entries.col])), (matrix.shape[0], size))


def _placement(size: int, start: int, height: int) -> DenseOrSparse:
    """The map that puts a vector at `start` in a longer one."""
    if size * height <= _LARGEST_DENSE:
        return np.eye(height, size, -start)
    from scipy.sparse import eye_array

    return eye_array(height, size, k=-start, format="csr")

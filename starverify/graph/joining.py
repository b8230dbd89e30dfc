"""Networks side by side, and graphs that read their inputs from other places."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any

import numpy as np

from starverify.arithmetic import Vector
from starverify.frozen import frozen
from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import concatenated, rearranged, split
from starverify.graph.graph import Graph, once_per_graph
from starverify.graph.network import Network


@frozen(eq=True)
class JointRuntime:
    """Runs each network's own file on its part of the input. One with no file is evaluated."""

    networks: tuple[Network, ...]
    name = "their runtimes"

    @property
    def input_type(self) -> np.dtype[Any]:
        runtimes = filter(None, (network.runtime for network in self.networks))
        return min((runtime.input_type for runtime in runtimes), default=np.dtype(np.float64))

    @property
    def is_onnxruntime(self) -> bool:
        return all(each.runtime and each.runtime.is_onnxruntime for each in self.networks)

    @property
    def is_requantised(self) -> bool:
        return any(each.runtime and each.runtime.is_requantised for each in self.networks)

    def runs(self, point: Vector) -> list[Vector]:
        outputs = [
            network.runtime.runs(part) if network.runtime else [network.evaluate(part)]
            for network, part in parts_of(self.networks, point)
        ]
        return [np.concatenate([each[way] for each in outputs]) for way in (0, -1)]

    def trace(self, point: Vector) -> Mapping[str, Vector]:
        return {}


def parts_of(networks: Sequence[Network], points: Vector) -> Iterator[tuple[Network, Vector]]:
    """Each of the joined networks with its share of the input."""
    ends = list(accumulate(network.input_size for network in networks))
    return zip(networks, np.split(points, ends[:-1], axis=-1), strict=True)


def side_by_side(networks: Sequence[Network]) -> Network:
    """One network whose input is all their inputs, in order, and whose output all their outputs."""
    if len(networks) == 1:
        return networks[0]
    sizes = [network.input_size for network in networks]
    builder = GraphBuilder(sum(sizes))
    outputs = [
        builder.include(network.graph, builder.as_signal(part)).reshape((network.output_size,))
        for network, part in zip(networks, split(builder.input, sizes, 0), strict=True)
    ]
    has_files = any(network.runtime for network in networks)
    return Network(
        builder.finish(concatenated(outputs, 0)),
        JointRuntime(tuple(networks)) if has_files else None,
        tuple(port for network in networks for port in network.inputs),
        tuple(port for network in networks for port in network.outputs),
        tuple(dict.fromkeys(warning for network in networks for warning in network.warnings)),
        tuple(networks),
    )


@once_per_graph
def with_inputs_from(graph: Graph, places: tuple[int, ...]) -> Graph:
    """The graph that gives, for an input x, what this one gives for `x[places]`."""
    builder = GraphBuilder(graph.input_size)
    picked = rearranged(builder.input, lambda array: array[list(places)])
    return builder.finish(builder.include(graph, builder.as_signal(picked)))

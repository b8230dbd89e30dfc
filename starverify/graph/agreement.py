"""The check that a graph computes what the user's runtime does, on a few probe points.

The outputs nearly always agree at once. If they do not, the cause may still be honest rounding,
which cancellation can magnify without limit. So the graph is evaluated again with the largest
rounding errors that a run may have, and the gap is compared with what those do.
"""

from dataclasses import replace
from math import ceil
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector, scatter
from starverify.graph.graph import Graph, Node
from starverify.graph.joining import parts_of
from starverify.graph.limits import ModelError
from starverify.graph.network import Network, Runtime
from starverify.graph.operators.deviation import FloatType
from starverify.graph.operators.linear import Linear
from starverify.graph.passes.rounding import run_errors
from starverify.graph.property import Property, Region

# A gap below this share of the largest output needs no explanation.
_TOLERANCE = 1e-5
# Each node may be off by this share too, since a float64 model may have to run on a float32 copy.
_LEAST_NOISE = 2.0**-20
# The errors get this many patterns of signs, and a gap may be this many times the largest effect.
_PATTERNS, _ALLOWANCE = 8, 4
_MOST_REGIONS = 16

REQUANTISED = (
    "onnxruntime's default optimisations run this quantised model with other quantisations "
    "than the file states, so SAFE would not cover its runs; "
    "give --arithmetic real to verify the file's own steps"
)


class _Explained(NamedTuple):
    """A node's true value, and how far rounding may move any of its elements."""

    value: Vector
    allowed: float

    def admits(self, observed: Vector) -> bool:
        if observed.size != self.value.size:
            return False
        is_close = np.abs(observed.ravel() - self.value) <= self.allowed
        return bool(is_close.all(where=np.isfinite(self.value)))


def usual_probes(size: int) -> Matrix:
    """Scattered inputs of three usual ranges."""
    first, second, third = scatter(3, size)
    return np.array([first, (second + 1) / 2, 8 * third])


def _region_probes(region: Region) -> Matrix:
    """The two extreme corners, two opposite ones that are mixed, and two inner points."""
    lower, upper = np.array([region.lower, region.upper], np.float64)
    corner, *inner = scatter(3, len(lower))
    places = np.array([np.ones(len(lower)), np.sign(corner)])
    shares = (np.vstack([places, -places, inner]) + 1) / 2
    return np.asarray(lower * (1 - shares) + upper * shares)


def check_runs_fit_model(runtime: Runtime) -> None:
    """Raises ModelError if a proof for the model of a runtime would not cover its default run."""
    if runtime.is_requantised:
        raise ModelError(REQUANTISED)


def check_on_regions(network: Network, unsafe: Property) -> float:
    """`check_agreement` in the property's regions, or in some from all over a long list of them."""
    if not (network.runtime and unsafe.cases):
        return 0.0
    cases = unsafe.cases[:: ceil(len(unsafe.cases) / _MOST_REGIONS)]
    return max(check_agreement(network, _region_probes(case.region)) for case in cases)


def check_agreement(network: Network, points: Matrix) -> float:
    """The largest gap between the graph and its runs. Raises ModelError unless it is rounding."""
    if network.parts:
        return max(check_agreement(*pair) for pair in parts_of(network.parts, points))
    if (runtime := network.runtime) is None:
        return 0.0
    with np.errstate(all="ignore"):
        points = points.astype(runtime.input_type).astype(np.float64)
        points = points[np.isfinite(points).all(axis=1)]
        pairs = zip(points, network.evaluate(points), strict=True) if len(points) else ()
        return max((_gap_at(network.graph, runtime, *pair) for pair in pairs), default=0.0)


def _gap_at(graph: Graph, runtime: Runtime, point: Vector, expected: Vector) -> float:
    runs = runtime.runs(point)
    # A requantised run may differ by any amount. `check_runs_fit_model` refuses proofs about it.
    runs = runs[-1:] if runtime.is_requantised else runs
    if all(run.shape == expected.shape for run in runs):
        # The usual case in few steps. A gap that is not finite fails the test.
        gap = float(np.abs(np.array(runs) - expected).max(initial=0))
        if gap <= _TOLERANCE * np.abs(expected).max(initial=0) < np.inf:
            return gap
    if not all(map(_Explained(expected, _TOLERANCE * _size(expected)).admits, runs)):
        try:
            explained = _explain(graph, point)
        except OverflowError:
            # A run may give anything where it may overflow or leave a function's domain.
            return 0.0
        if not all(map(explained[graph.nodes[-1]].admits, runs)):
            raise ModelError(_disagreement(explained, runtime, point, runs))
    return max(_size(run - expected) for run in runs)


def _explain(graph: Graph, point: Vector) -> dict[Node, _Explained]:
    errors = dict(zip(graph.nodes, run_errors(graph), strict=True))
    explained: dict[Node, _Explained] = {}

    def perturbed(node: Node, inputs: list[Matrix]) -> Matrix:
        """The first row stays unperturbed."""
        values = node.operator.evaluate(*inputs)
        size, error = np.abs(values[0]), errors[node]
        if node.element_type and not (abs(values) < FloatType.of(node.element_type).largest).all():
            raise OverflowError
        if isinstance(node.operator, Linear):
            noise = replace(node.operator, error=error).deviation(*(abs(x[0]) for x in inputs))
        else:
            noise = error.at(size, max(_size(each[0]) for each in (values, *inputs)))
        signs = np.sign(scatter(_PATTERNS, node.size, start=len(explained)))
        signs[:3] = [[0], [1], [-1]]
        values = np.asarray(values + signs * (noise + _LEAST_NOISE * size))
        explained[node] = _Explained(values[0].copy(), _ALLOWANCE * _size(values - values[0]))
        return values

    graph.output(np.tile(point, (_PATTERNS, 1)), perturbed)
    return explained


def _disagreement(
    explained: dict[Node, _Explained], runtime: Runtime, point: Vector, runs: list[Vector]
) -> str:
    *_, output = explained.values()
    if output.admits(runs[-1]):
        return (
            f"{runtime.name} gives other outputs with its default graph optimisations than without "
            f"them, by {np.abs(runs[0] - runs[-1]).max():.3g}, so no verdict would hold for both"
        )
    observed = runtime.trace(point)
    by_origin = {node.origin: each for node, each in explained.items() if node.origin in observed}
    wrong = (origin for origin, each in by_origin.items() if not each.admits(observed[origin]))
    place = next(wrong, "its output")
    return (
        f"{place}: it differs by more than rounding explains between starverify and {runtime.name}"
    )


def _size(array: Matrix) -> float:
    """The largest absolute value among those that are finite."""
    return float(np.abs(array).max(where=np.isfinite(array), initial=0))

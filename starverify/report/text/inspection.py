"""A network and a property, described in words."""

from collections import Counter
from collections.abc import Iterator, Sequence

from starverify.formats.vnnlib.phrasing import MOST_SHOWN, Phrase, range_text, shortened
from starverify.graph.agreement import REQUANTISED
from starverify.graph.graph import Graph
from starverify.graph.network import Network, Port
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.piecewise_linear import PiecewiseLinear
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.merge import merge_linear
from starverify.graph.property import Case, Constraint, Property, Region


def network_lines(network: Network, gap: float) -> Iterator[str]:
    """`gap` is the largest difference from the runtime's outputs that was measured."""
    yield from _port_lines("input", "X", network.inputs)
    yield from _port_lines("output", "Y", network.outputs)
    yield ""
    yield from _operator_table(merge_linear(network.graph))
    yield ""
    neurons: Counter[Activation] = Counter()
    for node in expand_composites(merge_linear(network.graph)).nodes:
        if isinstance(node.operator, Activation):
            neurons[node.operator] += node.size
    counts = ", ".join(f"{count:,} {each.name}" for each, count in neurons.items())
    yield f"neurons: {counts or 'none; the network is affine'}"
    if not all(isinstance(each, PiecewiseLinear) for each in neurons):
        yield "It is not piecewise linear, so every method but `exact` applies."
    yield from (f"Warning: {warning}" for warning in network.warnings)
    if runtime := network.runtime:
        condition = " only when its optimisations are off" * runtime.is_requantised
        yield f"The graph agrees with {runtime.name}{condition}."
        yield f"The largest gap between their outputs was {gap:.2g}."
        if runtime.is_requantised:
            yield f"Warning: the default arithmetic refuses it: {REQUANTISED}"


def property_lines(unsafe: Property) -> Iterator[str]:
    if not unsafe.cases:
        yield "The input region is empty, so any network is safe."
    for index, case in enumerate(unsafe.cases[:MOST_SHOWN]):
        yield "It is also UNSAFE if an input with" if index else "It is UNSAFE if an input with"
        yield from _listed(list(_region_lines(case.region)), "conditions")
        yield from _outcome_lines(case)
    if len(unsafe.cases) > MOST_SHOWN:
        yield f"... and {len(unsafe.cases) - MOST_SHOWN:,} more input regions"


def _port_lines(kind: str, letter: str, ports: Sequence[Port]) -> Iterator[str]:
    start = 0
    for port in ports:
        names = f"{letter}_{start}" + f" to {letter}_{start + port.size - 1}" * (port.size > 1)
        yield f"{kind:<6} {port.name!r}: {port.element_type} {list(port.shape)}, as {names}"
        start += port.size


def _operator_table(graph: Graph) -> Iterator[str]:
    rows = [("node", "reads", "shape", "operator", "weights")]
    for number, node in enumerate(graph.nodes[1:], start=1):
        sources = ", ".join(str(source or "input") for source in node.inputs)
        name, weights = node.operator.name, ""
        if isinstance(node.operator, Linear):
            name = " + ".join(type(each).__name__.lower() for each in node.operator.maps)
            stored = sum(each.entries.size for each in node.operator.maps if not each.only_copies)
            weights = f"{stored:,}" * bool(stored)
        rows.append((str(number), sources, str(list(node.shape)), name, weights))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def _region_lines(region: Region) -> Iterator[str]:
    yield from map(_constraint_text, region.constraints)
    yield from (range_text(region, index, {}) for index in range(len(region.lower)))


def _outcome_lines(case: Case) -> Iterator[str]:
    if not all(case.alternatives):
        yield "exists, whatever its output."
    elif not case.alternatives:
        yield "meets a condition that can never hold."
    elif len(case.alternatives) == 1:
        yield "gives" if len(case.alternatives[0]) == 1 else "gives all of"
        yield from _listed(list(map(_constraint_text, case.alternatives[0])), "conditions")
    else:
        yield "gives any one of"
        texts = [
            shortened(list(map(_constraint_text, both)), " and ") for both in case.alternatives
        ]
        yield from _listed(texts, "alternatives")


def _listed(lines: Sequence[str], noun: str) -> Iterator[str]:
    yield from (f"  {line}" for line in lines[:MOST_SHOWN])
    if len(lines) > MOST_SHOWN:
        yield f"  ... and {len(lines) - MOST_SHOWN:,} more {noun}"


def _constraint_text(constraint: Constraint) -> str:
    return Phrase.of(constraint, {}).text()

"""Restate a question about a network so that its answer covers every run of the file."""

from collections.abc import Iterable
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import Any

import numpy as np

from starverify.graph.agreement import check_runs_fit_model
from starverify.graph.building.builder import GraphBuilder
from starverify.graph.graph import Graph, once_per_graph
from starverify.graph.network import Network
from starverify.graph.operators.deviation import FloatType
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import identity
from starverify.graph.passes.roots import extend_roots
from starverify.graph.passes.rounding import add_rounding
from starverify.graph.property import Case, Constraint, Property, Region
from starverify.options import Arithmetic
from starverify.verification.runs.overflow import may_overflow

# Fractions are slow to make, and images share a few hundred values between them.
_fraction = lru_cache(2**12)(Fraction)


class RunOverflowError(OverflowError):
    """A run of the file may overflow on the region, and could then give anything."""


def arithmetic_of(network: Network, unsafe: Property, asked: Arithmetic) -> Arithmetic:
    """A network with no float type, and a query of the type `real`, are about the real numbers."""
    types = {tensor.standard_type for tensor in unsafe.tensors}
    return "real" if network.runtime is None or types == {"real"} else asked


def stated_cases(network: Network, unsafe: Property, arithmetic: Arithmetic) -> tuple[Case, ...]:
    """In a query of the file's own type, a threshold on an output is a number of that type."""
    types = {tensor.standard_type for tensor in unsafe.tensors}
    if arithmetic == "real" or not network.runtime or types != {network.runtime.input_type.name}:
        return unsafe.cases
    kind = network.runtime.input_type

    def typed(constraint: Constraint) -> Constraint:
        if constraint.inputs or [abs(factor) for _, factor in constraint.outputs] != [1]:
            return constraint
        if abs(constraint.bound) > FloatType.of(kind).largest:
            return constraint
        return replace(constraint, bound=Fraction(float(kind.type(float(constraint.bound)))))

    return tuple(
        Case(case.region, tuple(tuple(map(typed, each)) for each in case.alternatives))
        for case in unsafe.cases
    )


def covering(network: Network, case: Case, arithmetic: Arithmetic) -> tuple[Graph, Case]:
    """A graph and a case with every counterexample of the real function, and of every run.

    Raises RunOverflowError, and ModelError if the runs are outside the model of a runtime.
    """
    graph = extend_roots(network.graph, case.region)
    if arithmetic == "real" or not network.runtime:
        return graph, case
    check_runs_fit_model(network.runtime)
    kind = network.runtime.input_type
    if any(port.element_type != kind for port in network.inputs):
        graph = with_input_cast(graph, kind)
    try:
        graph, region = add_rounding(graph), _with_rounded_inputs(case.region, kind)
    except OverflowError:
        raise RunOverflowError from None
    if may_overflow(graph, region):
        raise RunOverflowError
    if not any(each.inputs for alternative in case.alternatives for each in alternative):
        return graph, Case(region, case.alternatives)
    loosened = (tuple(_loosened(c, region, kind) for c in each) for each in case.alternatives)
    return graph, Case(region, tuple(loosened))


@once_per_graph
def with_input_cast(graph: Graph, kind: np.dtype[Any]) -> Graph:
    """Inputs of different types may be equal in the region, and differ once they are rounded."""
    builder, size = GraphBuilder(graph.input_size), graph.input_size
    cast = Linear((identity(size),), zeros(size), roundings=1)
    return builder.finish(builder.include(graph, builder.add(cast, [builder.input], (size,), kind)))


def _with_rounded_inputs(region: Region, kind: np.dtype[Any]) -> Region:
    """A region that holds this one's inputs, and each of them rounded to the type."""
    negated = tuple(-bound for bound in _rounded_down([-each for each in region.upper], kind))
    box = Region(_rounded_down(list(region.lower), kind), negated)
    balls = (
        replace(ball, radius=ball.radius + _slack((each[:2] for each in ball.distances), box, kind))
        for ball in region.balls
    )
    constraints = tuple(_loosened(each, box, kind) for each in region.constraints)
    return replace(box, constraints=constraints, balls=tuple(balls))


def _rounded_down(bounds: list[Fraction], kind: np.dtype[Any]) -> tuple[Fraction, ...]:
    """The least of each lower bound, its rounding, and zero if a runtime may flush it."""
    nearest = np.array(bounds, np.float64)
    # A step down covers both rounding at once, and rounding by way of float64.
    below = nearest if kind == np.float64 else np.nextafter(nearest, -np.inf)
    with np.errstate(over="ignore"):
        typed = below.astype(kind).astype(np.float64)
    if not np.isfinite(typed).all():
        raise OverflowError
    typed[(typed > 0) & (typed < FloatType.of(kind).smallest_normal)] = 0
    for index in np.flatnonzero(typed <= nearest).tolist():
        bounds[index] = min(bounds[index], _fraction(float(typed[index])))
    return tuple(bounds)


def _loosened(constraint: Constraint, box: Region, kind: np.dtype[Any]) -> Constraint:
    """A constraint on the inputs alone, which now holds for their roundings too."""
    if constraint.outputs or not constraint.inputs:
        return constraint
    if (difference := constraint.as_difference()) and difference[2] == 0:
        return replace(constraint, strict=False)  # Rounding keeps order.
    return replace(constraint, bound=constraint.bound + _slack(constraint.inputs, box, kind))


def _slack(terms: Iterable[tuple[int, Fraction]], box: Region, kind: np.dtype[Any]) -> Fraction:
    """How far the rounding of the inputs can move a weighted sum of them."""
    float_type = FloatType.of(kind)
    share, tiny = Fraction(float_type.after(2)), Fraction(float_type.smallest_normal)
    sizes = ((abs(factor), max(-box.lower[index], box.upper[index])) for index, factor in terms)
    return sum((factor * (share * size + tiny) for factor, size in sizes), Fraction(0))

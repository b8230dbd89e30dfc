"""Conditions on a final Sigmoid, Tanh or Softmax, restated on what goes into it.

Each step gives a question with every counterexample of the one before, so that SAFE carries over.
It has no others, but for the outward rounding of thresholds.
"""

from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import inf
from typing import TypeAlias

import numpy as np

from starverify.arithmetic import DenseOrSparse, rounding_error
from starverify.graph.network import Layer, Network
from starverify.graph.operators.piecewise_linear import IDENTITY
from starverify.graph.operators.smooth import SmoothActivation
from starverify.graph.property import Case, Constraint, collected

Question: TypeAlias = tuple[Network, Case]

# This pays for the rounding in a bound on a size, for sums of up to a billion terms.
_SPARE = 1 + 2.0**-20
# Past this, the error that stands in for the curves would cost more than they do.
_MOST_GROWTH = 1e10


def without_last_curves(network: Network, case: Case) -> Question:
    """The question with as many of the last curves taken off as its conditions allow."""
    question = network, case
    while any(isinstance(layer.activation, SmoothActivation) for layer in question[0].layers):
        steps = (step(*question) for step in (_before_curve, _before_scaling, _before_normalising))
        if not (shorter := next(filter(None, steps), None)):
            break
        question = shorter
    return question


def _before_curve(network: Network, case: Case) -> Question | None:
    """A strictly increasing function keeps order, and a threshold has one preimage."""
    last = network.layers[-1]
    if not (isinstance(last.activation, SmoothActivation) and last.activation.image) or not all(
        _is_threshold(each) or _is_comparison(each) for each in _on_outputs(case)
    ):
        return None
    preimage = cache(last.activation.preimage)

    def restated(constraint: Constraint) -> Constraint | bool:
        if not _is_threshold(constraint):
            return constraint
        [(index, factor)] = constraint.outputs
        side = 1 if factor > 0 else -1
        bound = side * preimage(constraint.bound / factor, side)
        if not isinstance(bound, Fraction):
            return bound > 0
        return replace(constraint, outputs=((index, Fraction(side)),), bound=bound)

    return _ending_in(replace(last, activation=IDENTITY), network), _restated(case, restated)


def _before_scaling(network: Network, case: Case) -> Question | None:
    """The outputs may scale and shift a curve's values, as a controller's do."""
    last = network.layers[-1]
    if not (last.activation.is_identity and last.is_exact and len(last.weights) == 1):
        return None
    [(source, matrix)] = last.weights.items()
    if not _is_curve(network, source) or (matrix != 0).sum(axis=1).max() > 1:
        return None
    columns, scales = abs(matrix).argmax(axis=1).tolist(), matrix.sum(axis=1).tolist()

    def restated(constraint: Constraint) -> Constraint:
        terms = constraint.outputs
        outputs = collected((columns[i], factor * Fraction(scales[i])) for i, factor in terms)
        shift = sum(factor * Fraction(last.bias[i]) for i, factor in terms)
        return replace(constraint, outputs=outputs, bound=constraint.bound - shift)

    return _ending_in(network.layers[source - 1], network), _restated(case, restated)


def _before_normalising(network: Network, case: Case) -> Question | None:
    """LogSoftmax takes one sum of curves from all its outputs, which cancels between them."""
    last, constraints = network.layers[-1], _on_outputs(case)
    if not last.activation.is_identity or any(
        sum(factor for _, factor in each.outputs) for each in constraints
    ):
        return None
    pairs = [(c.outputs[0][0], index) for c in constraints for index, _ in c.outputs[1:]]
    kept = {
        source: matrix
        for source, matrix in last.weights.items()
        if not (_is_curve(network, source) and _has_equal_rows(matrix, pairs))
    }
    if not 0 < len(kept) < len(last.weights):
        return None
    last = replace(last, weights=kept)
    if last.weight_error.any():
        # The error of the merge is in proportion to all the sources, and also to those that go.
        if (growth := _growth(network, set(kept))) > _MOST_GROWTH:
            return None
        error = last.weight_error * growth
        total = last.bias_error + error
        last = replace(last, weight_error=error, bias_error=total + rounding_error(total, terms=1))
    return _ending_in(last, network), case


def _growth(network: Network, known: set[int]) -> float:
    """If the known sources are within ±v, all the last layer's are within this times v + 1."""

    @cache
    def growth(source: int) -> float:
        if source in known or not _is_curve(network, source):
            return 1.0 if source in known else inf
        layer = network.layers[source - 1]
        norm = sum(abs(matrix).sum(axis=1) for matrix in layer.weights.values())
        size = float((norm + layer.weight_error + np.abs(layer.bias) + layer.bias_error).max())
        argument = max(size, 1.0) * max(map(growth, layer.weights), default=1.0)
        return (layer.activation.lipschitz * argument + layer.activation.largest_constant) * _SPARE

    return max(map(growth, network.layers[-1].weights)) * _SPARE


def _is_curve(network: Network, source: int) -> bool:
    return source > 0 and isinstance(network.layers[source - 1].activation, SmoothActivation)


def _has_equal_rows(matrix: DenseOrSparse, pairs: list[tuple[int, int]]) -> bool:
    left, right = np.array(list(set(pairs)), np.intp).reshape(-1, 2).T
    return not (matrix[left] != matrix[right]).sum()


def _on_outputs(case: Case) -> list[Constraint]:
    distinct = {id(each): each for alternative in case.alternatives for each in alternative}
    return [constraint for constraint in distinct.values() if constraint.outputs]


def _is_threshold(constraint: Constraint) -> bool:
    return len(constraint.outputs) == 1 and not constraint.inputs


def _is_comparison(constraint: Constraint) -> bool:
    factors = [factor for _, factor in constraint.outputs]
    return len(factors) == 2 and not (sum(factors) or constraint.bound or constraint.inputs)


def _restated(case: Case, restate: Callable[[Constraint], Constraint | bool]) -> Case:
    new = {id(constraint): restate(constraint) for constraint in _on_outputs(case)}
    alternatives = ([new.get(id(each), each) for each in old] for old in case.alternatives)
    possible = (parts for parts in alternatives if all(parts))
    kept = (tuple(each for each in parts if isinstance(each, Constraint)) for parts in possible)
    return Case(case.region, tuple(kept))


def _ending_in(last: Layer, network: Network) -> Network:
    """This layer, after those of the network's that it needs."""
    needed = set(last.weights)
    for source in range(len(network.layers), 0, -1):
        if source in needed:
            needed.update(network.layers[source - 1].weights)
    sources = sorted(needed - {0})
    numbers = {source: number for number, source in enumerate([0, *sources])}
    layers = (*(network.layers[source - 1] for source in sources), last)
    renumbered = (
        replace(layer, weights={numbers[source]: each for source, each in layer.weights.items()})
        for layer in layers
    )
    return Network(network.input_size, tuple(renumbered))

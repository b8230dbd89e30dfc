"""Fit the expansion of each product to the sizes that its factors have in one box of inputs."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, Vector, scatter
from starverify.graph.composites.product import Product
from starverify.graph.graph import Graph, Node, bound_node
from starverify.graph.operators.bilinear import LARGEST_FACTOR, LARGEST_SCALE, product_of
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.maps import Selection
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.rounding import has_run_noise

_CORNERS = 8
# Samples miss much of a range, so a radius is at least this share of its tensor's average one.
_LEAST_SHARE = 1 / 16
# Some errors grow with the largest value of a layer, so the squares should stay below about 1.
_ROOM = 4
# A radius must be well above a run's noise, or the squares magnify that noise at each product.
_LEAST_RADIUS = 2.0**-10
# A factor that no sample moves counts as constant, if bounds show it to within this share.
_NEARLY_CONSTANT = 2.0**-14
# A relative error is one number for a whole layer, so a larger one would cost more than it saves.
_SMALL_SHARE = 2.0**-17


class _Values(NamedTuple):
    samples: Matrix
    bounds: Interval


class _Scaling(NamedTuple):
    """A product whose other factor is within `errors` of `values`. Both are the arrays' bytes."""

    source: int
    values: bytes
    errors: bytes


def fit_products(graph: Graph, box: Interval) -> Graph:
    """`graph` has only primitives and products. The result is the same function inside the box."""
    shares = (np.sign(scatter(_CORNERS, graph.input_size)) + 1) / 2
    corners = box.lower + np.vstack([shares, 1 - shares]) * (box.upper - box.lower)
    around = Interval(np.nextafter(box.lower, -np.inf), np.nextafter(box.upper, np.inf))
    fits: dict[Node, Product | _Scaling] = {}
    is_bounded = True

    def values_of(node: Node, inputs: list[_Values]) -> _Values:
        nonlocal is_bounded
        samples = node.operator.evaluate(*(each.samples for each in inputs))
        if isinstance(node.operator, Product):
            # A constant factor's nodes are dropped, so all of them must be defined.
            fits[node] = (is_bounded and _as_scaling(node, inputs)) or _fitted(inputs)
            bounds = product_of(*(each.bounds for each in inputs))
        else:
            bounds = bound_node(node, [each.bounds for each in inputs])
        is_bounded &= bool((bounds.magnitude < LARGEST_FACTOR).all())
        return _Values(samples, bounds)

    with np.errstate(all="ignore"):
        graph.output(_Values(corners, around), values_of)
    has_only_scalings = all(isinstance(fit, _Scaling) for fit in fits.values())
    return (_recently_fitted if has_only_scalings else _with_fits)(graph, tuple(fits.items()))


def _with_fits(graph: Graph, fits: tuple[tuple[Node, Product | _Scaling], ...]) -> Graph:
    new = {}
    for node, fit in fits:
        if isinstance(fit, Product):
            new[node] = replace(node, operator=fit)
        else:
            values, errors = np.frombuffer(fit.values), np.frombuffer(fit.errors)
            error = _as_shares(values, errors) if has_run_noise(graph) else Deviation(0.0, errors)
            linear = Linear((Selection.diagonal(values),), zeros(node.size), error)
            new[node] = replace(node, operator=linear, inputs=(fit.source,))
    return Graph.ending_at([new.get(node, node) for node in graph.nodes], len(graph.nodes) - 1)


def _as_shares(weights: Vector, errors: Vector) -> Deviation:
    """A small share of a weight is charged on that weight's own input, and not on the largest."""
    is_small = errors < _SMALL_SHARE * np.abs(weights)
    share = (errors[is_small] / np.abs(weights[is_small])).max(initial=0)
    return Deviation(float(np.nextafter(share, 1)) if share else 0.0, np.where(is_small, 0, errors))


# The cases of a property often fix the same masks, and then share one graph and its lowering.
_recently_fitted = lru_cache(16)(_with_fits)


def _as_scaling(node: Node, factors: list[_Values]) -> _Scaling | None:
    """If both factors are constant, the more exact one becomes the weight."""
    best, least = None, _NEARLY_CONSTANT
    for (samples, (lower, upper)), other in zip(factors, reversed(node.inputs), strict=True):
        values = samples[0]
        errors = _power_of_two(2 * np.maximum(upper - values, values - lower))
        share = errors.max() / max(np.abs(values).max(), _NEARLY_CONSTANT)
        if (samples == values).all() and share <= least:
            best, least = _Scaling(other, values.tobytes(), errors.tobytes()), share
    return best


def _fitted(factors: list[_Values]) -> Product:
    centers, radii = [], []
    for samples, (lower, upper) in factors:
        samples = np.nan_to_num(samples).clip(-LARGEST_SCALE, LARGEST_SCALE)
        least, most = samples.min(axis=0), samples.max(axis=0)
        center, spread = (most + least) / 2, (most - least) / 2
        radius = np.maximum(spread, _LEAST_SHARE * spread.mean() or 1.0)
        radius = np.fmin(radius, (upper - lower) / 2)
        centers.append(center.astype(np.float32).astype(np.float64))
        radius = np.maximum(radius, _LEAST_RADIUS * np.abs(samples).max() + 1e-15)
        radii.append(_power_of_two(np.minimum(_ROOM * radius, LARGEST_SCALE)))
    return Product(tuple(centers), tuple(radii))


def _power_of_two(sizes: Vector) -> Vector:
    """The nearest one by ratio."""
    return np.asarray(np.exp2(np.round(np.log2(np.maximum(sizes, 2.0**-100)))))

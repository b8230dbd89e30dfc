"""Enclose a graph on zonotopes by one affine function of its input, with noise.

This is affine arithmetic with the relaxations of DeepZ (Singh et al., "Fast and effective
robustness certification"). Each node's error becomes noise symbols, so errors cancel as signals do.
"""

from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Matrix, as_dense, rounding_error
from starverify.graph.graph import Graph, Node, once_per_graph
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.linear import Linear
from starverify.verification.loop.bands import band_of
from starverify.verification.loop.generators import extent, times
from starverify.verification.loop.zonotopes import LARGEST, Affine, Zonotopes


class Linearised(NamedTuple):
    """The output is within `radius` of `affine.value`. Both are NaN if the graph may be undefined.

    `blame` estimates how much of each output's noise is due to each cause. It only guides splits.
    """

    affine: Affine
    radius: Matrix
    blame: Matrix


class _Form(NamedTuple):
    """A node is within `error` of `center + (input - origin, symbols) @ coefficients`.

    So it is within `radius` of `center`, and `shares` says which causes make up that radius.
    The absolute values of all its terms add up to no more than `size`.
    """

    center: Matrix
    coefficients: Matrix
    error: Matrix
    radius: Matrix
    size: Matrix
    shares: Matrix


def linearise(graph: Graph, region: Zonotopes, causes: Matrix | None = None) -> Linearised:
    """Each row of `causes` picks the generators of one cause, with ones and zeros."""
    if causes is None:
        causes = np.zeros((0, region.generators.shape[1]))
    return _Pass(graph, region, causes).run()


@once_per_graph
def _weights(graph: Graph) -> dict[Node, list[tuple[Matrix, Matrix]]]:
    """Each linear node's transposed matrices, and their absolute values."""
    weights = {}
    for node in graph.nodes:
        if isinstance(node.operator, Linear):
            dense = (as_dense(each.matrix()) for each in node.operator.maps)
            weights[node] = [(m.T.copy(), np.abs(m.T).copy()) for m in dense]
    return weights


class _Pass:
    def __init__(self, graph: Graph, region: Zonotopes, causes: Matrix) -> None:
        self._graph, self._region, self._causes = graph, region, causes
        self._batch, self._inputs = region.center.shape
        self._reach = extent(region.generators)
        # The rows of the coefficients that stand for each node's error, once it has been read.
        self._symbols: dict[int, slice] = {}
        self._rows = self._inputs
        self._forms: list[_Form] = []

    def run(self) -> Linearised:
        center, reach, size = self._region.center, self._reach, self._inputs
        identity = np.broadcast_to(np.eye(size), (self._batch, size, size))
        shares = self._causes @ np.abs(self._region.generators) / reach[:, None]
        forms = self._forms
        forms.append(_Form(center, identity, 0 * reach, reach, np.abs(center) + reach, shares))
        for node in self._graph.nodes[1:]:
            if isinstance(operator := node.operator, Linear):
                forms.append(self._linear(node, operator))
            elif isinstance(operator, Activation):
                forms.append(_activated(operator, forms[node.inputs[0]]))
            else:
                forms.append(_product(*(forms[source] for source in node.inputs)))
        output = forms[-1]
        is_lost = ~(np.hstack([form.size for form in forms]) < LARGEST).all(axis=1)
        output.center[is_lost] = output.radius[is_lost] = np.nan
        blame = np.zeros((self._batch, len(self._causes), output.center.shape[1]))
        for source, rows in self._symbols.items():
            if not isinstance(self._graph.nodes[source].operator, Linear):
                blame += forms[source].shares @ np.abs(output.coefficients[:, rows])
        jacobian, noise = output.coefficients[:, :size], output.coefficients[:, size:]
        affine = Affine(center, output.center, jacobian, noise, output.error)
        return Linearised(affine, output.radius, blame)

    def _linear(self, node: Node, linear: Linear) -> _Form:
        for source in node.inputs:
            if source and source not in self._symbols:
                start, self._rows = self._rows, self._rows + self._graph.nodes[source].size
                self._symbols[source] = slice(start, self._rows)
        coefficients = np.zeros((self._batch, self._rows, node.size))
        center, size, terms = linear.bias, np.abs(linear.bias), 2
        products = largest = np.zeros(1)
        for source, (weights, sizes) in zip(node.inputs, _weights(self._graph)[node], strict=True):
            form = self._forms[source]
            rows = form.coefficients.shape[1]
            flat = form.coefficients.reshape(-1, len(weights)) @ weights
            coefficients[:, :rows] += flat.reshape(self._batch, rows, node.size)
            if source and len(node.inputs) == 1:
                # A temporary of this size would take most of the time.
                own_rows = coefficients[:, self._symbols[source]]
                np.multiply(form.error[:, :, None], weights, out=own_rows)
            elif source:
                coefficients[:, self._symbols[source]] += form.error[:, :, None] * weights
            magnitude = np.abs(form.center) + form.radius
            center, size = center + form.center @ weights, size + form.size @ sizes
            products = products + magnitude @ sizes
            largest = np.maximum(largest, magnitude.max(axis=1, keepdims=True))
            terms += len(weights) + 2
        own = linear.error
        error = own.relative * products + own.per_largest * largest + own.constant
        error += rounding_error(size + error, terms)
        return self._measured(center, coefficients, error)

    def _measured(self, center: Matrix, coefficients: Matrix, error: Matrix) -> _Form:
        jacobian = coefficients[:, : self._inputs]
        spread = np.abs(self._region.generators @ jacobian)
        noise = extent(coefficients[:, self._inputs :]) + error
        size = np.abs(center) + times(self._reach, np.abs(jacobian)) + noise
        rounding = rounding_error(size, spread.shape[1] + self._inputs + 4)
        radius = np.ones(spread.shape[1]) @ spread + noise + rounding
        shares = self._causes @ spread / radius[:, None]
        return _Form(center, coefficients, error, radius, size + rounding, shares)


def _activated(activation: Activation, form: _Form) -> _Form:
    slope, lower, upper = band_of(activation, form.center - form.radius, form.center + form.radius)
    steepness = np.abs(slope)
    size = steepness * form.size + np.maximum(np.abs(lower), np.abs(upper))
    own = (upper - lower) / 2 + rounding_error(size, terms=6)
    return _Form(
        slope * form.center + (lower + upper) / 2,
        slope[:, None] * form.coefficients,
        own + steepness * form.error,
        own + steepness * form.radius + rounding_error(size, terms=2),
        size + own,
        form.shares,
    )


def _product(a: _Form, b: _Form) -> _Form:
    """With centers p and q, `a b = p q + q (a - p) + p (b - q) + (a - p)(b - q)`."""
    if a.coefficients.shape[1] < b.coefficients.shape[1]:
        a, b = b, a
    coefficients = b.center[:, None] * a.coefficients
    coefficients[:, : b.coefficients.shape[1]] += a.center[:, None] * b.coefficients
    p, q, size = np.abs(a.center), np.abs(b.center), 2 * a.size * b.size
    own = a.radius * b.radius + rounding_error(size, terms=6)
    return _Form(
        a.center * b.center,
        coefficients,
        own + q * a.error + p * b.error,
        own + q * a.radius + p * b.radius + rounding_error(size, terms=2),
        size + own,
        (a.shares + b.shares) / 2,
    )

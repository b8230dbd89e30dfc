from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from scipy.sparse import csr_array

from starverify.graph.layers import Layer
from starverify.graph.operators.maps import Dense, from_matrix
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.operators.smooth import SIGMOID
from starverify.verification.counterexample.real_outputs import in_floats, in_fractions
from starverify.verification.rational.arrays import Rationals
from tests.small_networks import ACTIVATIONS, from_layers, layers_of, random_network, seeds


def no_deadline():
    pass


def exactly(array):
    return np.vectorize(Fraction, [object])(array)


def by_definition(network, point):
    """The range of each output, a neuron at a time."""
    lows, highs = [np.array(point)], [np.array(point)]
    for layer in layers_of(network):
        largest = max(abs(np.concatenate([lows[s], highs[s]])).max() for s in layer.weights)
        error = exactly(layer.weight_error) * largest + exactly(layer.bias_error)
        low, high = exactly(layer.bias) - error, exactly(layer.bias) + error
        for source, matrix in layer.weights.items():
            ends = exactly(matrix) * lows[source], exactly(matrix) * highs[source]
            low, high = low + np.minimum(*ends).sum(axis=1), high + np.maximum(*ends).sum(axis=1)
        low, high = zip(*map(layer.activation.range_exactly, low, high), strict=True)
        lows.append(np.array(low))
        highs.append(np.array(high))
    return list(low), list(high)


@pytest.mark.parametrize("form", [np.array, csr_array])
@settings(max_examples=25)
@given(seeds)
def test_a_product_is_exact_over_the_whole_range_of_floats(form, seed):
    rng = np.random.default_rng(seed)
    spread = rng.choice([1, 30, 1070])
    matrix = np.ldexp(rng.normal(size=(3, 4)), rng.integers(-spread, min(spread, 1020), (3, 4)))
    matrix *= rng.random((3, 4)) < rng.choice([0, 0.5, 1])
    vector = [Fraction(value) ** 3 / rng.choice([1, 255]).item() for value in rng.normal(size=4)]

    product = Rationals.of(vector).mapped(from_matrix(form(matrix)), no_deadline)

    assert list(product.fractions()) == list(exactly(matrix) @ vector)


@pytest.mark.parametrize("sign", [-1, 1])
def test_long_sums_of_the_greatest_digits_carry(sign):
    terms, weight, value = 70_000, sign * (2**48 - 1), 2**63 - 1
    product = Rationals.of([value] * terms).mapped(
        Dense(np.full((1, terms), float(weight))), no_deadline
    )
    assert list(product.fractions()) == [terms * weight * value]


def test_fractions_with_no_small_common_denominator_are_refused():
    with pytest.raises(OverflowError):
        Rationals.of(Fraction(1, 10**300 + index) for index in range(1000))


@pytest.mark.parametrize("activation", [*ACTIVATIONS.values(), SIGMOID], ids=lambda each: each.name)
@pytest.mark.parametrize("error", [0, 1e-15, 0.3])
@settings(max_examples=4)
@given(seeds)
def test_both_enclosures_agree_with_the_definition(activation, error, seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, activation, [3, 4, 3, 2], residual=True)
    errors = (error * rng.random((2, layer.width)) for layer in layers_of(network))
    layers = tuple(
        replace(layer, weight_error=of_weights, bias_error=of_bias)
        for layer, (of_weights, of_bias) in zip(layers_of(network), errors, strict=True)
    )
    network, point = (
        from_layers(3, layers),
        [Fraction(1, 3), Fraction(-7, 10), Fraction(rng.normal())],
    )

    lowest, highest = in_fractions(network.graph, point, no_deadline)
    box = in_floats(network.graph, np.array(point, float), no_deadline)

    assert (lowest, highest) == by_definition(network, point)
    if not error:
        assert all(box.lower <= lowest)
        assert all(box.upper >= highest)


def test_a_dead_neuron_is_exactly_zero_in_spite_of_an_inexact_merge():
    error = np.full(1, 1e-9)
    network = from_layers(1, (Layer({0: np.ones((1, 1))}, np.zeros(1), RELU, error, error),))
    assert in_fractions(network.graph, [Fraction(-1)], no_deadline) == ([0], [0])

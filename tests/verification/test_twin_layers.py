"""Two copies of a network on related inputs, compared through the differences of their layers."""

from fractions import Fraction

import numpy as np
import pytest

from starverify.formats.queries import QueryReader
from starverify.graph.joining import side_by_side
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint, Region
from starverify.verification.presolved import presolve

ONE = Fraction(1)


def at_most(first, second, most=0):
    return Constraint(tuple(sorted([(first, ONE), (second, -ONE)])), (), Fraction(most))


# The second copy's first input is at least the first copy's, and its other two are the same.
RAISED = Region(
    (-ONE,) * 6,
    (ONE,) * 6,
    (at_most(0, 3), at_most(1, 4), at_most(4, 1), at_most(2, 5), at_most(5, 2)),
)


def layers(seed, change=np.asarray):
    random = np.random.default_rng(seed)
    weights = [change(random.normal(size=shape)) for shape in [(4, 3), (4, 4), (1, 4)]]
    return weights, [random.normal(size=len(each)) for each in weights]


def is_refuted(network, first, second, most):
    """Whether the presolve shows that `Y[first] - Y[second]` is always above `most`."""
    unsafe = Constraint((), at_most(first, second).inputs, Fraction(most))
    return not presolve(network, Case(RAISED, ((unsafe,),)), "real").case.alternatives


@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_positive_weights_are_monotone_without_a_search(activation):
    pair = side_by_side([Network.from_arrays(*layers(0, np.abs), activation) for _ in "ab"])
    assert is_refuted(pair, 1, 0, -1e-4)
    assert not is_refuted(pair, 1, 0, 0)
    assert not is_refuted(pair, 0, 1, -1e-4)


@pytest.mark.parametrize("seed", range(16))
def test_no_difference_that_occurs_is_refuted(seed):
    activation, change = ["relu", "tanh"][seed % 2], [np.abs, np.asarray][seed // 8]
    weights, biases = layers(seed, change)
    first = Network.from_arrays(weights, biases, activation)
    # In some pairs the second copy has another bias, or other weights in one layer.
    if (place := seed // 2 % 4) < 3:
        biases = [each - (k == place) for k, each in enumerate(biases)]
        weights = [each * (0.5 if k == place < 2 else 1) for k, each in enumerate(weights)]
    pair = side_by_side([first, Network.from_arrays(weights, biases, activation)])
    points = np.random.default_rng(seed).uniform(-1.5, 1.5, (2000, 6)).clip(-1, 1)
    points[:, 3], points[:, 4:] = np.maximum(points[:, 0], points[:, 3]), points[:, 1:3]
    gaps = pair.evaluate(points) @ [-1, 1]
    assert not is_refuted(pair, 1, 0, gaps.min() + 1e-9)
    assert not is_refuted(pair, 0, 1, -gaps.max() + 1e-9)


def test_the_rounding_of_each_copy_counts(shared_data):
    folder = shared_data / "reported"
    network, unsafe = QueryReader().read(folder / "monotone.onnx", folder / "monotone.safe.vnnlib")
    [case] = unsafe.cases
    barely = Constraint((), at_most(1, 0).inputs, Fraction(-1e-8))
    narrow = Case(case.region, ((barely,),))
    assert not presolve(network, case, "float").case.alternatives
    assert not presolve(network, narrow, "real").case.alternatives
    assert presolve(network, narrow, "float").case.alternatives

"""Each storage of a linear map against a matrix that is written out independently."""

from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_array

from starverify.graph.composition import Expression, compose
from starverify.graph.operators.convolution import Convolution
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import (
    Dense,
    Selection,
    Sparse,
    from_matrix,
    from_rows,
    identity,
)
from starverify.graph.operators.operator import Interval

# Every map here is square and of this size, so that any two can be multiplied or added.
SIZE = 24
exactly = np.vectorize(Fraction, otypes=[object])


def dense(rng):
    matrix = rng.normal(size=(SIZE, SIZE))
    return Dense(matrix), matrix


def sparse(rng):
    matrix = rng.normal(size=(SIZE, SIZE)) * (rng.random((SIZE, SIZE)) < 0.1)
    return Sparse.of(matrix), matrix


def selection(rng):
    factors, columns = rng.normal(size=SIZE), rng.integers(SIZE, size=SIZE)
    factors[0] = 0
    return Selection(factors, columns, SIZE), factors[:, None] * np.eye(SIZE)[columns]


def channel_scaling(rng):
    factors = np.tile(rng.normal(size=4).repeat(3), 2)
    return Selection.diagonal(factors), np.diag(factors)


def copy(rng):
    return identity(SIZE), np.eye(SIZE)


def convolution(rng):
    """Two images of three pixels, in two groups of two channels, with padding at both ends."""
    filters = rng.normal(size=(2, 2, 2, 3))
    matrix = np.zeros((2, 2, 2, 3) * 2)
    for image, group, output, window, channel, k in np.ndindex(2, 2, 2, 3, 2, 3):
        if 0 <= (pixel := window + k - 1) < 3:
            weight = filters[group, output, channel, k]
            matrix[image, group, output, window, image, group, channel, pixel] = weight
    taps = np.array([[-1, 0, 1], [0, 1, 2], [1, 2, -1]])
    return Convolution(filters, taps, pixels=3, images=2), matrix.reshape(SIZE, SIZE)


STORAGES = [dense, sparse, selection, channel_scaling, copy, convolution]
every_storage = pytest.mark.parametrize("make", STORAGES)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def written_out(linear):
    return csr_array(linear.matrix()).toarray()


@every_storage
@pytest.mark.parametrize("batch", [(), (1,), (5,), (0,)])
def test_products_are_those_of_the_matrix(rng, make, batch):
    (linear, matrix), vectors = make(rng), rng.normal(size=(*batch, SIZE))
    for found, expected in [
        (linear.apply(vectors), vectors @ matrix.T),
        (linear.transpose_apply(vectors), vectors @ matrix),
        (linear.abs_apply(vectors), vectors @ abs(matrix).T),
    ]:
        assert found.shape == expected.shape
        np.testing.assert_allclose(found, expected, atol=1e-13)


@every_storage
def test_the_matrix_and_its_measures(rng, make):
    linear, matrix = make(rng)
    assert linear.shape == matrix.shape
    assert (written_out(linear) == matrix).all()
    assert linear.row_length >= np.count_nonzero(matrix, axis=1).max()
    assert linear.only_copies == (make is copy)
    assert (exactly(linear.row_norms) >= abs(exactly(matrix)).sum(axis=1)).all()


@every_storage
@pytest.mark.parametrize("scale", [1, 5e-324])
def test_a_carried_bound_is_rounded_up_and_zero_stays_zero(rng, make, scale):
    (linear, matrix), bound = make(rng), scale * (np.arange(SIZE) % 12 == 1)
    found, expected = exactly(linear.carry(bound)), abs(exactly(matrix)) @ exactly(bound)
    assert (found >= expected).all()
    assert ((found == 0) == (expected == 0)).all()


def test_only_a_large_matrix_of_mostly_zeros_is_stored_sparse():
    assert isinstance(from_matrix(np.eye(100)), Dense)
    assert isinstance(from_matrix(np.ones((400, 400))), Dense)
    columns = np.arange(400)[::-1, None]
    for linear in (from_matrix(np.eye(400)[::-1]), from_rows(columns, np.ones((400, 1)), 400)):
        assert isinstance(linear, Sparse)
        assert (written_out(linear) == np.eye(400)[::-1]).all()


@every_storage
def test_a_linear_operator_of_two_inputs(rng, make):
    (first, left), (second, right), bias = make(rng), selection(rng), rng.normal(size=SIZE)
    operator, (x, y, upstream) = Linear((first, second), bias), rng.normal(size=(3, 4, SIZE))
    np.testing.assert_allclose(operator.evaluate(x, y), x @ left.T + y @ right.T + bias)
    gradients = operator.gradients(upstream, x, y)
    np.testing.assert_allclose(gradients, [upstream @ left, upstream @ right], atol=1e-13)


@every_storage
@pytest.mark.parametrize("width", [0, 1])
@pytest.mark.parametrize("error", [(0, 0, 0), (0.25, 0, 0), (0, 0.25, 0), (0, 0, 0.25)])
def test_an_interval_is_the_exact_range_with_the_error_rounded_outward(rng, make, width, error):
    (linear, matrix), (lower, bias) = make(rng), rng.normal(size=(2, SIZE))
    box = Interval(lower, lower + width * rng.random(SIZE))
    found = Linear((linear,), bias, Deviation(*error)).interval(box)

    matrix, magnitude = exactly(matrix), exactly(box.magnitude)
    terms = matrix * exactly(np.array(box))[:, None]
    relative, per_largest, constant = map(Fraction, error)
    slack = relative * (abs(matrix) @ magnitude) + per_largest * max(magnitude) + constant
    least = terms.min(axis=0).sum(axis=1) + exactly(bias) - slack
    most = terms.max(axis=0).sum(axis=1) + exactly(bias) + slack
    room = np.array([least - exactly(found.lower), exactly(found.upper) - most])
    assert 0 <= room.min() <= room.max() < 1e-12


@pytest.mark.parametrize(("make_outer", "make_inner"), list(product(STORAGES, repeat=2)))
def test_a_composition_is_within_its_error_of_the_exact_one(rng, make_outer, make_inner):
    """`outer @ (inner @ x + offset) + skip @ x + bias`, as in a residual block."""
    (outer, a), (inner, b), (skip, c) = make_outer(rng), make_inner(rng), make_inner(rng)
    offset, bias = rng.normal(size=(2, SIZE))
    parts = [Expression(Linear((inner,), offset), (0,)), Expression.of_node(0, SIZE)]
    merged, sources = compose(Linear((outer, skip), bias), parts)

    rows = slice(0, SIZE, 5)
    a, b, c = exactly(a[rows]), exactly(b), exactly(c[rows])
    weights_off = abs(a @ b + c - exactly(written_out(merged.maps[0])[rows])).sum(axis=1)
    bias_off = abs(a @ exactly(offset) + exactly(bias[rows]) - exactly(merged.bias[rows]))
    assert sources == (0,)
    for off, bound in [(weights_off, merged.error.per_largest), (bias_off, merged.error.constant)]:
        assert (off <= exactly(np.broadcast_to(bound, SIZE)[rows])).all()
        assert np.max(bound) < 1e-11

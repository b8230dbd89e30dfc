from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

from starverify.sets.convex import Box, Zonotope
from tests.small_networks import seeds

KINDS = {
    "box": lambda box: box,
    "zonotope": Zonotope.from_box,
    "star": lambda box: Zonotope.from_box(box).to_star(),
}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
SQUARE = Box(np.zeros(2), np.ones(2))
DIAMOND = np.array([[1.0, 1.0], [1.0, -1.0]]), np.array([0.0, 5.0])
exactly = np.vectorize(Fraction)


@every_kind
def test_ranges_of_an_affine_image(kind):
    ranges = kind(SQUARE).affine_map(*DIAMOND).ranges()
    assert ranges.lower == pytest.approx([0, 4])
    assert ranges.upper == pytest.approx([2, 6])


@every_kind
def test_membership_of_an_affine_image(kind):
    image = kind(SQUARE).affine_map(*DIAMOND)
    assert image.contains(np.array([1.0, 5.0]))
    assert image.contains(np.array([2.0, 5.0]))
    assert not image.contains(np.array([2.001, 5.0]))
    assert image.contains(np.array([1.9, 5.9])) == isinstance(image, Box)


@every_kind
def test_intersection_with_half_spaces(kind):
    triangle = kind(SQUARE).intersect_halfspaces(np.array([[1.0, 2.0]]), np.array([1.0]))
    assert triangle.ranges().upper == pytest.approx([1, 0.5])
    assert triangle.contains(np.array([0.5, 0.25]))
    assert not triangle.contains(np.array([0.5, 0.26]))


@every_kind
@pytest.mark.parametrize(("offset", "is_empty"), [(0.1, False), (0.0, False), (-1e-9, True)])
def test_emptiness(kind, offset, is_empty):
    corner = kind(SQUARE).intersect_halfspaces(np.array([[1.0, 1.0]]), np.array([offset]))
    assert not kind(SQUARE).is_empty()
    assert corner.is_empty() == corner.ranges().is_empty() == is_empty


@every_kind
@given(seeds)
def test_ranges_hold_the_real_image_of_a_point(kind, seed):
    rng = np.random.default_rng(seed)
    point = rng.normal(size=4)
    image, real = kind(Box(point, point)), exactly(point)
    for _ in range(3):
        matrix = rng.normal(size=(4, 4)) * 10.0 ** rng.integers(-8, 9, size=(4, 4))
        offset = -(matrix @ real.astype(float))
        image, real = image.affine_map(matrix, offset), exactly(matrix) @ real + exactly(offset)
        ranges = image.ranges()
        assert (exactly(ranges.lower) <= real).all()
        assert (real <= exactly(ranges.upper)).all()


def test_a_flat_side_of_a_box_takes_no_variable():
    assert Zonotope.from_box(Box(np.zeros(3), np.array([1.0, 0.0, 1.0]))).variables == 2


def test_shapes_are_checked():
    with pytest.raises(ValueError, match="one row for each coordinate"):
        Zonotope(np.zeros(2), np.zeros((3, 1)), np.zeros(2))


@pytest.mark.parametrize(
    "basis", [[[2, 0], [0, 0], [0, -3]], [[0, 2], [3, 0], [0, 0]], [[2, 1], [0, 1], [0, 0]]]
)
def test_a_basis_like_that_of_a_box_is_mapped_as_any_other(basis):
    matrix = np.arange(6.0).reshape(2, 3)
    zonotope = Zonotope(np.zeros(3), np.array(basis, float), np.zeros(3))
    assert zonotope.affine_map(matrix, np.zeros(2)).basis.tolist() == (matrix @ basis).tolist()

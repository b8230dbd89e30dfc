from math import factorial, inf

import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import ConvexHull, HalfspaceIntersection

from starverify.kernel.geometry import MAX_VERTEX_VARIABLES, VertexPolytope, outlines
from starverify.sets.stars import Polytopes, Stars


def random_stars(rng, counts, variables=3):
    """Each predicate holds the origin."""
    rows = rng.normal(size=(sum(counts), variables + 1))
    rows[:, -1] = 0.1 + np.abs(rows[:, -1])
    boxes = np.tile([[-1.0], [1.0]], (len(counts), 1, variables))
    forms = rng.normal(size=(len(counts), 2, variables + 2))
    forms[..., -1] = 0
    return Stars(forms, Polytopes(boxes, np.array(counts), rows))


def vertices(rows):
    sides = np.eye(rows.shape[1] - 1)
    halfspaces = np.column_stack(
        [np.vstack([rows[:, :-1], sides, -sides]), -np.append(rows[:, -1], [1] * 2 * len(sides))]
    )
    return HalfspaceIntersection(halfspaces, np.zeros(len(sides))).intersections


def test_taking_and_adding_rows_keeps_each_polytope_its_own():
    polytopes = random_stars(np.random.default_rng(0), [2, 0, 3]).predicates
    added = np.arange(12.0).reshape(3, 1, 4)
    changed = polytopes.take(np.array([2, 1, 2])).with_rows(added)
    for k, source in enumerate([2, 1, 2]):
        assert np.array_equal(changed.rows_of(k), np.vstack([polytopes.rows_of(source), added[k]]))


def test_extremes_agree_with_another_solver():
    stars = random_stars(np.random.default_rng(1), [4, 0, 7, 2])
    least = [
        min(
            sign * star.zonotope.center[i]
            + linprog(
                sign * star.zonotope.basis[i],
                star.predicate.matrix,
                star.predicate.bound,
                bounds=(-1, 1),
            ).fun
            for star in stars
        )
        for sign in (1, -1)
        for i in range(2)
    ]
    bounds = stars.extremes().bounds
    assert (bounds <= least).all()
    assert bounds == pytest.approx(least)


def test_an_outline_is_the_hull_of_the_projected_vertices():
    stars = random_stars(np.random.default_rng(2), [5, 0, 9])
    sizes, corners = outlines(stars.forms, stars.predicates, 1e-9, inf)
    for k, polygon in enumerate(np.split(corners, np.cumsum(sizes)[:-1])):
        hull = ConvexHull(vertices(stars.predicates.rows_of(k)) @ stars.forms[k, :, :-2].T)
        x, y = polygon.T
        assert (x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2 == pytest.approx(hull.volume)


def test_work_past_its_deadline_is_given_up():
    with pytest.raises(TimeoutError):
        random_stars(np.random.default_rng(0), [1]).extremes(deadline=0)


@pytest.mark.parametrize("variables", [2, 3, 5])
def test_a_volume_agrees_with_qhull_even_where_rows_repeat(variables):
    rows = random_stars(np.random.default_rng(3), [8], variables).predicates.rows
    solid = VertexPolytope.box(-np.ones(variables), np.ones(variables)).cut(np.vstack([rows, rows]))
    assert solid.volume() == pytest.approx(ConvexHull(vertices(rows), qhull_options="QJ").volume)


def test_the_corner_of_the_largest_box_has_the_volume_of_a_simplex():
    size = MAX_VERTEX_VARIABLES
    corner = VertexPolytope.box(np.zeros(size), np.ones(size)).cut(np.ones((1, size + 1)))
    assert corner.volume() == pytest.approx(1 / factorial(size))

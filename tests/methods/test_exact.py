import pickle
from dataclasses import replace
from itertools import permutations, product
from math import inf

import numpy as np
import pytest
from scipy.sparse import csr_array

from starverify.errors import InputError
from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import RELU
from starverify.graph.operators.smooth import SIGMOID
from starverify.methods.exact import ExactStar
from starverify.parallel.work import Budget
from tests.small_networks import (
    ACTIVATIONS,
    constraint,
    from_layers,
    layers_of,
    problem_of,
    random_network,
    reachable_set,
)


def findings_of(search):
    search = pickle.loads(pickle.dumps(search))
    findings, unfinished = search.advance(search.roots(), Budget(inf, inf))
    assert not unfinished
    return findings


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
@pytest.mark.parametrize(("bound", "is_suspect"), [(-1000, False), (1000, True)])
@pytest.mark.parametrize("radius", [0, 0.3])
def test_the_prefilter_saves_lps_and_changes_nothing_else(activation, bound, is_suspect, radius):
    network = random_network(np.random.default_rng(2), activation, [2, 12, 12, 2])
    problem = problem_of(network, [constraint([1], bound)], lower=-radius, upper=radius)
    filtered, original = (
        findings_of(ExactStar(problem, stop_at_suspects=False, prefilter=prefilter))
        for prefilter in (True, False)
    )
    assert filtered.stars == original.stars
    assert filtered.undecided == original.undecided == is_suspect
    assert filtered.lps < original.lps


def test_a_smooth_activation_is_refused_with_the_method_that_takes_it():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="has sigmoid; `run -m auto`"):
        ExactStar(problem_of(random_network(rng, SIGMOID, [2, 3, 2])))


def test_every_suspect_is_a_candidate_and_not_only_the_deepest():
    """Only a strict constraint keeps one alternative from being met."""
    network = from_layers(1, (Layer.exact({0: np.array([[-1.0], [1.0]])}, np.zeros(2), RELU),))
    never = [constraint([1], 0, strict=True), constraint([0, 1], 0)]
    at_the_end = [constraint([0, -1], -1)]
    for alternatives in permutations([never, at_the_end]):
        problem = problem_of(network, *alternatives)
        candidates = findings_of(ExactStar(problem, stop_at_suspects=False)).candidates
        assert {0, 1} <= {round(float(point[0]), 9) for point in candidates}


def test_an_lp_that_the_deadline_cuts_short_leaves_its_star_to_do():
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(300, 60))
    network = from_layers(60, (Layer.exact({0: weights}, np.zeros(300)),))
    search = ExactStar(problem_of(network, [constraint(row, -0.01) for row in np.eye(300)]))
    assert not findings_of(search).undecided

    findings, unfinished = search.advance(search.roots(), Budget(-inf, -inf))

    assert (findings.undecided, findings.settled, unfinished) == (False, 0, search.roots())


@pytest.mark.parametrize("depth", [20, 60])
def test_the_error_stays_small_in_a_deep_network(depth):
    network = random_network(np.random.default_rng(0), RELU, [2, *[40] * depth, 2])
    stars = reachable_set(ExactStar(problem_of(network, lower=0.49, upper=0.5)))
    assert len(stars) > 1
    assert max(star.zonotope.error.max() for star in stars) < 1e-5


@pytest.mark.parametrize("activation", ["relu", "leaky", "abs"])
@pytest.mark.parametrize("skips", [False, True])
@pytest.mark.parametrize("matrix", [np.asarray, csr_array])
def test_an_early_error_is_carried_to_the_outputs_in_full(activation, skips, matrix):
    """The first layer's biases are uncertain, and each output's worst case is a corner of them."""
    rng, uncertainty = np.random.default_rng(1), np.full(4, 1e-4)
    layers = list(layers_of(random_network(rng, ACTIVATIONS[activation], [1, 4, *[11] * 8, 11])))
    if skips:
        layers[5] = replace(layers[5], weights={**layers[5].weights, 2: rng.normal(size=(11, 11))})
    first, *rest = (
        replace(layer, weights={source: matrix(w) for source, w in layer.weights.items()})
        for layer in layers
    )
    uncertain = from_layers(1, (replace(first, bias_error=uncertainty), *rest))

    (star,) = reachable_set(ExactStar(problem_of(uncertain, lower=0.5, upper=0.5)))

    outputs = [
        from_layers(1, (replace(first, bias=first.bias + uncertainty * signs), *rest)).evaluate(
            np.array([0.5])
        )
        for signs in product([-1, 1], repeat=4)
    ]
    worst = np.abs(outputs - star.center).max(axis=0)
    assert (worst <= star.zonotope.error).all()
    assert star.zonotope.error == pytest.approx(worst, rel=1e-3)

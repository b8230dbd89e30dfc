import pickle
from dataclasses import replace
from math import inf

import numpy as np
import pytest

from starverify.errors import InputError
from starverify.methods.exact import ExactStar
from starverify.model.curves import SIGMOID
from starverify.parallel.work import Budget
from tests.small_networks import ACTIVATIONS, constraint, problem_of, random_network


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
    problem = problem_of(random_network(rng, ACTIVATIONS["relu"], [2, 3, 2]))
    with pytest.raises(InputError, match="has sigmoid; `-m auto`"):
        ExactStar(replace(problem, network=random_network(rng, SIGMOID, [2, 3, 2])))

from functools import cache, partial
from math import inf

import numpy as np
import pytest

from starverify.graph.operators.piecewise_linear import RELU, SATLIN, leaky_relu
from starverify.graph.operators.smooth import TANH
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.parallel.work import Budget
from starverify.verification.bab.tree import BranchAndBound
from starverify.verification.beta_crown.search import BetaCrown
from starverify.verification.dispatch import search_for
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.convolutional_networks import lowest_point, residual_network
from tests.small_networks import constraint, problem_of, random_network, unsafe_set
from tests.soundness.trials import batched

RADIUS = 0.03


@cache
def network_and_least(activation, radius=RADIUS):
    """With the least first output that a descent finds, and how far below the center's that is."""
    network = residual_network(np.random.default_rng(0), activation)
    point = lowest_point(network, radius)
    least = network.evaluate(point)[0]
    return network, least, network.evaluate(0 * point)[0] - least


def verify(network, *alternatives, radius=RADIUS, cuts=(), resources=1, falsify=True):
    unsafe = unsafe_set(network, *alternatives, lower=-radius, upper=radius, cuts=cuts)
    options = Options(falsify=falsify)
    return Verification(
        network, unsafe, Method.AUTO, options=options, timeout=20, dispatch=batched
    ).run(resources)


@pytest.mark.parametrize("activation", [RELU, SATLIN, leaky_relu(0.1), TANH], ids=lambda a: a.name)
def test_splits_prove_what_the_root_cannot_and_the_attack_finds_the_rest(activation):
    network, least, spread = network_and_least(activation)
    safe = verify(network, [constraint([1], least - 0.02 * spread)])
    assert (safe.verdict, safe.lps) == (Verdict.SAFE, 0)
    assert safe.stars > 2
    unsafe = verify(network, [constraint([1], least + 0.02 * spread)])
    assert (unsafe.verdict, unsafe.lps) == (Verdict.UNSAFE, 0)


def test_workers_share_the_root_and_the_tree():
    network, least, spread = network_and_least(RELU)
    run = partial(verify, network, resources=Resources(2, serial_seconds=0))
    assert run([constraint([1], least - 0.02 * spread)]).verdict is Verdict.SAFE
    assert run([constraint([1], least + 0.02 * spread)]).verdict is Verdict.UNSAFE


def test_margins_that_can_each_be_met_are_refuted_together():
    network, least, spread = network_and_least(RELU)
    low, high = constraint([1], least + 0.5 * spread), constraint([-1], -least - spread)
    result = verify(network, [low, high])
    assert (result.verdict, result.lps) == (Verdict.SAFE, 0)
    assert verify(network, [low, high], [high]).verdict is Verdict.UNSAFE


def test_a_constraint_between_the_inputs_counts():
    network, least, spread = network_and_least(RELU)
    slopes = network.evaluate(1e-6 * np.eye(72))[:, 0] - network.evaluate(np.zeros(72))[0]
    uphill = constraint(inputs=(-1e6 * slopes).tolist())
    low = [constraint([1], least + 0.4 * spread)]
    result = verify(network, low, cuts=[uphill])
    assert (result.verdict, result.lps) == (Verdict.SAFE, 0)
    assert verify(network, low).verdict is Verdict.UNSAFE


def test_past_the_deadline_a_slice_gives_its_nodes_back_with_a_bound():
    network, least, spread = network_and_least(RELU)
    problem = problem_of(network, [constraint([1], least)], lower=-RADIUS, upper=RADIUS)
    search = BetaCrown(problem, falsify=False)
    _, chunks = search.advance(search.roots(), Budget(0, inf))
    findings, unfinished = search.advance(list(chunks), Budget(inf, 0))
    assert (findings.settled, list(map(id, unfinished))) == (0, list(map(id, chunks)))
    assert -1000 * spread < chunks[0].bound < 0


def test_what_gradient_steps_cannot_settle_goes_to_the_search_with_lps():
    """Without the attack, only an LP finds a point that is not at a corner of the box."""
    network = random_network(np.random.default_rng(0), RELU, [2, 3, 1])
    inside = float(network.evaluate(np.array([0.3, -0.2]))[0])
    band = [constraint([1], inside + 1e-4), constraint([-1], 1e-4 - inside)]
    result = verify(network, band, radius=1, falsify=False)
    assert result.verdict is Verdict.UNSAFE
    assert result.lps > 0


@pytest.mark.parametrize(
    ("widths", "kind"),
    [
        ([100, 300, 300, 1], BetaCrown),
        ([100, 600, 1], BranchAndBound),
        ([5, 300, 300, 1], BranchAndBound),
        ([100, 50, 1], BranchAndBound),
    ],
)
def test_auto_chooses_by_the_shape(widths, kind):
    problem = problem_of(random_network(np.random.default_rng(0), RELU, widths), [constraint([1])])
    assert type(search_for(problem, Method.AUTO, Options(), whole_set=False)) is kind

import numpy as np
import pytest

from starverify.graph.layers import Layer
from starverify.graph.network import Network
from starverify.graph.operators.piecewise_linear import RELU, SATLIN
from starverify.graph.operators.smooth import SIGMOID, TANH
from starverify.kernel.bab import new_pgd, new_subdomain
from starverify.options import Method, Options
from starverify.parallel.resources import Resources
from starverify.verification.bab.variables import ScaledProblem
from starverify.verification.result import Reason, Verdict
from starverify.verification.single import Verification
from tests.small_networks import (
    PAPER_ACTIVATIONS,
    constraint,
    from_layers,
    problem_of,
    random_network,
    unsafe_set,
)

either_way = pytest.mark.parametrize("falsify", [True, False], ids=["falsifier", "search alone"])


def auto(network, unsafe, falsify=True, workers=1, timeout=60, seed=0):
    options = Options(falsify=falsify, seed=seed)
    return Verification(network, unsafe, Method.AUTO, options=options, timeout=timeout).run(workers)


def hard_question(seed, activation, widths):
    """Two alternatives at the edge of what sampling reaches, in a region with a cut."""
    rng = np.random.default_rng(seed)
    network = random_network(rng, activation, widths, residual=seed % 3 == 0)
    outputs = network.evaluate(rng.uniform(-2, 2, (500, widths[0])).clip(-1, 1))

    def beyond(direction):
        values = outputs @ direction
        # Samples fall further short of the extreme in more dimensions.
        past = widths[0] / 30 * rng.uniform(0, 1) - 0.05
        return constraint(direction, values.min() - past * np.ptp(values))

    first, second, third = rng.normal(size=(3, 2))
    cut = constraint(inputs=rng.normal(size=widths[0]), bound=1)
    both = [beyond(second), constraint(third, np.median(outputs @ third))]
    return network, unsafe_set(network, [beyond(first)], both, cuts=[cut])


@pytest.mark.parametrize("activation", PAPER_ACTIVATIONS.values(), ids=PAPER_ACTIVATIONS)
@pytest.mark.parametrize("widths", [[3, 10, 10, 2], [20, 4, 4, 2]], ids=["few inputs", "many"])
def test_it_agrees_with_exact_with_the_falsifier_on_and_off(activation, widths):
    seen = set()
    for seed in range(10):
        network, unsafe = hard_question(seed, activation, widths)
        exact = Verification(network, unsafe, Method.EXACT).run()
        seen.add(exact.verdict)
        for falsify in (True, False):
            assert auto(network, unsafe, falsify).verdict is exact.verdict
    assert seen == {Verdict.SAFE, Verdict.UNSAFE}


def test_parts_too_large_for_an_lp_are_split_without_one(monkeypatch):
    monkeypatch.setattr("starverify.verification.bab.subdomains.MAX_LP_ENTRIES", 200)
    for seed in range(8):
        network, unsafe = hard_question(seed, RELU, [20, 5, 5, 2])
        exact = Verification(network, unsafe, Method.EXACT).run()
        assert auto(network, unsafe, falsify=False).verdict is exact.verdict


def test_the_verdict_depends_on_neither_the_workers_nor_the_seed():
    for seed in range(4):
        network, unsafe = hard_question(seed, RELU, [4, 16, 16, 2])
        results = [
            auto(network, unsafe, workers=Resources(count, serial_seconds=0), seed=count)
            for count in (1, 2, 8)
        ]
        assert {result.verdict for result in results} in ({Verdict.SAFE}, {Verdict.UNSAFE})


@either_way
@pytest.mark.parametrize("curve", [SIGMOID, TANH], ids=["sigmoid", "tanh"])
def test_curves_are_refined_until_a_near_threshold_is_decided(curve, falsify):
    network = random_network(np.random.default_rng(1), curve, [2, 6, 6, 1])
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 301)] * 2), axis=-1).reshape(-1, 2)
    least = network.evaluate(grid).min()
    for gap, verdict in (-1e-3, Verdict.SAFE), (1e-5, Verdict.UNSAFE):
        unsafe = unsafe_set(network, [constraint([1], least + gap)])
        assert auto(network, unsafe, falsify).verdict is verdict


def formula_network(clauses, size):
    """Its outputs are both zero just at the corners of [0, 1]^n that meet every clause."""
    eye = np.eye(size)
    weights = np.vstack([-clauses, eye, 2 * eye])
    bias = np.concatenate([1 - (clauses < 0).sum(axis=1), np.zeros(size), -np.ones(size)])
    sums = np.zeros((2, len(bias)))
    sums[0, : len(clauses)] = 1
    sums[1, len(clauses) :] = [1] * size + [-1] * size
    layers = Layer.exact({0: weights}, bias, RELU), Layer.exact({1: sums}, np.zeros(2))
    return from_layers(size, layers)


@either_way
@pytest.mark.parametrize("size", [8, 18])
def test_violations_with_no_margin_are_found_just_where_they_exist(size, falsify):
    corners = (np.arange(2**size)[:, None] >> np.arange(size) & 1).astype(np.float32)
    seen = set()
    for seed in range(5):
        rng = np.random.default_rng(seed)
        shape = 5 * size, size
        clauses = rng.choice([-1.0, 1.0], shape) * (rng.random(shape).argsort(axis=1) < 3)
        models = corners
        for clause in clauses.astype(np.float32):
            models = models[models @ clause + (clause < 0).sum() >= 1]
        network = formula_network(clauses, size)
        unsafe = unsafe_set(network, [constraint([1, 0]), constraint([0, 1])], lower=0)

        result = auto(network, unsafe, falsify)

        assert result.verdict is (Verdict.UNSAFE if len(models) else Verdict.SAFE)
        seen.add(result.verdict)
    assert len(seen) == 2


def too_hard():
    network = random_network(np.random.default_rng(0), RELU, [30, 30, 30, 30, 2])
    outputs = network.evaluate(np.random.default_rng(1).choice([-1.0, 1.0], (2000, 30)))
    return network, outputs.min(axis=0), np.ptp(outputs, axis=0)


@either_way
@pytest.mark.parametrize("order", [1, -1])
def test_a_hard_alternative_does_not_starve_an_easy_one(order, falsify):
    network, least, spread = too_hard()
    hard = [constraint([1, 0], least[0] - spread[0])]
    easy = [constraint([0, 1], least[1] + spread[1] / 2)]
    result = auto(network, unsafe_set(network, *[hard, easy][::order]), falsify)
    assert result.verdict is Verdict.UNSAFE


def test_a_timeout_reports_the_share_settled_and_a_true_bound():
    network, least, spread = too_hard()
    unsafe = unsafe_set(network, [constraint([1, 0], least[0] - spread[0])])
    result = auto(network, unsafe, timeout=0.3)
    assert result.reason is Reason.TIMEOUT
    assert 0 <= result.settled < 1
    assert -np.inf < result.bound < 0


@pytest.mark.parametrize(
    ("curve", "weights", "bias", "sums", "gap"),
    [
        (TANH, [1.5, 0], [0.5, 0.5], [1, -2], 1e-13),
        (TANH, [-2, -0.5], [1, -1.5], [1, 0.5], 1e-13),
        (SIGMOID, [1.5, -1, -1], [0, -2, 1.5], [0.5, -1.5, 1], 1e-11),
    ],
)
def test_a_range_that_is_too_narrow_to_halve_ends_the_splitting(curve, weights, bias, sums, gap):
    network = Network.from_arrays([np.c_[weights], [sums]], [bias, [0]], curve)
    least = network.evaluate(np.linspace(-1, 1, 2001)[:, None]).min()
    result = auto(network, unsafe_set(network, [constraint([1], least - gap)]), timeout=10)
    assert result.verdict is Verdict.SAFE or result.reason is Reason.NUMERICAL


def test_a_small_star_of_curves_gets_fresh_slopes():
    network = Network.from_arrays([[[1], [-0.5]], [[0.5, 0.5]]], [[-0.5, -2], [0]], SIGMOID)
    least = network.evaluate(np.linspace(-1, 1, 2001)[:, None]).min()
    result = auto(network, unsafe_set(network, [constraint([1], least - 1e-10)]), timeout=10)
    assert result.verdict is Verdict.SAFE
    assert result.stars < 100


def test_the_falsifier_crosses_a_flat_margin():
    """The only neuron is off, and so has no slope, but in a corner that no sample hits."""
    network = Network.from_arrays([np.ones((1, 200)), [[-1]]], [[-55], [0]], RELU)
    problem = problem_of(network, [constraint([1], -1)])
    scaled = ScaledProblem.of(problem)
    falsifier = new_pgd(new_subdomain(scaled.network.layers, 200))
    found = [falsifier.attack(scaled.alternatives, None, seed) for seed in range(8)]
    assert any(point is not None and scaled.margin_at(point) <= 0 for point in found)


@pytest.mark.parametrize("activation", [RELU, SATLIN, TANH], ids=lambda each: each.name)
def test_the_falsifier_descends_to_a_thin_unsafe_part_within_the_cuts(activation):
    """The sum of ten inputs must be above 9, and the first of them below 0.5."""
    network = Network.from_arrays([np.full((1, 10), 0.1), [[-1]]], [[0], [0]], activation)
    limit = float(activation.evaluate(np.array([0.9]))[0])
    scaled = ScaledProblem.of(problem_of(network, [constraint([1], -limit)]))
    subdomain = new_subdomain(scaled.network.layers, 10)
    subdomain.polytope.assign(np.eye(1, 10), np.array([0.5]), -np.ones(10), np.ones(10))
    point = new_pgd(subdomain).attack(scaled.alternatives, None, 0)
    assert point.sum() > 9 - 1e-9
    assert point[0] <= 0.5
    assert np.abs(point).max() <= 1

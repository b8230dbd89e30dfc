import gc
import weakref
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings

from starverify.analysis.reading import read_query
from starverify.graph.layers import Layer
from starverify.graph.operators.piecewise_linear import RELU
from starverify.methods.problem import Findings
from starverify.options import Method
from starverify.parallel.resources import Resources
from starverify.verification.result import Reason, Verdict
from starverify.verification.single import Verification
from tests.small_networks import (
    ACTIVATIONS,
    PAPER_ACTIVATIONS,
    Float32Sum,
    constraint,
    from_layers,
    linear_regions,
    lowest,
    random_network,
    seeds,
    small_network,
    unsafe_set,
)

COMPLETE = [Method.AUTO, Method.EXACT]
SUM = from_layers(2, (Layer.exact({0: np.ones((1, 2))}, np.zeros(1)),))


def verify(network, unsafe, method=Method.EXACT, workers=1, **options):
    return Verification(network, unsafe, method, **options).run(workers)


@pytest.mark.parametrize("activation", ACTIVATIONS.values(), ids=ACTIVATIONS)
@settings(max_examples=12)
@given(seeds)
def test_verdicts_on_either_side_of_the_true_extreme(activation, seed):
    rng = np.random.default_rng(seed)
    network, direction = small_network(rng, activation), rng.normal(size=2)
    least = lowest(linear_regions(network), direction)
    missed, reached = (
        unsafe_set(network, [constraint(direction, least + gap)]) for gap in (-1e-6, 1e-6)
    )

    for method in Method:
        result = verify(network, reached, method)
        if method in COMPLETE:
            assert (
                direction @ network.evaluate(np.array(result.counterexample.input)) <= least + 1e-6
            )
            assert verify(network, missed, method).verdict is Verdict.SAFE
        else:
            assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.IMPRECISE)


@pytest.mark.parametrize("activation", PAPER_ACTIVATIONS.values(), ids=PAPER_ACTIVATIONS)
def test_one_and_several_processes_give_the_same_result(activation):
    network = random_network(np.random.default_rng(3), activation, [4, 12, 12, 10, 2])
    unsafe = unsafe_set(network, [constraint([1, 1], -1000)])

    results = [verify(network, unsafe, workers=Resources(n, serial_seconds=0)) for n in (1, 2, 4)]

    assert results[0].stars > 2000
    assert len({(result.verdict, result.stars, result.lps) for result in results}) == 1


def test_a_counterexample_ends_the_work_unless_the_whole_set_is_wanted():
    network = random_network(np.random.default_rng(3), RELU, [3, 10, 10, 2])
    unsafe = unsafe_set(network, [constraint([1, 1], 1000)])
    first, whole = verify(network, unsafe), verify(network, unsafe, whole_set=True)
    assert first.verdict is whole.verdict is Verdict.UNSAFE
    assert first.stars == 1
    assert whole.stars == verify(network, unsafe_set(network)).stars > 100


@pytest.mark.parametrize("method", Method)
def test_a_timeout_is_never_safe(method):
    network = random_network(np.random.default_rng(0), RELU, [30, 200, 200, 200, 2])
    result = verify(network, unsafe_set(network, [constraint([1, 0], -6)]), method, timeout=1e-3)
    assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.TIMEOUT)


@pytest.mark.parametrize("method", Method)
def test_an_empty_polytope_is_safe_with_a_warning(method):
    result = verify(SUM, unsafe_set(SUM, [], cuts=[constraint(inputs=[1, 1], bound=-3)]), method)
    assert result.verdict is Verdict.SAFE
    assert "empty" in result.warnings[0]


@pytest.mark.parametrize("method", Method)
def test_numbers_that_could_overflow_are_not_decided(method):
    layers = [Layer.exact({k: np.full((1, 1), 1e120)}, np.zeros(1), RELU) for k in range(3)]
    network = from_layers(1, tuple(layers))
    result = verify(network, unsafe_set(network, [constraint([-1], -1)]), method)
    assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.NUMERICAL)


@pytest.mark.parametrize("method", COMPLETE)
class TestWitnesses:
    def test_it_stays_inside_a_polytope_after_rounding(self, method):
        network = replace(SUM, runtime=Float32Sum())
        for limit in (Fraction(n, 10) for n in range(1, 10)):
            cut = constraint(inputs=[3, 7], bound=limit, strict=True)
            unsafe = unsafe_set(network, [constraint([-1], -0.01)], cuts=[cut])
            x, y = verify(network, unsafe, method).counterexample.input
            assert [x, y] == np.float32([x, y]).tolist()
            assert 3 * Fraction(x) + 7 * Fraction(y) < limit

    def test_it_keeps_off_a_strict_bound(self, method):
        unsafe = unsafe_set(SUM, [constraint([-1], -1)])
        region = replace(unsafe.cases[0].region, open_above=frozenset({0}))
        unsafe = replace(unsafe, cases=(replace(unsafe.cases[0], region=region),))
        assert verify(SUM, unsafe, method).counterexample.input[0] < 1


@pytest.mark.parametrize("method", Method)
def test_a_finished_verification_is_freed_with_no_garbage_collection(method):
    network = random_network(np.random.default_rng(0), PAPER_ACTIVATIONS["relu"], [2, 4, 2])
    verification = Verification(network, unsafe_set(network, [constraint([1], -1000)]), method)
    held = [weakref.ref(each) for each in (verification.job, *verification.evidence.cases)]
    gc.disable()
    try:
        verification.run()
        del verification
        assert [each() for each in held] == [None, None]
    finally:
        gc.enable()


class Undecided:
    """Gives up one node in each slice, and finds `point` in the last."""

    def __init__(self, slices, point):
        self.slices, self.point = slices, point

    def roots(self):
        return [self.slices]

    def advance(self, nodes, budget):
        if nodes[0]:
            return Findings(stars=1, undecided=True), [nodes[0] - 1]
        return Findings(candidates=(self.point,)), []


@pytest.mark.parametrize(("slices", "is_found_by_it"), [(3, True), (1000, False)])
def test_a_search_goes_on_for_a_while_after_giving_up_a_node(edge, slices, is_found_by_it):
    query, point = read_query(edge / "pair.onnx", edge / "two_ors.vnnlib"), (-0.96875, 1.0)
    result = verify(
        query.network,
        query.property,
        Method.AUTO,
        dispatch=lambda problem, **_: Undecided(slices, np.array(point)),
    )
    assert result.verdict is Verdict.UNSAFE
    assert (result.counterexample.input == point) is is_found_by_it
    assert result.stars < 100

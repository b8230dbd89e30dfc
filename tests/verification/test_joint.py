import numpy as np
import pytest

from starverify.errors import InputError
from starverify.graph.operators.piecewise_linear import RELU
from starverify.options import DEFAULT_OPTIONS, Method
from starverify.parallel.scheduler import run_jobs
from starverify.verification.counterexample.replay import Replay
from starverify.verification.dispatch import reachable_sets
from starverify.verification.joint import JointVerification
from starverify.verification.result import Reason, Verdict
from starverify.verification.single import Verification
from tests.small_networks import constraint, random_network, unsafe_set


def finished(network, properties, timeout=None):
    sets = reachable_sets(network, Method.EXACT, DEFAULT_OPTIONS)
    joint = JointVerification(network, properties, Method.EXACT, sets, timeout=timeout)
    list(run_jobs([joint.job], 1))
    return joint


def jointly(network, properties, timeout=None):
    joint = finished(network, properties, timeout)
    return [joint.result(index) for index in range(len(properties))]


@pytest.mark.parametrize("seed", range(3))
def test_one_walk_gives_each_property_its_own_verdict(seed):
    rng = np.random.default_rng(seed)
    network = random_network(rng, RELU, [2, 8, 8, 2])
    least = network.evaluate(rng.uniform(-1, 1, (2000, 2))).min(axis=0)
    properties = [
        unsafe_set(network, [constraint(row, row @ least + gap)])
        for row in np.eye(2)
        for gap in (-1, -0.02, 0.01)
    ]
    alone = [Verification(network, unsafe, Method.EXACT).run() for unsafe in properties]
    together = jointly(network, properties)
    assert [each.verdict for each in together] == [each.verdict for each in alone]
    assert (together[0].verdict, together[0].stars) == (Verdict.SAFE, alone[0].stars)


def test_a_timeout_keeps_the_counterexamples_and_proves_nothing():
    network = random_network(np.random.default_rng(0), RELU, [8, 40, 40, 2])
    properties = [unsafe_set(network, [constraint([1], bound)]) for bound in (-1000, 1000)]
    unproved, violated = jointly(network, properties, timeout=0.3)
    assert (unproved.reason, violated.verdict) == (Reason.TIMEOUT, Verdict.UNSAFE)


def test_a_failed_replay_spoils_only_the_property_that_needed_it(monkeypatch):
    def confirm(*_):
        raise InputError("cannot be run")

    monkeypatch.setattr(Replay, "confirm", confirm)
    network = random_network(np.random.default_rng(0), RELU, [2, 4, 2])
    properties = [unsafe_set(network, [constraint([1], bound)]) for bound in (-1000, 1000)]
    joint = finished(network, properties)
    assert joint.result(0).verdict is Verdict.SAFE
    with pytest.raises(InputError, match="cannot be run"):
        joint.result(1)


def test_a_replay_that_runs_out_of_time_is_a_timeout(monkeypatch):
    monkeypatch.setattr("starverify.verification.counterexample.replay.monotonic", lambda: np.inf)
    network = random_network(np.random.default_rng(0), RELU, [2, 4, 2])
    [result] = jointly(network, [unsafe_set(network, [constraint([1], 1000)])], timeout=60)
    assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.TIMEOUT)

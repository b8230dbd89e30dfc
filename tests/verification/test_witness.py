from dataclasses import replace
from fractions import Fraction
from itertools import count

import numpy as np
import pytest

from starverify import verify_all
from starverify.errors import InputError
from starverify.graph.layers import Layer
from starverify.methods.problem import Problem
from starverify.options import Method
from starverify.verification.counterexample.replay import Replay
from starverify.verification.result import Counterexample, Reason, Verdict
from starverify.verification.single import Verification
from tests.small_networks import Float32Sum, constraint, from_layers, unsafe_set

SUM = from_layers(2, (Layer.exact({0: np.ones((1, 2))}, np.zeros(1)),))
AT_THE_CORNER = [constraint([-1], -2)]


def replay_of(*alternatives, offset=0.0, arithmetic="real", **region):
    network = replace(SUM, runtime=Float32Sum(offset))
    [case] = unsafe_set(network, *alternatives, **region).cases
    return Replay(network, case, Problem.from_case(network.graph, case), arithmetic)


def test_a_violation_with_no_margin_is_confirmed():
    found = replay_of(AT_THE_CORNER).confirm(np.array([1 - 3e-7, 1 + 1e-9])).counterexample
    assert (found.input, found.output) == ((1, 1), (2,))


def test_a_strict_comparison_needs_a_margin():
    assert replay_of([constraint([-1], -2, strict=True)], offset=1).confirm(np.ones(2)) is None


@pytest.mark.parametrize("point", [[0.5, 0.5], [np.nan, 1], [-np.inf, 1]])
def test_a_safe_point_is_rejected_without_fractions(monkeypatch, point):
    monkeypatch.delattr("starverify.verification.counterexample.candidates.Attempt.real")
    assert replay_of(AT_THE_CORNER, [constraint([1], -1)]).confirm(np.array(point)) is None


def test_a_point_that_is_safe_by_more_than_rounding_is_not_evaluated_exactly(monkeypatch):
    monkeypatch.delattr("starverify.verification.counterexample.real_outputs.in_fractions")
    assert replay_of(AT_THE_CORNER, offset=1e-3).confirm(np.array([1, 1 - 1e-4])) is None


def test_a_point_that_is_no_float_is_replayed_at_the_nearest_one():
    tenth = Fraction(1, 10)
    reached, missed = (
        replay_of([constraint([-1], -2 * tenth - gap)], lower=tenth, upper=tenth)
        for gap in (0, Fraction(1, 10**30))
    )
    assert reached.confirm(np.zeros(2)).counterexample == Counterexample(
        (0.1, 0.1), (2 * float(np.float32(0.1)),)
    )
    assert missed.confirm(np.zeros(2)) is None


@pytest.mark.parametrize("nudge", [Fraction(1, 10**30), Fraction(1, 10**12)])
def test_a_bound_just_short_of_a_float_keeps_it_out(nudge):
    replay = replay_of([], lower=-1 + nudge, upper=1 - nudge)
    inside = 1 - 2.0**-24
    assert replay.confirm(np.array([-1.0, 1.0])).counterexample.input == (-inside, inside)


@pytest.mark.parametrize("readings", range(3))
def test_each_stage_looks_at_the_clock(monkeypatch, readings):
    monkeypatch.setattr("starverify.verification.counterexample.replay.monotonic", count().__next__)
    with pytest.raises(TimeoutError):
        replay_of(AT_THE_CORNER).confirm(np.ones(2), deadline=readings - 0.5)


def test_a_replay_that_runs_out_of_time_is_a_timeout(monkeypatch):
    monkeypatch.setattr("starverify.verification.counterexample.replay.monotonic", lambda: np.inf)
    result = Verification(SUM, unsafe_set(SUM, AT_THE_CORNER), Method.EXACT, timeout=60).run()
    assert (result.verdict, result.reason) == (Verdict.UNKNOWN, Reason.TIMEOUT)


def test_a_file_that_cannot_be_replayed_spoils_only_its_own_row():
    class Broken(Float32Sum):
        def runs(self, point):
            raise InputError("cannot be run")

    unsafe = unsafe_set(SUM, AT_THE_CORNER)
    broken, sound = verify_all([(replace(SUM, runtime=Broken()), unsafe), (SUM, unsafe)], jobs=1)

    assert str(broken) == "cannot be run"
    assert sound.verdict is Verdict.UNSAFE

from dataclasses import dataclass, field, replace
from math import inf

import pytest
from hypothesis import given
from hypothesis import strategies as st

from starverify.analysis.robustness.radius_search import RadiusSearch
from starverify.errors import InternalError
from starverify.options import Method
from starverify.verification.result import Reason, Result, Seconds, Verdict

SAFE = Result(Method.EXACT, Verdict.SAFE, None, 0, 0, Seconds(0, 0), 1.0)
UNSAFE = replace(SAFE, verdict=Verdict.UNSAFE)


def unknown(reason):
    return replace(SAFE, verdict=Verdict.UNKNOWN, reason=reason)


@dataclass
class World:
    """Steps up to `edge` are safe, and each probe moves a clock of its own by its cost."""

    edge: int
    cost: object = lambda step: 0.001
    beyond: Result = UNSAFE
    now: float = 0.0
    probes: list = field(default_factory=list)

    def probe(self, step, seconds):
        self.probes.append(step)
        self.now += min(self.cost(step), seconds)
        if self.cost(step) > seconds:
            return unknown(Reason.TIMEOUT), step
        return SAFE if step <= self.edge else self.beyond, step

    def search(self, last=10_000, timeout=None):
        bracket = RadiusSearch(self.probe, last, timeout, lambda: self.now)
        list(bracket.narrow(is_complete=self.beyond is UNSAFE))
        return bracket


@given(st.integers(0, 9_999))
def test_an_incomplete_method_bisects(edge):
    world = World(edge, beyond=unknown(Reason.IMPRECISE))
    bracket = world.search()
    assert (bracket.safe, bracket.unsafe, bracket.reason) == (edge, None, Reason.IMPRECISE)
    assert len(world.probes) <= 2 * edge.bit_length() + 2


@given(st.integers(0, 9_999), st.floats(0.001, 1000))
def test_with_no_timeout_a_complete_method_closes_the_bracket(edge, worst):
    bracket = World(edge, lambda step: worst / (1 + abs(step - edge))).search()
    assert (bracket.safe, bracket.unsafe, bracket.reason) == (edge, edge + 1, None)


def test_the_search_ends_at_the_last_step():
    bracket = World(edge=500).search(last=37)
    assert (bracket.safe, bracket.unsafe, bracket.reason) == (37, None, None)


def test_probes_that_never_finish_leave_time_for_both_ends():
    world = World(150, lambda step: inf if 100 < step < 300 else 2.0)
    bracket = world.search(timeout=600)
    assert (bracket.safe, bracket.unsafe, bracket.reason) == (100, 300, Reason.TIMEOUT)
    assert world.now <= 600


@pytest.mark.parametrize("steps_to_double", [1, 5, 500])
def test_the_radius_comes_near_the_best_that_one_probe_could_prove(steps_to_double):
    def cost(step):
        return 2.0 ** min(step / steps_to_double - 30, 100)

    bracket = World(10**6, cost).search(last=10**6, timeout=600)
    assert cost(bracket.safe) >= 600 / 20


def test_the_last_open_step_gets_all_the_time():
    bracket = World(40, lambda step: 90 if step == 40 else 0.01).search(timeout=100)
    assert (bracket.safe, bracket.unsafe) == (40, 41)


@pytest.mark.parametrize("timeout", [30, 60, 100, 200, 600])
def test_a_hard_step_gets_most_of_the_time_in_one_piece(timeout):
    def cost(step):
        return 0.01 if step <= 100 or step > 200 else 0.55 * timeout if step == 101 else inf

    assert World(150, cost).search(timeout=timeout).safe == 101


def test_no_time_goes_to_hunts_that_are_shorter_than_any_probe():
    world = World(20, lambda step: 1.5)
    world.search(timeout=30)
    assert world.probes[:4] == [1, 1, 1, 3]


def test_a_step_in_numerical_doubt_ends_the_search():
    def probe(step, seconds):
        return unknown(Reason.NUMERICAL) if step == 8 else SAFE if step < 8 else UNSAFE, step

    bracket = RadiusSearch(probe, 100)
    list(bracket.narrow(is_complete=True))
    assert (bracket.safe, bracket.unsafe, bracket.reason) == (7, 9, Reason.NUMERICAL)


def test_a_counterexample_inside_a_proved_radius_is_a_failure():
    bracket = RadiusSearch(lambda step, seconds: (SAFE if step < 5 else UNSAFE, 2), 100)
    with pytest.raises(InternalError):
        list(bracket.narrow(is_complete=True))


def test_the_quick_attack_refutes_though_every_probe_is_too_slow():
    world = World(100, lambda step: inf)
    bracket = RadiusSearch(world.probe, 10_000, 2, lambda: world.now)
    attack = lambda step, seconds: (UNSAFE, step) if step >= 123 else None  # noqa: E731
    list(bracket.narrow(is_complete=True, attack=attack))
    assert (bracket.safe, bracket.unsafe) == (0, 123)


def test_the_last_round_does_not_take_all_the_time_before_any_hunt():
    world = World(100, lambda step: inf if 2 < step < 200 and step & (step - 1) else 0.1)
    assert world.search(timeout=3.9).unsafe


def test_a_miss_just_below_the_refuted_step_does_not_hide_a_hit_further_down():
    world = World(150, lambda step: 0.01 if step <= 100 or 230 < step < 250 or step >= 260 else inf)
    bracket = RadiusSearch(world.probe, 10_000, 3, lambda: world.now)
    attack = lambda step, seconds: (UNSAFE, step) if step >= 260 else None  # noqa: E731
    list(bracket.narrow(is_complete=True, attack=attack))
    assert bracket.unsafe == 231

import numpy as np

from starverify.verification.bab.clause_learning import Lessons, Step, Trail, is_empty

START = np.tile([-1.0, 1.0], 6).tobytes()


def below(neuron, reasons=None):
    return Step(2 * neuron + 1, 0.0, None if reasons is None else frozenset(reasons))


def above(neuron, reasons=None):
    return below(neuron, reasons)._replace(end=2 * neuron)


def trail(*steps, jumps=0):
    return Trail(START, 1.0, steps, jumps)


def test_only_the_steps_that_a_proof_needs_are_kept():
    def is_refuted(node):
        return not np.frombuffer(node)[[3, 7, 11]].any()

    assert trail(*map(below, range(6))).needed_steps(is_refuted) == {1, 3, 5}


def test_a_jump_passes_over_needless_choices_but_keeps_what_was_forced():
    steps = below(0), above(1, [0]), below(2), below(3)
    assert trail(*steps).jump_back({0, 3}).steps == (below(0), above(1, [0]), above(3, [0]))


def test_both_halves_refuted_refute_their_reasons():
    assert trail(below(0), below(1), above(2, [1])).jump_back({1, 2}).steps == (above(1, []),)
    assert trail(above(1, []), below(0)).jump_back({0}) is None


def test_lessons_force_steps_and_refute_without_an_lp():
    lessons = Lessons(START)
    lessons.learn([below(0), below(1)])
    assert lessons.apply(trail(below(0))) == (trail(below(0), above(1, [0])), None)
    lessons.learn([above(1), below(5)])
    assert lessons.apply(trail(below(5), below(0)))[1] == {0, 2}


def test_starting_over_keeps_only_what_no_choice_forced():
    steps = above(1, []), below(0), above(2, [1])
    assert trail(*steps, jumps=9).start_over_if_due().steps == steps[:1]
    assert trail(*steps, jumps=10).start_over_if_due().steps == steps


def test_steps_at_two_breakpoints_can_cross():
    assert is_empty(trail(below(0), Step(0, 0.5)).node())
    assert not is_empty(trail(below(0), Step(0, 0.0)).node())

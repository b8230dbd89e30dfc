import numpy as np

from starverify.verification.bab.clause_learning import DecisionPath, LearnedClauses, Step, is_empty

START = np.tile([-1.0, 1.0], 6).tobytes()


def below(neuron, reasons=None):
    return Step(2 * neuron + 1, 0.0, None if reasons is None else frozenset(reasons))


def above(neuron, reasons=None):
    return below(neuron, reasons)._replace(end=2 * neuron)


def path(*steps, jumps=0):
    return DecisionPath(START, 1.0, steps, jumps)


def test_only_the_steps_that_a_proof_needs_are_kept():
    def is_refuted(node):
        return not np.frombuffer(node)[[3, 7, 11]].any()

    assert path(*map(below, range(6))).needed_steps(is_refuted) == {1, 3, 5}


def test_a_jump_passes_over_needless_choices_but_keeps_what_was_forced():
    steps = below(0), above(1, [0]), below(2), below(3)
    assert path(*steps).jump_back({0, 3}).steps == (below(0), above(1, [0]), above(3, [0]))


def test_both_halves_refuted_refute_their_reasons():
    assert path(below(0), below(1), above(2, [1])).jump_back({1, 2}).steps == (above(1, []),)
    assert path(above(1, []), below(0)).jump_back({0}) is None


def test_lessons_force_steps_and_refute_without_an_lp():
    clauses = LearnedClauses(START)
    clauses.learn([below(0), below(1)])
    assert clauses.apply(path(below(0))) == (path(below(0), above(1, [0])), None)
    clauses.learn([above(1), below(5)])
    assert clauses.apply(path(below(5), below(0)))[1] == {0, 2}


def test_starting_over_keeps_only_what_no_choice_forced():
    steps = above(1, []), below(0), above(2, [1])
    assert path(*steps, jumps=9).restart_if_due().steps == steps[:1]
    assert path(*steps, jumps=10).restart_if_due().steps == steps


def test_steps_at_two_breakpoints_can_cross():
    assert is_empty(path(below(0), Step(0, 0.5)).node())
    assert not is_empty(path(below(0), Step(0, 0.0)).node())

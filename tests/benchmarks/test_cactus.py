import pytest

pytest.importorskip("matplotlib")

from benchmarks.attempts import Attempt
from benchmarks.cactus import draw
from benchmarks.instances import Answer, Outcome


def attempt(verifier, outcome, seconds):
    return Attempt(verifier, "demo", "n", "p", "sat", Answer.SAT, outcome, seconds)


def test_a_curve_has_only_the_solved_instances_fastest_first():
    attempts = [
        attempt("ours", Outcome.SOLVED, 2.0),
        attempt("ours", Outcome.UNSOLVED, 60.0),
        attempt("ours", Outcome.SOLVED, 0.5),
        attempt("peer", Outcome.WRONG, 0.1),
    ]
    (axes,) = draw(attempts, "demo").axes
    curves = {line.get_label(): line.get_xydata().tolist() for line in axes.lines}
    assert curves == {"ours (2 of 3)": [[1, 0.5], [2, 2.0]], "peer (0 of 1)": []}

"""L1 balls of more inputs than their faces can be written out for."""

from fractions import Fraction

import numpy as np
import pytest

from starverify import Network, verify
from starverify.errors import InputError
from starverify.formats.onnx.reader import read_onnx
from starverify.formats.vnnlib import read_vnnlib
from starverify.graph.building.builder import GraphBuilder
from starverify.graph.building.tensors import activated, row_sums
from starverify.graph.operators.piecewise_linear import RELU, leaky_relu
from starverify.graph.property import Case
from starverify.verification.counterexample.replay import Replay
from starverify.verification.presolved import presolve
from starverify.verification.result import Verdict

SIZE = 20
TOTAL = Network.from_arrays([np.ones((1, SIZE))], [[0]])
# Its weights are 2, its centres 0.1 and its radius 1, so the inputs add up to between 1.5 and 2.5.
DISTANCES = "(+ " + " ".join(f"(* 2 (abs (- X_{i} 0.1)))" for i in range(SIZE)) + ")"
BALL = f"(<= {DISTANCES} 1)"


@pytest.fixture
def written(tmp_path):
    def written(*assertions):
        names = [*(f"X_{i}" for i in range(SIZE)), "Y_0"]
        lines = [f"(declare-const {name} Real)" for name in names]
        path = tmp_path / "ball.vnnlib"
        path.write_text("\n".join(lines + [f"(assert {each})" for each in assertions]))
        return path

    return written


@pytest.mark.parametrize("ball", [BALL, f"(> 1 {DISTANCES})"])
@pytest.mark.parametrize(
    ("far", "near"), [("(>= Y_0 2.51)", "(>= Y_0 2.49)"), ("(<= Y_0 1.49)", "(<= Y_0 1.51)")]
)
def test_the_verdict_turns_at_the_surface_of_the_ball(written, ball, far, near):
    assert verify(TOTAL, written(ball, far), jobs=1).verdict is Verdict.SAFE
    found = verify(TOTAL, written(ball, near), jobs=1).counterexample
    assert sum(2 * abs(Fraction(str(x)) - Fraction(1, 10)) for x in found.input) <= 1


def test_a_point_of_the_box_outside_the_ball_is_no_counterexample(written):
    [case] = read_vnnlib(written(BALL, "(>= Y_0 1)"), keeps_balls=True).cases
    replay = Replay(TOTAL, case, presolve(TOTAL, case, "real").problem, "real")
    assert replay.confirm(np.full(SIZE, 0.12))
    assert not replay.confirm(np.full(SIZE, 0.13))


def test_the_ball_grows_by_the_rounding_of_the_inputs(shared_data, written):
    network = read_onnx(shared_data / "reported" / "l1_ball.onnx")
    [case] = read_vnnlib(written(BALL, "(>= Y_0 1)"), keeps_balls=True).cases
    [[limit]] = presolve(network, Case(case.region, ((),)), "float").case.alternatives
    assert 1 + 2.0**-24 * 5 < limit.bound < 1.0001


def test_a_ball_that_misses_the_box_is_refused(written):
    path = written(BALL, "(>= X_0 0.4)", "(>= X_1 0.4)", "(>= Y_0 1)")
    with pytest.raises(InputError, match="no input is both in this ball"):
        verify(TOTAL, path, jobs=1)


def is_proved(network, path):
    [case] = read_vnnlib(path, keeps_balls=True).cases
    return not presolve(network, case, "real").case.alternatives


def test_the_dual_norm_proves_what_the_box_cannot(written):
    random = np.random.default_rng(0)
    weights = [random.normal(size=(60, SIZE)), random.normal(size=(1, 60))]
    network = Network.from_arrays(weights, [random.normal(size=60), [0]])
    corners = 0.1 + 0.5 * np.vstack([np.eye(SIZE), -np.eye(SIZE)])
    reached = float(network.evaluate(corners).max())
    assert is_proved(network, written(BALL, f"(>= Y_0 {reached + 15})"))
    assert not is_proved(network, written(BALL, f"(>= Y_0 {reached - 1e-6})"))


@pytest.mark.parametrize("activation", [RELU, leaky_relu(0.2)])
def test_a_convex_layer_is_bounded_by_the_vertices_of_the_ball(written, activation):
    random = np.random.default_rng(0)
    weights = [random.normal(size=(60, SIZE)), random.random((1, 60))]
    network = Network.from_arrays(weights, [random.normal(size=60), [0]], activation)
    reached = float(network.evaluate(0.1 + 0.5 * np.vstack([np.eye(SIZE), -np.eye(SIZE)])).max())
    assert is_proved(network, written(BALL, f"(>= Y_0 {reached + 1e-8})"))
    assert not is_proved(network, written(BALL, f"(>= Y_0 {reached - 1e-12})"))


def test_a_layer_on_the_inputs_themselves_is_bounded_so_too(written):
    builder = GraphBuilder(SIZE)
    network = Network(builder.finish(row_sums(activated(builder.input, RELU))))
    assert is_proved(network, written(BALL, "(>= Y_0 2.5000001)"))
    assert not is_proved(network, written(BALL, "(>= Y_0 2.5)"))

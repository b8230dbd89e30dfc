"""SAFE covers every run of the file, and UNSAFE needs only one."""

from fractions import Fraction
from math import inf
from pathlib import Path

import numpy as np
import pytest

import starverify
from starverify import Method, Options
from starverify.graph.joining import side_by_side
from starverify.verification.cases import CaseProof
from starverify.verification.single import Verification
from tests.formats.onnx.graphs import Graph
from tests.small_networks import constraint, unsafe_set

ROUNDING = Path(__file__).parents[1] / "data" / "rounding"
CASES = sorted(path.stem for path in ROUNDING.glob("*.onnx"))
REAL = Options(arithmetic="real")


def files(name):
    return ROUNDING / f"{name}.onnx", ROUNDING / f"{name}.vnnlib"


def answer(network, *alternatives, method=Method.AUTO, options=Options(), **region):  # noqa: B008
    unsafe = unsafe_set(network, *alternatives, **region)
    return Verification(network, unsafe, method, options=options, timeout=60).run()


def chain(folder, *steps, size=1, dtype=np.float32):
    graph, tensor = Graph(folder, (1, size), dtype=dtype), "x"
    for operator, *constants in steps:
        tensor = graph.add(operator, tensor, *constants)
    return graph.read()


@pytest.mark.parametrize("name", CASES)
def test_what_fails_only_in_a_run_is_unsafe(name):
    result, real = starverify.verify(*files(name)), starverify.verify(*files(name), options=REAL)
    assert (result.verdict, result.only_in_run, result.arithmetic) == ("UNSAFE", True, "float")
    assert (real.verdict, real.arithmetic) == ("SAFE", "real")


@pytest.mark.parametrize("method", ["approx", "zonotope", "abstract-domain"])
@pytest.mark.parametrize("name", CASES)
def test_no_approximation_proves_it(name, method):
    assert starverify.verify(*files(name), method=method).verdict == "UNKNOWN"


@pytest.mark.parametrize("name", ["absorbed", "order_of_a_sum", "underflow", "product_rounds_up"])
def test_the_exact_method_finds_it_and_the_ranges_hold_it(name):
    [output] = starverify.verify(*files(name), method="exact").counterexample.output
    ranges, real = (starverify.reach(*files(name), options=each) for each in (Options(), REAL))
    assert ranges.ranges.lower <= output <= ranges.ranges.upper
    assert not real.ranges.lower <= output <= real.ranges.upper
    assert starverify.counterset(*files(name)).polytopes


def test_a_real_counterexample_is_not_said_to_be_only_the_runs(tmp_path):
    result = answer(chain(tmp_path, ("Mul", 0.7)), [constraint([1], 0.5)])
    assert (result.verdict, result.only_in_run) == ("UNSAFE", False)


@pytest.mark.parametrize("method", [Method.AUTO, Method.EXACT])
def test_a_margin_within_rounding_gives_the_two_sizes(tmp_path, method):
    network = chain(tmp_path, ("Mul", 3.0))
    result = answer(network, [constraint([-1], Fraction("-3.00000001"))], method=method)
    assert (result.verdict, result.reason) == ("UNKNOWN", "rounding")
    assert result.rounding.margin == pytest.approx(1e-8)
    assert 3 * 2.0**-24 <= result.rounding.error < 1e-6
    assert answer(network, [constraint([-1], -3.000001)], method=method).verdict == "SAFE"


@pytest.mark.parametrize("method", list(Method))
def test_nothing_is_safe_where_a_run_may_overflow(tmp_path, method):
    network = chain(tmp_path, ("Mul", 1e30), ("Relu",), ("Mul", 1e30), ("Relu",))
    negative = [constraint([1], -1)]
    result = answer(network, negative, method=method)
    assert (result.verdict, result.reason, result.rounding.error) == ("UNKNOWN", "rounding", inf)
    assert answer(network, negative, method=method, options=REAL).verdict == "SAFE"
    assert answer(network, negative, method=method, lower=0, upper=1e-25).verdict == "SAFE"


def test_a_deep_network_is_not_taken_to_overflow(tmp_path):
    """Its intervals grow at each layer, and its values stay as they are."""
    turn = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]]) / 2
    layer = ("MatMul", turn), ("Add", 1e31), ("Relu",), ("Sub", 1e31)
    network = chain(tmp_path, *layer * 60, size=4)
    assert answer(network, [constraint([1], -1e31)], lower=-1e30, upper=1e30).verdict == "SAFE"


@pytest.mark.parametrize("method", list(Method))
@pytest.mark.parametrize(
    ("steps", "factor", "bound"),
    [
        ([("Relu",)], 1, 0),
        ([("Clip", -0.3, 0.5)], -1, -0.5),
        ([("Clip", -1.0, 1.0), ("Mul", 2.0), ("Add", 1.0)], -1, -3),
        ([("Relu",), *[("Neg",)] * 1500], 1, 0),
    ],
)
def test_what_is_exact_in_floats_stays_safe(tmp_path, steps, factor, bound, method):
    network = chain(tmp_path, ("Mul", 1.7), *steps)
    beyond = constraint([factor], bound, strict=True)
    assert answer(network, [beyond], method=method).verdict == "SAFE"


def test_a_limit_that_is_scaled_with_rounding_is_not_kept(tmp_path):
    network = chain(tmp_path, ("Clip", 0.0, 10.0), ("Mul", 0.7))
    result = answer(network, [constraint([-1], -7)], lower=0, upper=20)
    assert (result.verdict, result.only_in_run) == ("UNSAFE", True)


def test_the_range_of_a_relu_is_never_negative(tmp_path):
    network = chain(tmp_path, ("Mul", 1.7), ("Relu",))
    assert starverify.reach(network, starverify.Box([-1], [1])).ranges.lower == 0


def test_a_bound_counts_as_it_rounds(tmp_path):
    network, tenth = chain(tmp_path, ("Relu",)), Fraction(1, 10)
    result = answer(network, [constraint([-1], -tenth, strict=True)], upper=tenth)
    assert result.counterexample == starverify.Counterexample((0.1,), (float(np.float32(0.1)),))
    assert answer(network, [constraint([-1], -1, strict=True)], upper=1).verdict == "SAFE"


def test_a_network_equals_its_copy_but_not_the_same_function_in_other_steps(tmp_path):
    steps = ("Mul", 0.7), ("Mul", 3.0)
    first, copy, other = (chain(tmp_path, *each) for each in (steps, steps, steps[::-1]))
    same_input = [constraint(inputs=[sign, -sign]) for sign in (1, -1)]
    differ = [constraint([1, -1], strict=True)]
    verdicts = [
        answer(side_by_side([first, second]), differ, cuts=same_input, options=options).verdict
        for second, options in ((copy, Options()), (other, Options()), (other, REAL))
    ]
    assert verdicts == ["SAFE", "UNSAFE", "SAFE"]


@pytest.mark.parametrize("method", list(Method))
@pytest.mark.parametrize("operator", ["Sigmoid", "Tanh", "Softmax", "LogSoftmax"])
def test_a_clear_lead_passes_through_a_final_function(tmp_path, operator, method):
    network = chain(tmp_path, ("Add", [0.01, 0.0, -90.0]), (operator,), size=3)
    ties = [[constraint(np.eye(3)[0] - np.eye(3)[other])] for other in (1, 2)]
    assert answer(network, *ties, method=method, lower=0, upper=0.009).verdict == "SAFE"


@pytest.mark.parametrize(("operator", "far"), [("Softmax", 200), ("LogSoftmax", 1e9)])
def test_two_scores_that_are_far_behind_a_third_may_tie(tmp_path, operator, far):
    network = chain(tmp_path, ("Add", [2.0, 0.0, far]), (operator,), size=3)
    result = answer(network, [constraint([1, -1])], lower=0, upper=1)
    assert (result.verdict, result.only_in_run) == ("UNSAFE", True)


def test_float16_gets_its_own_rounding(tmp_path):
    steps = ("Add", 2048.0), ("Sub", 2048.0)
    verdicts = [
        answer(chain(tmp_path, *steps, dtype=kind), [constraint([1], 0.25)], lower=0.5).verdict
        for kind in (np.float16, np.float32)
    ]
    assert verdicts[0] != "SAFE" == verdicts[1]


def test_a_network_with_no_float_type_is_about_the_real_numbers():
    network = starverify.Network.from_arrays([[[0.7]]], [[0]])
    assert answer(network, [constraint([1], -1)]).arithmetic == "real"


def test_a_counterexample_on_the_threshold_is_not_said_to_be_only_the_runs(tmp_path):
    """A third is rounded when it is folded, so no enclosure shows that 3 / 3 reaches 1."""
    result = answer(chain(tmp_path, ("Div", 3.0)), [constraint([-1], -1)], upper=3)
    assert (result.verdict, result.only_in_run) == ("UNSAFE", False)


def test_each_input_is_rounded_to_its_own_type(tmp_path):
    """As a float16, 0.3 would pass the threshold. But the first network takes a float32."""
    both = side_by_side([chain(tmp_path, ("Mul", 2.0), dtype=k) for k in (np.float32, np.float16)])
    above = [constraint([-1, 0], Fraction("-0.60005"))]
    assert answer(both, above, upper=Fraction("0.3")).verdict != "UNSAFE"


def test_a_run_is_compared_with_the_input_that_it_was_given(tmp_path):
    """The float32 nearest to 0.1 is above it, but a ReLU never passes its own input."""
    network, tenth = chain(tmp_path, ("Relu",)), Fraction(1, 10)
    gains = [constraint([-1], -1e-9, inputs=[1])]
    assert answer(network, gains, lower=0, upper=tenth).verdict == "SAFE"
    [case] = unsafe_set(network, gains, lower=0, upper=tenth).cases
    replay = CaseProof(network, case, Method.AUTO, Options()).replay
    assert not replay.confirm(np.array([0.1]))

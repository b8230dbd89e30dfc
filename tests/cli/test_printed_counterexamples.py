"""A counterexample lies in the region exactly as it is printed, wherever it is printed."""

import json
import pickle
import re
from fractions import Fraction

import numpy as np
import pytest

from starverify import Network, make_property, read_network, verify

LONG = "0.12345678901234567890123"
# On `pair.onnx`, whose first output is |X_0|. Each has a test of the printed X_0 and X_1.
REGIONS = {
    "point": ("(== X_0 60760.3)", lambda a, b: a == Fraction("60760.3")),
    "long point": (f"(== X_0 {LONG})", lambda a, b: a == Fraction(LONG)),
    "between floats": (
        "(< 0.1 X_0 0.1000000001)",
        lambda a, b: Fraction("0.1") < a < Fraction("0.1000000001"),
    ),
    "between doubles": (
        f"(< {LONG} X_0 {LONG}1)",
        lambda a, b: Fraction(LONG) < a < Fraction(f"{LONG}1"),
    ),
    "float written out": (
        "(== X_0 0.100000001490116119384765625)",
        lambda a, b: a == Fraction(float(np.float32(0.1))),
    ),
    "strict at a float": (
        "(< 0.30000001192092896 X_0 0.31)",
        lambda a, b: Fraction("0.30000001192092896") < a,
    ),
    "equality": (
        "(and (<= 0.3 X_0 0.31) (== (+ X_0 X_1) 0.9))",
        lambda a, b: a + b == Fraction("0.9"),
    ),
    "inequality": (
        "(and (<= 0.3 X_0 0.31) (<= 1 (+ X_0 X_1) 1.00000000000000000001))",
        lambda a, b: 0 <= a + b - 1 <= Fraction(1, 10**20),
    ),
}


@pytest.fixture(params=REGIONS.values(), ids=REGIONS)
def query(request, tmp_path):
    region, is_inside = request.param
    names = "X_0", "X_1", "Y_0", "Y_1", "Y_2"
    assertions = region, "(<= 0 X_1 1)", "(<= 0.05 Y_0)"
    path = tmp_path / "query.vnnlib"
    path.write_text(
        "".join(f"(declare-const {name} Real)" for name in names)
        + "".join(f"(assert {each})" for each in assertions)
    )
    return path, is_inside


def test_every_command_prints_an_input_of_the_region(cli, query, tmp_path):
    path, is_inside = query
    result_file = tmp_path / "result.txt"
    text = cli("run pair.onnx", path, "--result-file", result_file).stdout
    line = json.loads(cli("run --json pair.onnx", path).stdout, parse_float=Fraction)
    answer = cli("verify --network f=pair.onnx", path).stdout.splitlines()
    printed = [
        re.findall(r"X_\d = (\S+)", text),
        re.findall(r"X_\d (\S+)\)", result_file.read_text()),
        line["counterexample"]["input"],
        [answer[2], answer[4]],
    ]
    assert [is_inside(*map(Fraction, point)) for point in printed] == [True] * 4


# Random points miss the thin slab of the last region.
@pytest.mark.parametrize(
    "query", list(REGIONS.values())[:-1], ids=list(REGIONS)[:-1], indirect=True
)
def test_samples_lie_in_the_region(cli, query):
    path, is_inside = query
    found = json.loads(
        cli("counterset --sample 3 --json pair.onnx", path).stdout, parse_float=Fraction
    )
    assert {is_inside(*sample["input"]) for sample in found["samples"]} == {True}


def test_stored_results_keep_every_digit(cli, edge, query, tmp_path):
    path, is_inside = query
    (tmp_path / "list.csv").write_text(f"{edge / 'pair.onnx'},{path}\n")
    batch = tmp_path / "list.csv", "--output", tmp_path / "results.csv"
    cli("batch", *batch)
    line = json.loads(cli("batch --json --resume", *batch).stdout, parse_float=Fraction)
    assert is_inside(*line["counterexample"]["input"])


def test_the_api_gives_an_input_that_rounds_to_the_one_replayed(edge, query):
    path, is_inside = query
    found = pickle.loads(pickle.dumps(verify(edge / "pair.onnx", path).counterexample))
    assert is_inside(*(Fraction(str(value)) for value in found.input))
    replayed = read_network(edge / "pair.onnx").runtime.runs(np.float32(found.input))[-1]
    assert found.output == tuple(replayed)


def test_a_strict_bound_is_not_printed_for_a_float64_network():
    network = Network.from_arrays([[[1.0]]], [[0.0]])
    unsafe = make_property([0], [1], assume="X_0 > 0.1", unsafe="Y_0 <= 0.2", outputs=1)
    (value,) = verify(network, unsafe, method="exact").counterexample.input
    assert value > 0.1


@pytest.mark.parametrize(
    ("network", "name", "lower", "upper"),
    [
        ("faults/relu.onnx", "faults/point.vnnlib", "60760.3", "60760.3"),
        (
            "reported/witness_outside.onnx",
            "reported/witness_outside.unsafe.vnnlib",
            "0.1",
            "0.1000000001",
        ),
    ],
)
def test_the_reported_cases(shared_data, network, name, lower, upper):
    value = verify(shared_data / network, shared_data / name).counterexample.input[0]
    assert Fraction(lower) <= Fraction(str(value)) <= Fraction(upper)

import onnx
import pytest
from onnx import numpy_helper

from starverify.verification.single import Verification
from tests.queries import (
    EQUAL,
    HIDDEN,
    ISOMORPHIC,
    ONE,
    SAME_INPUT,
    declaration,
    write_doubled,
    write_query,
)
from tests.report.rows import TIMED_OUT

POINT = "(and (== X[0,0] 0.5) (== X[0,1] 0.25))"


@pytest.fixture
def verify(cli, tmp_path):
    def verify(declarations, *assertions, options=("--network", "f=pair.onnx")):
        return cli("verify", write_query(tmp_path, declarations, *assertions), *options)

    return verify


@pytest.fixture
def both(edge, tmp_path):
    return "--network", f"g={write_doubled(edge, tmp_path)}", "--network", "f=pair.onnx"


def test_each_variable_is_printed_in_the_order_of_declaration(verify, both):
    declarations = declaration(more=HIDDEN) + declaration("g", "U", "V", kind="Real")
    run = verify(declarations, POINT, SAME_INPUT, "(> V[0,0] H[0,0])", options=both)
    assert (run.exit_code, run.stderr) == (0, "")
    assert run.stdout.splitlines() == [
        "sat",
        *("X float32 [1,2]", "0.5", "0.25"),
        *("H float32 [1,4]", "0.5", "0.0", "0.25", "0.25"),
        *("Y float32 [1,3]", "0.5", "0.25", "-0.25"),
        *("U Real [1,2]", "0.5", "0.25"),
        *("V Real [1,3]", "1.0", "0.5", "-0.5"),
    ]


@pytest.mark.parametrize(("gap", "answer"), [(1.01, "unsat"), (0.99, "sat")])
def test_equivalence(verify, both, gap, answer):
    run = verify(ISOMORPHIC, SAME_INPUT, f"(> (abs (- Y[0,0] V[0,0])) {gap})", options=both)
    assert (run.stdout.split()[0], run.exit_code) == (answer, 0)


@pytest.mark.parametrize(("output", "answer"), [(1, "unsat"), (0, "sat")])
def test_monotonicity(verify, output, answer):
    order = "(and (< X[0,0] U[0,0] 1) (== X[0,1] U[0,1]))"
    run = verify(EQUAL, order, f"(> Y[0,{output}] (+ V[0,{output}] 1e-6))")
    assert run.stdout.split()[0] == answer


def test_a_query_in_version_1_has_scalar_variables(cli):
    lines = cli("verify two_ors.vnnlib --network any=pair.onnx").stdout.splitlines()
    assert lines[1::2] == [f"{name} Real []" for name in ("X_0", "X_1", "Y_0", "Y_1", "Y_2")]


def test_an_unknown_answer_has_its_reason_on_standard_error(cli):
    run = cli("verify version_2.vnnlib --network N=pair.onnx -m zonotope")
    assert (run.stdout, run.stderr, run.exit_code) == ("unknown\n", "Reason: imprecise\n", 0)


@pytest.mark.parametrize(("least", "answer"), [(500, "sat"), (1e9, "unknown")])
def test_an_unbounded_region_is_never_called_safe(verify, least, answer):
    run = verify(EQUAL, "(>= U[0,0] 0)", f"(>= V[0,0] {least})")
    assert (run.stdout.split()[0], run.exit_code) == (answer, 0)
    assert ("unbounded" in run.stderr) == (answer == "unknown")


def test_reading_counts_against_the_timeout(cli, monkeypatch):
    def run(verification, workers):
        assert 0 <= verification.job.seconds_left < 5
        return TIMED_OUT

    monkeypatch.setattr(Verification, "run", run)
    result = cli("verify version_2.vnnlib --network N=pair.onnx --timeout 5.0")
    assert (result.stdout, result.exit_code) == ("timed-out\n", 0)


def test_serialised_assignments(verify, tmp_path):
    folder = tmp_path / "new" / "found"
    options = "--network", "f=pair.onnx", "--serialise-assignments", folder
    run = verify(ONE.replace("Y float32", "Y real"), POINT, options=options)
    assert run.stdout == "sat\n"
    arrays = {path.name: numpy_helper.to_array(onnx.load_tensor(path)) for path in folder.iterdir()}
    assert {name: (array.dtype.name, array.tolist()) for name, array in arrays.items()} == {
        "X.pb": ("float32", [[0.5, 0.25]]),
        "Y.pb": ("float64", [[0.5, 0.25, -0.25]]),
    }


def test_serialising_overwrites_no_input(verify, edge, tmp_path):
    network = write_doubled(edge, tmp_path).rename(tmp_path / "Y.pb")
    options = "--network", f"f={network}", "--serialise-assignments"
    assert "would overwrite the input" in verify(ONE, options=(*options, tmp_path)).stderr
    assert "cannot be made a folder" in verify(ONE, options=(*options, network)).stderr


@pytest.mark.parametrize(
    ("declarations", "networks", "message"),
    [
        (ONE, "", "no file is given for the network 'f'"),
        (ISOMORPHIC, "f=pair.onnx", "no file is given for the network 'g'"),
        (ONE, "f=pair.onnx g=pair.onnx", "declares no network 'g'"),
        (EQUAL, "f=pair.onnx g=pair.onnx", "takes no file"),
        (ONE, "f=pair.onnx f=pair.onnx", "given twice"),
        (ONE, "pair.onnx", "expected NAME=PATH"),
        (declaration(kind="float64"), "f=pair.onnx", "line 2: X has the type float64, but float32"),
        (ONE.replace("Y float32", "Y float16"), "f=pair.onnx", "Y has the type float16"),
    ],
    ids=lambda value: value[:30],
)
def test_the_errors_that_the_standard_demands(verify, declarations, networks, message):
    options = [f"--network={pair}" for pair in networks.split()]
    run = verify(declarations, SAME_INPUT if " U " in declarations else "true", options=options)
    assert (run.stdout, run.exit_code) == ("", 2)
    assert message in run.stderr


def test_an_isomorphic_network_may_have_another_type_only_in_its_original_file(verify, both):
    declarations = ONE + declaration("g (isomorphic-to f)", "U", "V", kind="float16")
    shared = verify(declarations, SAME_INPUT, options=("--network=g=pair.onnx", *both[2:]))
    assert (shared.exit_code, shared.stderr.split()[0]) == (0, "Warning:")
    assert verify(declarations, SAME_INPUT, options=both).exit_code == 2


def test_the_name(cli):
    assert cli("--name").stdout == "starverify\n"


def test_supports_answers_one_question(cli):
    assert cli("supports --multiple-node-comparison-theories").stdout == "SNC\nMNC\n"
    assert cli("supports").exit_code == 2
    assert cli("supports --vnnlib-versions --onnx-operators").exit_code == 2

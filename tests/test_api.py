import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import starverify
from starverify import (
    Box,
    InputError,
    Network,
    Options,
    ShapeError,
    UnfinishedError,
    Zonotope,
    counterset,
    make_property,
    radius,
    reach,
    read_network,
    verify,
    verify_all,
)
from starverify.analysis.batch import tasks as batch
from starverify.analysis.batch.tasks import Task

DISTANCE = Network.from_arrays([[[1, -1], [-1, 1]], [[1, 1]]], [[0, 0], [0]])
SMALL = make_property([0, 0], [1, 1], must_hold="Y_0 <= 0.5", outputs=1)


def test_the_import_is_lazy_and_no_module_hides_a_name():
    script = "import sys, starverify; starverify.__version__; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], check=True)
    for name in starverify.__all__:
        assert name in dir(starverify)
        assert getattr(starverify, name) is getattr(starverify.api, name)
    assert not hasattr(starverify, "ReachSettings")


@pytest.mark.parametrize("form", [str, onnx.load, read_network, lambda path: {"any": path}])
def test_each_form_of_network_gives_the_same_answer_in_silence(edge, form, capfd):
    network = form(edge / "pair.onnx")
    result = verify(network, edge / "two_ors.vnnlib", jobs=1)
    point, output = result.counterexample.input, result.counterexample.output
    assert read_network(edge / "pair.onnx").evaluate(point) == pytest.approx(output)
    assert verify(network, str(edge / "nested_or.vnnlib"), method="exact").verdict == "SAFE"
    assert capfd.readouterr() == ("", "")


def test_a_bad_pair_spoils_only_its_own_result():
    first, second = verify_all([("missing.onnx", SMALL), (DISTANCE, SMALL)])
    assert (type(first), second.verdict) == (InputError, "UNSAFE")


def test_a_thread_can_verify_and_hear_of_progress():
    reports = []
    with ThreadPoolExecutor() as threads:
        result = threads.submit(verify, DISTANCE, SMALL, on_progress=reports.append).result()
    assert (result.verdict, reports[-1].stars) == ("UNSAFE", result.stars)


def test_a_limit_is_unknown_for_a_verdict_and_an_error_for_a_set():
    rng = np.random.default_rng(0)
    weights = [rng.normal(size=shape) for shape in ((60, 8), (60, 60), (1, 60))]
    hard = Network.from_arrays(weights, [np.zeros(len(matrix)) for matrix in weights])
    unsafe = make_property(-np.ones(8), np.ones(8), must_hold="Y_0 < 1e9", outputs=1)
    assert verify(hard, unsafe, method="exact", timeout=1e-6).reason == "timeout"
    with pytest.raises(UnfinishedError, match="timeout"):
        reach(hard, unsafe, timeout=0.02, jobs=1)


def test_a_saved_set_answers_a_property_and_overwrites_no_input(edge, tmp_path):
    network, unsafe = edge / "pair.onnx", tmp_path / "p.vnnlib"
    unsafe.write_bytes((edge / "two_ors.vnnlib").read_bytes())
    reach(network, unsafe, save=tmp_path / "set.zip")
    task = Task(str(network), str(unsafe), starverify.Method.EXACT)
    (row,) = batch.verify_all([task], reachable_set=tmp_path / "set.zip")
    assert row.outcome.verdict == "UNSAFE"
    with pytest.raises(InputError, match="would overwrite"):
        counterset(network, unsafe, save=unsafe)


def test_a_radius_from_a_model_in_memory_is_that_from_its_file(edge):
    path = edge / "pair.onnx"
    found = [radius(each, [1.0, 0.25], tolerance=0.1) for each in (path, onnx.load(path))]
    assert 0 < found[0].certified == found[1].certified


def test_sets_compute_in_float64():
    third = np.float32([1 / 3])
    image = Box(third, third).affine_map([third], np.float32([0]))
    assert image.contains([float(third[0]) ** 2])
    assert image.radius < 1e-15


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: verify(DISTANCE, SMALL, method="best"), InputError, "one of auto, exact"),
        (lambda: verify(DISTANCE, SMALL, timeout=float("nan")), InputError, "timeout must"),
        (lambda: verify(DISTANCE, SMALL, jobs=0), InputError, "jobs must"),
        (lambda: verify(DISTANCE, SMALL, client="host:8786"), InputError, "distributed.Client"),
        (lambda: verify(SMALL, DISTANCE), InputError, "a property must be"),
        (lambda: verify([1], SMALL), InputError, "a network must be"),
        (lambda: verify(DISTANCE, make_property([0], [1], outputs=1)), InputError, "network has 2"),
        (lambda: verify("model.pt", SMALL), InputError, "export the model to ONNX"),
        (lambda: verify("p.vnnlib", "net.onnx"), InputError, "give one network, and then"),
        (lambda: reach(DISTANCE), InputError, "a network and a property"),
        (lambda: reach(DISTANCE, SMALL, save="set.zip"), InputError, "by its path"),
        (lambda: counterset(DISTANCE, Box([0, 0], [1, 1])), InputError, "says nothing"),
        (lambda: counterset(DISTANCE, SMALL, samples=-1), InputError, "samples must"),
        (lambda: radius(DISTANCE, [0, 0], label=0, output_range=(0, 1)), InputError, "not both"),
        (lambda: DISTANCE.evaluate([1]), ShapeError, "2 inputs"),
        (lambda: Box([0], [1, 1]), ShapeError, "one size"),
        (lambda: Box([0, 0], [1, 1]).contains([0]), ShapeError, "2 coordinates"),
        (lambda: Zonotope([0], [[1]]).affine_map([[1]], [0, 0]), ShapeError, "each offset"),
    ],
)
def test_mistakes_raise_our_own_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_every_function_reads_an_nnet_file_in_the_given_units(tmp_path):
    # In raw units it clips to [10, 20] and gives (x - 15) / 10. Normalised, it is the identity.
    network = tmp_path / "net.nnet"
    network.write_text("1,1,1,1\n1,1\n0\n10\n20\n15,0\n10,1\n1\n0\n")
    unsafe = make_property([0], [0.4], unsafe="Y_0 >= 0.3", outputs=1)
    for units, verdict, highest, share in (
        ("raw", "SAFE", -0.5, 0),
        ("normalised", "UNSAFE", 0.4, 0.25),
    ):
        given = {"options": Options(units=units)}
        assert verify(network, unsafe, **given).verdict == verdict
        assert next(verify_all([(network, unsafe)], **given)).verdict == verdict
        assert reach(network, unsafe, **given).ranges.upper == pytest.approx(highest)
        assert counterset(network, unsafe, **given).share.fraction == pytest.approx(share)


@pytest.mark.parametrize("function", [verify, reach, counterset])
def test_a_vacuous_property_is_refused_unless_it_is_allowed(edge, function):
    files = edge / "pair.onnx", edge / "empty_input.vnnlib"
    with pytest.raises(InputError, match="vacuous"):
        function(*files)
    (warning,) = function(*files, options=Options(allow_vacuous=True)).warnings
    assert "the input region is empty" in warning

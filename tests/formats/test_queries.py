import csv
import gzip

import numpy as np
import onnx
import pytest

from starverify.analysis.batch.tasks import Task, verify_all
from starverify.errors import InputError
from starverify.formats.queries import QueryReader
from starverify.options import DEFAULT_METHOD
from starverify.parallel.resources import Resources
from starverify.verification.result import Verdict
from tests.queries import EQUAL, HIDDEN, ISOMORPHIC, ONE, SAME_INPUT, declaration, write_query


@pytest.fixture
def read(edge, tmp_path):
    def read(declarations, *assertions, files=edge / "pair.onnx"):
        return QueryReader().read(files, write_query(tmp_path, declarations, *assertions))

    return read


def test_equal_networks_come_from_one_file_and_each_has_its_hidden_tensors(read):
    network, _ = read(ONE + declaration("g (equal-to f)", "U", "V", more=HIDDEN), SAME_INPUT)
    point = np.array([-1.0, 0.5, 0.75, 0.25])
    expected = [1, 0, -0.5, 0.75, 0, 0.5, 0.25, 0.75, 0.5, -0.25]
    assert network.evaluate(point).tolist() == network.runtime.runs(point)[-1].tolist() == expected


def test_one_file_does_not_stand_for_different_networks(read):
    with pytest.raises(InputError, match=r"verify .* --network f=FILE --network g=FILE"):
        read(ISOMORPHIC, SAME_INPUT)


def test_an_equal_network_may_repeat_its_file_but_name_no_other(read, edge):
    files = {"f": edge / "pair.onnx", "g": edge / "pair.onnx"}
    assert read(EQUAL, SAME_INPUT, files=files)[0].input_size == 4
    with pytest.raises(InputError, match="has another file"):
        read(EQUAL, SAME_INPUT, files=files | {"g": edge / "twins.onnx"})


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('(declare-hidden H Real [3] "a0")', r"line 2: H has the shape \[3\], but 'a0' in"),
        ('(declare-hidden H Real [2,4] "w0")', r"H has the shape \[2, 4\], but .* \[4, 2\]"),
        ('(declare-hidden H Real [4] "relu")', "nothing defines the tensor 'relu'"),
        ("(declare-output Z Real [1])", "declares 2 output tensors, but .* has 1"),
    ],
)
def test_declarations_must_fit_the_file(read, more, message):
    with pytest.raises(InputError, match=message):
        read(declaration(more=more))


@pytest.mark.parametrize("shape", ["[4]", "[1,1,4]", "[2,2]"])
def test_a_flat_tensor_fits_any_shape_of_its_size(read, shape):
    assert read(declaration(more=HIDDEN.replace("[1,4]", shape)))[0].output_size == 7


def model(signature, body):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> g {signature} {body}')


def read_with(tmp_path, network, *shapes):
    """The shapes are of the declared inputs, each in [0, 1], and then of the output."""
    *inputs, output = shapes
    tensors = "".join(f"(declare-input X{n} real {shape})" for n, shape in enumerate(inputs))
    box = "".join(
        f"(assert (<= 0 X{n}{list(index)} 1))"
        for n, shape in enumerate(inputs)
        for index in np.ndindex(*shape)
    )
    path = tmp_path / "query.vnnlib"
    path.write_text(f"(declare-network f {tensors} (declare-output Y real {output})) {box}")
    return QueryReader().read(network, path)[0]


def test_an_input_with_a_default_varies_if_the_query_declares_it(tmp_path):
    adder = model("(float[1] x, float[1] b) => (float[1] y) <float[1] b = {4}>", "{y = Add(x, b)}")
    varying, point = read_with(tmp_path, adder, [1], [1], [1]), np.array([1, 0.5])
    assert varying.evaluate(point) == varying.runtime.runs(point)[-1] == 1.5
    assert read_with(tmp_path, adder, [1], [1]).evaluate([1]) == 5


@pytest.mark.parametrize(
    ("axes", "declared", "actual"),
    [
        ("n,c", [1, 1], (1, 1)),
        ("n,c", [2, 3], (2, 3)),
        ("n,c", [3], (1, 3)),
        ("n,3", [3, 1], (1, 3)),
    ],
)
def test_a_query_fixes_dynamic_axes(tmp_path, axes, declared, actual):
    relu = model(f"(float[{axes}] x) => (float[{axes}] y)", "{y = Relu(x)}")
    network = read_with(tmp_path, relu, declared, declared)
    point = np.arange(network.input_size) - 1.0
    assert network.inputs[0].shape == actual
    assert network.runtime.runs(point)[-1].tolist() == np.maximum(point, 0).tolist()


def test_a_missing_file_is_looked_for_in_packed_form(edge, tmp_path):
    for name in ("pair.onnx", "version_2.vnnlib"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((edge / name).read_bytes()))
    network, unsafe = QueryReader().read(tmp_path / "pair.onnx", tmp_path / "version_2.vnnlib")
    assert network.output_size == unsafe.output_size == 3


def test_acas_xu_in_version_2_has_the_known_verdicts(shared_data):
    folder = shared_data / "acasxu"
    with (folder / "expected.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if "prop_4" in row["vnnlib"]][5:11]
    tasks = [Task(row["onnx"], "vnnlib2/prop_4.vnnlib", DEFAULT_METHOD, 60, folder) for row in rows]
    verdicts = [row.outcome.verdict for row in verify_all(tasks, resources=Resources(1))]
    assert verdicts == [Verdict.SAFE if row["verdict"] == "unsat" else "UNSAFE" for row in rows]
    assert len(set(verdicts)) == 2

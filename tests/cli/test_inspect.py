import re
from textwrap import dedent

import onnx
import pytest

from tests.formats.onnx.graphs import Graph
from tests.formats.onnx.test_quantised_kernels import CHANGED
from tests.queries import ISOMORPHIC, SAME_INPUT, write_query


def test_a_network_and_a_property(cli):
    result = cli("inspect pair.onnx two_ors.vnnlib")
    assert result.exit_code == 0
    assert re.sub(r"(?<=outputs was )(0|[\d.]+e-\d+)", "GAP", result.stdout) == dedent("""\
        Network pair.onnx
        input  'input': float32 [1, 2], as X_0 to X_1
        output 'output': float32 [1, 3], as Y_0 to Y_2

        node  reads  shape   operator  weights
        1     input  [1, 4]  dense     8
        2     1      [1, 4]  ReLU
        3     2      [1, 3]  dense     12

        neurons: 4 ReLU
        The graph agrees with onnxruntime.
        The largest gap between their outputs was GAP.

        Property two_ors.vnnlib
        It is UNSAFE if an input with
          -1 <= X_0 <= 1
          -1 <= X_1 <= 1
        gives any one of
          Y_0 >= 0.9 and Y_2 <= -0.9
          Y_0 >= 0.9 and Y_0 <= -1
          Y_1 >= 5 and Y_2 <= -0.9
          Y_1 >= 5 and Y_0 <= -1
        """)


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("linear_outputs", "  Y_0 + 2 Y_2 >= 1.1"),
        ("input_with_output", "  Y_0 <= X_0 - 0.1"),
        ("input_relation", "  X_0 <= X_1"),
        ("strict_reached", "  Y_1 < Y_0"),
        ("box_per_alternative", "It is also UNSAFE if an input with"),
        ("empty_input", "The input region is empty, so any network is safe."),
    ],
)
def test_a_property_in_words(cli, name, line):
    assert line in cli(f"inspect pair.onnx {name}.vnnlib").stdout.splitlines()


def test_a_vacuous_property_is_shown_and_is_a_fault_unless_allowed(cli):
    result = cli("inspect pair.onnx empty_input.vnnlib")
    assert result.exit_code == 2
    assert "on line 6 conflicts with (<= X_0 -1.0) on line 7" in result.stderr
    assert cli("inspect pair.onnx empty_input.vnnlib --allow-vacuous").exit_code == 0


def test_a_list_of_networks_is_taken_as_run_takes_it(cli, tmp_path):
    pairs = "[('f', 'pair.onnx'), ('g', '{}.onnx')]"
    joined = cli("inspect", pairs.format("pair"), write_query(tmp_path, ISOMORPHIC, SAME_INPUT))
    assert joined.exit_code == 0
    assert "neurons: 8 ReLU" in joined.stdout
    alone = cli("inspect", pairs.format("twins"))
    headings = [line for line in alone.stdout.splitlines() if line.startswith("Network")]
    assert (alone.exit_code, headings) == (0, ["Network pair.onnx", "Network twins.onnx"])


def test_all_that_is_unsupported_is_listed_at_once(cli, tmp_path):
    graph = Graph(tmp_path, (1, 2))
    graph.add("Cosh", graph.add("Pow", graph.add("Sinh", "x", name="[red]wave"), [2.0, 99.0]))
    onnx.save(graph.model(), graph.path)
    result = cli("inspect", graph.path, "product_of_outputs.vnnlib")
    assert (result.exit_code, result.stdout) == (2, "")
    *nodes, prop = result.stderr.splitlines()
    assert [line.removeprefix(f"Error: {graph.path}: ").partition(";")[0] for line in nodes] == [
        "node '[red]wave' (Sinh): this operator is not supported",
        "node 2 (Pow): an exponent may be at most 64 in size",
        "node 3 (Cosh): this operator is not supported",
    ]
    assert prop.startswith("Error: product_of_outputs.vnnlib, line ")


def test_files_that_do_not_belong_together_are_both_shown(cli):
    result = cli("inspect pair.onnx wrong_input_count.vnnlib")
    assert result.exit_code == 2
    assert "Network pair.onnx" in result.stdout
    assert "Property wrong_input_count.vnnlib" in result.stdout
    assert "but pair.onnx has 2" in result.stderr


def test_a_quantised_model_that_is_refused_is_not_said_to_agree(cli, tmp_path):
    CHANGED["twice"](graph := Graph(tmp_path, (1, 32), opset=21))
    onnx.save(graph.model(), graph.path)
    text = cli("inspect", graph.path).stdout
    assert "agrees with onnxruntime only when its optimisations are off" in text
    assert re.search(r"default arithmetic refuses it: .* --arithmetic real", text)

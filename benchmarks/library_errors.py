"""Check the errors that starverify allows a runtime's library functions, against onnxruntime.

A function of one argument is run on the finite numbers of the type, and a softmax on random rows.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import click
import numpy as np
from onnx import helper

from benchmarks.printing import print_table
from starverify.arithmetic import Matrix
from starverify.formats.onnx import read_onnx
from starverify.formats.onnx.engines import start_onnxruntime
from starverify.graph.graph import Graph, Node
from starverify.graph.operators.deviation import FloatType
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.smooth import SMOOTH_ACTIVATIONS
from starverify.graph.passes.rounding import run_errors

_BLOCK, _OPSET = 2**16, 21
_OTHER_FUNCTIONS = "Elu", "Selu", "Gelu", "Sqrt", "Reciprocal", "LeakyRelu", "HardSigmoid"
_ROW_LENGTHS = 2, 3, 10, 1000


class Worst(NamedTuple):
    """The largest share of its allowance that an error took, and the argument that gave it."""

    share: float = 0.0
    argument: float = 0.0


def numbers(kind: np.dtype[Any], every: int) -> Iterator[Matrix]:
    """The type's finite numbers in blocks, by their bits."""
    for start in range(0, 256**kind.itemsize, _BLOCK * every):
        bits = np.arange(start, start + _BLOCK * every, every).astype(f"u{kind.itemsize}")
        yield np.nan_to_num(bits.view(kind), posinf=0, neginf=0)[:, None]


def random_rows(kind: np.dtype[Any], length: int) -> Iterator[Matrix]:
    random = np.random.default_rng(0)
    for scale in np.geomspace(1e-3, 1e4, 100):
        yield (scale * random.normal(size=(_BLOCK // length, length))).astype(kind)


def worst_error(operator: str, kind: np.dtype[Any], length: int, blocks: Iterator[Matrix]) -> Worst:
    element = helper.np_dtype_to_tensor_dtype(kind)
    ports = [[helper.make_tensor_value_info(name, element, ["n", length])] for name in "xy"]
    graph = helper.make_graph([helper.make_node(operator, ["x"], ["y"])], operator, *ports)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", _OPSET)], ir_version=10)
    run, network = start_onnxruntime(model.SerializeToString()), read_onnx(model)
    worst = Worst()
    for block in blocks:
        [found] = run(["y"], {"x": block})
        true, allowed = with_allowance(network.graph, block.astype(np.float64))
        # Outside its domain, and where it overflows, nothing is proved of a function.
        is_covered = np.abs(true) + allowed < FloatType.of(kind).largest
        shares = np.nan_to_num(np.abs(found - true) / np.maximum(allowed, 1e-300), nan=np.inf)
        shares = np.where(is_covered, shares, 0)
        worst = max(worst, Worst(float(shares.max()), float(block.flat[shares.argmax()])))
    return worst


def with_allowance(graph: Graph, points: Matrix) -> tuple[Matrix, Matrix]:
    """The true outputs, and to first order the error that a run is allowed at each."""
    errors = dict(zip(graph.nodes, run_errors(graph), strict=True))

    def step(node: Node, inputs: list[tuple[Matrix, Matrix]]) -> tuple[Matrix, Matrix]:
        operator, error = node.operator, errors[node]
        values = operator.evaluate(*(value for value, _ in inputs))
        size = np.abs(values)
        if isinstance(operator, Linear):
            pairs = list(zip(operator.maps, inputs, strict=True))
            size = sum(each.abs_apply(np.abs(value)) for each, (value, _) in pairs) + 0 * size
            passed = sum(each.abs_apply(spread) for each, (_, spread) in pairs)
        else:
            [(value, spread)] = inputs
            passed = np.abs(operator.evaluate(value + spread) - values) if spread.any() else 0
        # The largest input is at least each element's own.
        of_argument = error.per_largest * np.abs(inputs[0][0])
        return values, passed + error.relative * size + of_argument + error.constant

    return graph.output((points, np.zeros_like(points)), step)


@click.command(context_settings={"show_default": True})
@click.argument("operators", nargs=-1)
@click.option("--every", default=1, type=click.IntRange(1), help="Take every Nth float32 number.")
def main(operators: tuple[str, ...], every: int) -> None:
    """The exit status is 1 if any error is larger than is allowed."""
    tabled = filter(None, (row.onnx_operator for row in SMOOTH_ACTIVATIONS))
    rows = []
    with np.errstate(all="ignore"):
        for name in operators or dict.fromkeys(
            [*tabled, *_OTHER_FUNCTIONS, "Softmax", "LogSoftmax"]
        ):
            for kind, stride in ((np.dtype(np.float16), 1), (np.dtype(np.float32), every)):
                if name.endswith("Softmax"):
                    worst = max(
                        worst_error(name, kind, n, random_rows(kind, n)) for n in _ROW_LENGTHS
                    )
                else:
                    worst = worst_error(name, kind, 1, numbers(kind, stride))
                rows.append((name, kind.name, round(worst.share, 2), f"{worst.argument:.9g}"))
    print_table(["operator", "type", "share of the allowance", "at"], rows)
    if any(share > 1 for _, _, share, _ in rows):
        raise click.ClickException("an error is larger than starverify allows")


if __name__ == "__main__":
    main()

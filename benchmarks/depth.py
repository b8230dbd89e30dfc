"""How time and memory grow with the depth of a residual network of convolutions."""

from pathlib import Path
from tempfile import TemporaryDirectory

import click
import numpy as np
import onnx
from onnx import helper, numpy_helper

from benchmarks.printing import print_table
from benchmarks.processes import measure
from benchmarks.verifiers import STARVERIFY
from starverify.formats.onnx import read_onnx

SIDE, CHANNELS, CLASSES = 32, 16, 10
# The first convolution halves the image's side.
LAYER = CHANNELS * (SIDE // 2) ** 2


def residual_network(blocks: int) -> onnx.ModelProto:
    """Random weights, with each block's last layer scaled down as in Fixup initialisation."""
    random = np.random.default_rng(0)
    nodes, weights = [], []

    def add(operator: str, *inputs: str, **attributes: object) -> str:
        nodes.append(helper.make_node(operator, inputs, [f"t{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    def stored(scale: float, *shape: int) -> str:
        values = np.float32(scale * random.normal(size=shape))
        weights.append(numpy_helper.from_array(values, f"w{len(weights)}"))
        return weights[-1].name

    def convolution(source: str, inputs: int, gain: float = 1.0, stride: int = 1) -> str:
        filters = stored(gain * np.sqrt(2 / (9 * inputs)), CHANNELS, inputs, 3, 3)
        bias = stored(0.1 * gain, CHANNELS)
        return add("Conv", source, filters, bias, pads=[1] * 4, strides=[stride] * 2)

    trunk = add("Relu", convolution("x", 3, stride=2))
    for _ in range(blocks):
        branch = convolution(add("Relu", convolution(trunk, CHANNELS)), CHANNELS, gain=1 / blocks)
        trunk = add("Relu", add("Add", trunk, branch))
    add("MatMul", add("Flatten", trunk), stored(1 / np.sqrt(LAYER), LAYER, CLASSES))
    ports = ("x", [1, 3, SIDE, SIDE]), (nodes[-1].output[0], [1, CLASSES])
    inputs, outputs = (
        [helper.make_tensor_value_info(n, onnx.TensorProto.FLOAT, s)] for n, s in ports
    )
    graph = helper.make_graph(nodes, "residual", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)


def robustness(network: Path, radius: float) -> str:
    """No other class comes first near a random image."""
    image = np.random.default_rng(1).uniform(-1, 1, 3 * SIDE**2)
    label = read_onnx(network).evaluate(image).argmax()
    lines = [f"(declare-const X_{index} Real)" for index in range(len(image))]
    lines += [f"(declare-const Y_{index} Real)" for index in range(CLASSES)]
    for index, pixel in enumerate(image):
        lines.append(f"(assert (<= {pixel - radius:.9f} X_{index} {pixel + radius:.9f}))")
    others = (f"(>= Y_{other} Y_{label})" for other in range(CLASSES) if other != label)
    return "\n".join([*lines, f"(assert (or {' '.join(others)}))"])


@click.command(help=__doc__, context_settings={"show_default": True})
@click.option("--blocks", multiple=True, default=(3, 6, 12, 24), help="Repeat for more networks.")
@click.option("--radius", default=0.002, help="Of the box around the image.")
@click.option("-j", "--jobs", default=2, help="The processes that each run may use.")
def main(blocks: tuple[int, ...], radius: float, jobs: int) -> None:
    rows = []
    with TemporaryDirectory() as folder:
        network, prop = Path(folder, "network.onnx"), Path(folder, "property.vnnlib")
        for count in blocks:
            onnx.save(residual_network(count), network)
            prop.write_text(robustness(network, radius), encoding="utf-8")
            run = measure([*STARVERIFY, "run", network, prop, "--jobs", jobs, "--timeout", 120])
            if run.stderr:
                raise run.failure()
            neurons, verdict = LAYER * (2 * count + 1), run.stdout.split()[0]
            rows.append(
                [count, f"{neurons:,}", verdict, f"{run.seconds:.1f}", f"{run.peak_megabytes:.0f}"]
            )
    print_table(["blocks", "ReLU neurons", "verdict", "seconds", "largest process (MB)"], rows)


if __name__ == "__main__":
    main()

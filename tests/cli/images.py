"""A network on which the robustness of each image can be worked out on paper."""

import numpy as np
import onnx

from networks.dense import RELU, Dense, to_onnx


def save_brighter_of_two(path, *endings):
    """The label is the index of the brighter pixel, so half of their gap is the true radius."""
    layers = [Dense(np.eye(2), np.ones(2), RELU), Dense(np.eye(2), -np.ones(2))]
    model = to_onnx(layers, "brighter", "image", "scores")
    for ending in endings:
        (output,) = model.graph.output
        model.graph.node.append(onnx.helper.make_node(ending, [output.name], [output.name + "'"]))
        output.name += "'"
    onnx.save(model, path)

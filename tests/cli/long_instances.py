"""SAFE instances that keep the exact method busy."""

from itertools import pairwise

import numpy as np
import onnx

from networks.dense import RELU, Dense, to_onnx

BRIEF = 4, 14, 14, 12, 1
ENDLESS = 20, 50, 50, 1


def save_instance(folder, widths):
    rng = np.random.default_rng(0)
    layers = [
        Dense(rng.normal(size=(before, after)) / before**0.5, rng.normal(size=after) / 9, RELU)
        for before, after in pairwise(widths)
    ]
    onnx.save(to_onnx(layers, "random", "x", "y"), folder / "net.onnx")
    inputs = (
        f"(declare-const X_{k} Real) (assert (<= -1 X_{k})) (assert (<= X_{k} 1))\n"
        for k in range(widths[0])
    )
    text = "".join(inputs) + "(declare-const Y_0 Real) (assert (>= Y_0 1000))"
    (folder / "prop.vnnlib").write_text(text)
    return folder / "net.onnx", folder / "prop.vnnlib"

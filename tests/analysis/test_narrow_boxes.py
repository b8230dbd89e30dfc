"""Products stay tight on a box that is narrower than the rounding of a run."""

import numpy as np
import pytest

import starverify


@pytest.mark.parametrize("name", ["pendulum", "gru"])
@pytest.mark.parametrize("width", [0, 1e-6])
def test_the_approximate_star_stays_narrow(shared_data, name, width):
    network = starverify.read_network(shared_data / f"modern/torch_dynamo_{name}.onnx")
    point = 1e-3 * np.eye(network.input_size)[0]
    box = starverify.Box(point, point + width)
    ranges = starverify.reach(network, box, method="approx", jobs=1).ranges
    outputs = network.evaluate(point)
    assert (ranges.lower <= outputs).all()
    assert (outputs <= ranges.upper).all()
    assert (ranges.upper - ranges.lower).max() < 1e-3

from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from networks import train_cruise_control as training


def committed_model():
    return Path(training.__file__).with_name("cruise_control.onnx").read_bytes()


def briefly_trained_model():
    return training.to_onnx(training.train(steps=2000)).SerializeToString()


@pytest.mark.parametrize(
    ("model", "tolerance"), [(committed_model, 0.03), (briefly_trained_model, 0.15)]
)
def test_the_network_imitates_the_control_law_in_physical_units(model, tolerance):
    session = onnxruntime.InferenceSession(model())
    random = np.random.default_rng(1)
    states = random.uniform(training.LOWEST_STATE, training.HIGHEST_STATE, (500, 3))
    commands = [session.run(None, {"state": np.float32([state])})[0][0] for state in states]
    assert np.abs(commands - training.control_law(states)).mean() < tolerance

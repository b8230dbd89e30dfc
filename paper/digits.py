"""Tables 3 to 6, on MNIST."""

from pathlib import Path

import numpy as np

from networks.mnist import Digits
from networks.train_mnist import REGRESSORS, train_and_save
from paper.workspace import ROOT, Workspace, markdown_table, repeated, starverify, starverify_json
from starverify.errors import InputError
from starverify.formats.networks import read_network
from starverify.options import Method
from starverify.report.text.attacks import decimal_text

_NEAR_ONE = (0.5, 1.5)
_PAPER_ORDER = (Method.ZONOTOPE, Method.APPROX, Method.ABSTRACT_DOMAIN, Method.EXACT)
_BRIGHTENING = {
    4: ("mnist_leaky_relu", (254, 250, 245)),
    5: ("mnist_satlin", (254, 245, 234)),
    6: ("mnist_satlins", (254, 245, 234)),
}


def table_3(workspace: Workspace) -> None:
    given = {name: workspace.find(f"{name}.onnx") for name in REGRESSORS}
    networks = {name: path or _trained(workspace, name) for name, path in given.items()}
    image = workspace.find("digit_one.csv") or _digit_one(workspace, list(networks.values()))
    methods = list(dict.fromkeys([*_PAPER_ORDER, *Method]))
    radii, times = [], []
    for name, network in networks.items():
        cells = [_radius(workspace, network, image, method) for method in methods]
        label = name if given[name] else f"{name} (trained)"
        radii.append([label, *(radius for radius, _ in cells)])
        times.append([label, *(time for _, time in cells)])
    header = ["network", *methods]
    workspace.publish(
        "table_3.md",
        "Certified radii. In brackets is the smallest radius with a counterexample.\n\n"
        f"{markdown_table(header, radii)}\n"
        f"Seconds for each search. A complete method has {workspace.timeout:g}.\n\n"
        f"{markdown_table(header, times)}",
    )


def tables_4_to_6(workspace: Workspace) -> None:
    images = workspace.save_digits("digits.npz", workspace.digits[1])
    for number, (name, thresholds) in _BRIGHTENING.items():
        network = ROOT / "networks" / f"{name}.onnx"
        attack = ["--attack", "brightening", *repeated("--threshold", *thresholds)]
        table = starverify("robustness", network, images, *attack, "--count", "100", "--lp-bounds")
        workspace.publish(f"table_{number}.txt", table)


def _trained(workspace: Workspace, name: str) -> Path:
    path = workspace.output / f"trained_{name}.onnx"
    if not path.exists():
        train_and_save(name, path, *workspace.digits)
    return path


def _digit_one(workspace: Workspace, networks: list[Path]) -> Path:
    """The first test image of a one that all the networks get right."""
    images, labels = workspace.digits[1]
    outputs = np.hstack([read_network(path).evaluate(images / 255) for path in networks])
    is_right = ((_NEAR_ONE[0] < outputs) & (outputs < _NEAR_ONE[1])).all(axis=1)
    first = np.flatnonzero(is_right & (labels == 1))[:1]
    if not first.size:
        raise InputError("no test image of a one is read as 1 by all the networks")
    return workspace.save_digits("digit_one.npz", Digits(images[first], labels[first]))


def _radius(workspace: Workspace, network: Path, image: Path, method: Method) -> tuple[str, str]:
    """The cells for the radius and for the time."""
    setting = ["--scale", 255, "--clip", 0, 1, "--output-range", *_NEAR_ONE]
    limit = ["--timeout", workspace.timeout] if method.is_complete else []
    record = starverify_json("radius", network, image, *setting, "-m", method, *limit)
    falsified = record["counterexample_radius"]
    radius = decimal_text(record["radius"]) + (f" ({decimal_text(falsified)})" if falsified else "")
    return radius, f"{record['seconds']['total']:.2f}"

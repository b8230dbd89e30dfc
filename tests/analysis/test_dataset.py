from fractions import Fraction

import numpy as np
import pytest

from starverify.analysis.robustness.attacks import Brightening, Label, Linf, OutputRange
from starverify.analysis.robustness.certification import certify, choose_sample
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.analysis.robustness.radius import largest_radius
from starverify.errors import InputError
from starverify.options import Method
from starverify.parallel.resources import Resources
from starverify.verification.result import Verdict
from tests.cli.images import save_brighter_of_two

IMAGES = np.uint8([[200, 100], [10, 20]])


@pytest.fixture
def network(tmp_path):
    save_brighter_of_two(tmp_path / "net.onnx", "Softmax")
    return tmp_path / "net.onnx"


def test_arrays_and_floats_serve_and_nothing_is_printed(network, capfd):
    dataset = ImageDataset.read(network, IMAGES, labels=[0, 1], scale=100.0, clip=(0, 2.5))
    radii = largest_radius(dataset, Method.EXACT, index=0, tolerance=0.1, resources=Resources(1))
    assert (radii.certified, radii.falsified) == (Fraction(2, 5), Fraction(1, 2))
    cell = certify(dataset, choose_sample(dataset, Linf(0.1)), Method.EXACT, resources=Resources(1))
    assert (cell.with_verdict(Verdict.SAFE), cell.with_verdict(Verdict.UNSAFE)) == ([0], [1])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda net: ImageDataset.read(net, IMAGES, scale=0), "scale must be above zero"),
        (lambda net: ImageDataset.read(net, IMAGES, clip=(1, 0)), "clip must be two numbers"),
        (lambda net: ImageDataset.read(net, IMAGES, labels="labels.csv"), "both as files"),
        (lambda net: ImageDataset.read(net, []), "no image"),
        (lambda net: ImageDataset.read(net, np.ones(3)), "holds 3 values"),
        (lambda net: largest_radius(ImageDataset.read(net, IMAGES[0]), tolerance=-1), "tolerance"),
        (lambda net: choose_sample(ImageDataset.read(net, IMAGES), Linf(1), 0), "count"),
        (lambda net: Linf(float("nan")), "delta must be a finite number"),
        (lambda net: Brightening(0.1, 0), "threshold must be above zero"),
        (lambda net: Label(-1), "the number of an output"),
        (lambda net: OutputRange(1, 1), "the first is the lower"),
    ],
)
def test_bad_arguments_raise_the_packages_error(network, call, cause):
    with pytest.raises(InputError, match=cause):
        call(network)

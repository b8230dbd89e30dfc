"""Certified accuracy, and L1 and L2 balls, where the answers can be worked out on paper."""

from fractions import Fraction

import numpy as np
import pytest

import starverify
from starverify import Network, Options
from starverify.analysis.robustness.attacks import Linf
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.analysis.robustness.falsifier import falsify
from starverify.analysis.robustness.methods import default_methods
from starverify.graph.operators.piecewise_linear import RELU
from tests.convolutional_networks import residual_network

# The margin is 3 X_0 + 4 X_1, so the distance to a tie is the margin over 7, 5 or 4.
LINEAR = Network.from_arrays([[[3, 4], [0, 0]]], [[0, 0]])


def robustness(*arguments, **keywords):
    return starverify.robustness(*arguments, scale=1, jobs=1, **keywords)


@pytest.mark.parametrize(("attack", "distance"), [("linf", 1), ("l2", 1.4), ("l1", 1.75)])
def test_a_ball_is_decided_on_both_sides_of_the_true_distance(attack, distance):
    def verdict(delta):
        return robustness(LINEAR, [1, 1], attack=attack, delta=delta).results[0].verdict

    assert (verdict(distance - 1e-6), verdict(distance + 1e-6)) == ("SAFE", "UNSAFE")
    assert verdict(distance) != "SAFE"


@pytest.mark.parametrize("attack", ["l1", "l2"])
def test_a_clip_that_blocks_an_input_counts_in_a_ball(attack):
    def verdict(delta):
        found = robustness(LINEAR, [1, -0.5], attack=attack, delta=delta, clip=(-0.5, 1))
        return found.results[0].verdict

    assert (verdict(0.333), verdict(0.334)) == ("SAFE", "UNSAFE")


@pytest.mark.parametrize("activation", ["relu", "tanh"])
@pytest.mark.parametrize("norm", [1, 2])
def test_verdicts_in_a_disc_agree_with_a_dense_grid(norm, activation):
    rng = np.random.default_rng(norm)
    sizes = [(8, 2), (8, 8), (3, 8)]
    weights = [rng.normal(size=size) for size in sizes]
    network = Network.from_arrays(weights, [rng.normal(size=n) / 30 for n, _ in sizes], activation)
    images, delta = rng.uniform(-1, 1, (25, 2)), Fraction(1, 4)
    found = robustness(network, images, attack=f"l{norm}", delta=delta)
    grid = rng.normal(size=(4000, 2))
    grid *= rng.random((4000, 1)) ** 0.1 / 4 / np.linalg.norm(grid, norm, axis=1, keepdims=True)
    for index in found.with_verdict("SAFE"):
        assert len(set(network.evaluate(images[index] + grid).argmax(axis=1))) == 1
    for index in found.with_verdict("UNSAFE"):
        point = found.results[index].counterexample.input
        moves = [Fraction(str(x)) - Fraction(y) for x, y in zip(point, images[index], strict=True)]
        assert sum(abs(move) ** norm for move in moves) <= delta**norm
        assert network.evaluate(point).argmax() != network.evaluate(images[index]).argmax()
    assert found.with_verdict("SAFE")
    assert found.with_verdict("UNSAFE")


def test_no_certified_ball_of_a_residual_network_holds_a_counterexample():
    rng = np.random.default_rng(0)
    network, images = residual_network(rng, RELU), rng.uniform(-1, 1, (2, 72))
    safe = []
    for delta in (0.03, 0.3, 3):
        found = robustness(network, images, attack="l2", delta=delta)
        safe.append(len(found.with_verdict("SAFE")))
        for index in found.with_verdict("SAFE"):
            goal = found.sample.goals[index]
            dataset = ImageDataset.read(network, images, scale=1)
            assert falsify(dataset, index, goal, found.sample.attack, Options()) is None
    assert safe[0] > safe[2] == 0


def test_accuracy_counts_the_images_that_are_wrong_or_broken():
    images, labels = [[2, 2], [0.1, 0.1], [-2, -2], [3, 3]], [0, 0, 0, 0]
    for options, attacked in [(Options(), 2), (Options(falsify=False), 3)]:
        found = robustness(
            LINEAR, images, labels=labels, delta="2/3", method="zonotope", options=options
        )
        shares = (Fraction(count, 4) for count in (3, 2, attacked))
        assert found.accuracy == starverify.Accuracy(4, *shares)
        assert found.share("SAFE") == 2 / 3


def test_an_image_that_brightening_leaves_alone_counts_if_it_is_right():
    images, labels = [[9, -1], [1, 1], [-1, -1]], [0, 0, 0]
    found = robustness(LINEAR, images, labels=labels, attack="brightening", threshold=5, delta=0.1)
    assert found.accuracy == starverify.Accuracy(3, Fraction(2, 3), Fraction(1, 3), Fraction(1, 3))


def test_all_images_with_labels_are_taken():
    found = robustness(LINEAR, np.ones((101, 2)), labels=[0] * 101, delta=0.1, method="zonotope")
    assert (found.accuracy.images, found.accuracy.certified) == (101, 1)


def test_a_large_network_gets_auto_by_default():
    def methods(side):
        return default_methods(residual_network(np.random.default_rng(0), RELU, side), Linf(1))

    assert methods(6) == ("approx", "abstract-domain", "zonotope")
    assert methods(32) == ("auto",)

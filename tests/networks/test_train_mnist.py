import gzip
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from networks import dense, mnist, train_mnist
from starverify.errors import InputError
from starverify.formats.networks import read_network


@pytest.fixture
def bars():
    """A bright bar, whose height is the label."""
    labels = np.arange(200, dtype=np.uint8) % 3
    images = np.zeros((200, 28, 28), np.uint8)
    for image, label in zip(images, labels, strict=True):
        image[2 + 9 * label : 7 + 9 * label, 4:24] = 255
    return mnist.Digits(images.reshape(200, -1), labels)


@pytest.mark.parametrize("name", train_mnist.CLASSIFIERS)
def test_a_committed_classifier_reads_unseen_digits(shared_data, name):
    _, test = mnist.load_digits(shared_data / "mnist")
    network = read_network(Path(train_mnist.__file__).with_name(f"{name}.onnx"))
    assert len(test.labels) == 10_000
    assert np.mean(network.evaluate(test.images / 255).argmax(axis=1) == test.labels) > 0.96


@pytest.mark.parametrize("name", [*train_mnist.CLASSIFIERS, "N1"])
def test_training_learns_and_the_file_computes_the_same(bars, tmp_path, name):
    layers = train_mnist.train(replace(train_mnist.RECIPES[name], steps=80), bars)
    path = tmp_path / "net.onnx"
    path.write_bytes(dense.to_onnx(layers, name, "image", "output").SerializeToString())
    inputs = bars.images[:3] / 255
    assert train_mnist.accuracy(layers, bars) == 1
    assert read_network(path).evaluate(inputs) == pytest.approx(dense.forward(layers, inputs)[-1])


def test_a_seed_gives_one_network(bars):
    recipe = replace(train_mnist.RECIPES["N1"], steps=3)
    first, again, other = (train_mnist.train(recipe, bars, seed)[0].weights for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_original_files_are_read_and_a_tenth_is_held_out(bars, tmp_path):
    with pytest.raises(InputError, match="holds no train"):
        mnist.load_digits(tmp_path)
    for name, header, array in (("images-idx3", 16, bars.images), ("labels-idx1", 8, bars.labels)):
        content = gzip.compress(bytes(header) + array.tobytes())
        (tmp_path / f"train-{name}-ubyte.gz").write_bytes(content)
    training, test = mnist.load_digits(tmp_path)
    assert (len(training.labels), len(test.labels)) == (180, 20)
    assert np.array_equal(test.images, bars.images[test.labels])

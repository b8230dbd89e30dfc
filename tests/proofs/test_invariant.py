"""No step, however it is chosen, loses a point whose neurons are known in exact fractions."""

from fractions import Fraction
from itertools import pairwise

import numpy as np
import onnx

from starverify_checker.proof_file import Narrow, Split, Sweep
from starverify_checker.question import Question, Region
from starverify_checker.tree import Tree
from tests.formats.onnx.graphs import Graph
from tests.proofs.instances import property_text

exact = np.vectorize(Fraction, [object])


def tree_and_ends(folder, random):
    """A corner of a box, with weights of any size. Biases put some neurons close to zero."""
    graph, tensor = Graph(folder, [1, 3], dtype=np.float64), "x"
    corner, spread = random.normal(size=3), random.choice([0, 3, 20])
    layers = [values := exact(corner)]
    for before, after in pairwise([3, 4, 4, 1]):
        scales = 10.0 ** random.uniform(-spread, spread, (before, after))
        weights = random.normal(size=(before, after)) * scales
        sums = values @ exact(weights)
        bias = -sums.astype(float) * random.choice([0, 0.5, 1], after)
        layers.append(sums + exact(bias))
        tensor = graph.add("Gemm", tensor, weights, bias)
        if after > 1:
            tensor, values = graph.add("Relu", tensor), np.maximum(layers[-1], 0)
    onnx.save(graph.model(), graph.path)
    box = corner, corner + random.choice([0, 1e-12, 1])
    box = ([f"(/ {end.numerator} {end.denominator})" for end in exact(ends)] for ends in box)
    (path := folder / "property.vnnlib").write_text(property_text(*box, 1, "(<= Y_0 0)"))
    z = np.concatenate(layers)
    return Tree(Question.read(graph.path, path).region(0, "real")), np.concatenate([z, -z])


def is_kept(folder, seed):
    random = np.random.default_rng(seed)
    tree, ends = tree_and_ends(folder, random)
    count, name = len(ends), np.zeros(1, int)
    for child in range(1, 6):
        slopes = random.choice([0, 77, 255], count // 2)
        tree.follow(Sweep(name, slopes, np.full(count // 2, 7)))
        for goal in random.choice(count, (4, 1)):
            weighed = np.sort(random.choice(count, 2, replace=False))
            multipliers = random.choice([0, 1e-9, 1, 1e9], 2).astype(np.float32)
            tree.follow(Narrow(name, goal, slopes, np.zeros(2, int), weighed, multipliers))
        [end] = split = random.choice(count, 1)
        tree.follow(Split(name, split, ends[split].astype(float), np.array([child])))
        name = np.array([child]) if ends[end] >= float(ends[end]) else name
    return (tree.open[name[0]][:count] <= ends).all()


def test_random_steps_keep_a_point(tmp_path):
    assert [seed for seed in range(40) if not is_kept(tmp_path, seed)] == []


def test_they_lose_it_without_the_bound_on_rounding(tmp_path, monkeypatch):
    monkeypatch.setattr(Region, "gamma", 0.0)
    assert not all(is_kept(tmp_path, seed) for seed in range(40))

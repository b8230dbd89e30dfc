"""Small seeded instances in files, whose least output is known by search, and their proofs."""

import json
import zlib
from functools import partial
from math import inf, prod
from typing import NamedTuple

import numpy as np
import onnx

import starverify
from starverify.parallel.job import Ending, Job
from starverify.parallel.scheduler import run_jobs
from starverify.verification.proofs.search import ProofSearch
from starverify.verification.proofs.steps import encode
from starverify_checker.proof_file import MAGIC, VERSION, read_header, read_steps
from starverify_checker.question import Question
from tests.formats.onnx.graphs import Graph


def dense(graph, inputs, widths=(12, 12), activation="Relu"):
    tensor = "x"
    for before, after in zip((inputs, *widths), (*widths, 2), strict=True):
        tensor = graph.add(activation, tensor) if tensor != "x" else tensor
        tensor = graph.add(
            "Gemm", tensor, graph.weights(before, after) / before**0.5, graph.weights(after) / 4
        )


def residual(graph):
    first = graph.add("Relu", graph.add("Conv", "x", graph.weights(2, 1, 3, 3) / 3, strides=[2, 2]))
    inner = graph.add("Conv", first, graph.weights(2, 2, 3, 3) / 4, graph.weights(2), pads=[1] * 4)
    statistics = graph.weights(2), graph.weights(2), graph.weights(2), graph.weights(2) ** 2 + 1
    both = graph.add("Add", first, graph.add("BatchNormalization", inner, *statistics))
    graph.add("MatMul", graph.add("Flatten", graph.add("Relu", both)), graph.weights(8, 2))


# Each has its input's shape, and the half-width of its box.
KINDS = {
    "few inputs": ([1, 3], 1.0, partial(dense, inputs=3)),
    "leaky": ([1, 2], 1.0, partial(dense, inputs=2, activation="LeakyRelu")),
    "many inputs": ([1, 20], 0.4, partial(dense, inputs=20, widths=(10, 10))),
    "convolutions": ([1, 1, 5, 5], 0.5, residual),
}


def property_text(lower, upper, outputs, unsafe):
    lines = [f"(declare-const X_{index} Real)" for index in range(len(lower))]
    lines += [f"(declare-const Y_{index} Real)" for index in range(outputs)]
    ends = enumerate(zip(lower, upper, strict=True))
    lines += [f"(assert (<= {low} X_{index} {high}))" for index, (low, high) in ends]
    return "\n".join([*lines, f"(assert {unsafe})"])


class Instance:
    """`Y_0` comes down to `reached` at `point`, and is proved to stay above `safe`."""

    def __init__(self, folder, kind, seed=0):
        shape, self._radius, build = KINDS[kind]
        self.graph = graph = Graph(folder, shape)
        graph.random, self._inputs = np.random.default_rng(seed), prod(shape)
        build(graph)
        self.network, self.property = graph.path, folder / "property.vnnlib"
        self.proof = folder / "the.proof"
        self.reached, self.safe, self.point = 50.0, -50.0, None
        network = graph.read()
        while self.reached - self.safe > 0.02:
            self.set_threshold(middle := (self.reached + self.safe) / 2)
            if found := starverify.verify(network, self.property, jobs=1).counterexample:
                self.reached, self.point = found.output[0], np.array(found.input)
            else:
                self.safe = middle
        self.safe -= 0.01
        self.set_threshold(self.safe)

    def set_threshold(self, threshold):
        """The second alternative is never met."""
        box = [-self._radius] * self._inputs, [self._radius] * self._inputs
        unsafe = f"(or (and (<= Y_0 {threshold}) (<= Y_1 1000)) (>= Y_1 1000))"
        self.property.write_text(property_text(*box, 2, unsafe))

    def set_model(self, model):
        onnx.save(model, self.network)

    def prove(self, **settings):
        settings = {"jobs": 1, **settings}
        return starverify.verify(self.network, self.property, proof=self.proof, **settings)

    def check(self):
        return starverify.check(self.network, self.property, self.proof)


class Content(NamedTuple):
    """A proof's header, and its steps with their regions."""

    header: dict
    steps: list

    @classmethod
    def read(cls, path):
        with path.open("rb") as file:
            return cls(read_header(file), list(read_steps(file)))

    def to_bytes(self):
        blocks = (block(encode(*step)) for step in self.steps)
        return b"".join(
            [MAGIC, VERSION, json.dumps(self.header).encode(), b"\n", *blocks, bytes(4)]
        )

    def for_question(self, question):
        hashes = {
            "network_sha256": question.model.sha256,
            "property_sha256": question.property.sha256,
        }
        return self._replace(header=self.header | hashes)


def block(content):
    packed = zlib.compress(content, 1)
    return len(packed).to_bytes(4, "little") + packed


def searched_proof(network, unsafe, arithmetic="float", timeout=inf):
    """The file that the search makes when it is simply told that the property holds, or None."""
    question, found = Question.read(network, unsafe), []
    searches = [ProofSearch(k, question.region(k, arithmetic)) for k in range(len(question.boxes))]
    job = Job(searches, lambda _, steps: found.append(steps.blocks) or steps.has_given_up, timeout)
    list(run_jobs([job], 1))
    start = Content({"verdict": "SAFE", "arithmetic": arithmetic}, []).for_question(question)
    return (
        b"".join([start.to_bytes()[:-4], *found, bytes(4)])
        if job.ending is Ending.EXHAUSTED
        else None
    )

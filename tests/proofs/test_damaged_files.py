"""Whatever a file holds, the checker answers or refuses, and never reads it in its own way."""

import gzip
import random
import tracemalloc
from contextlib import suppress
from fractions import Fraction
from itertools import product

import pytest

from starverify.errors import InputError
from starverify.formats.vnnlib import read_vnnlib
from starverify.verification.counterexample.candidates import is_within
from starverify_checker.check import check
from starverify_checker.errors import BadInputError, read_file
from starverify_checker.onnx_reader import read_model
from starverify_checker.vnnlib_reader import read_property
from tests.formats.onnx.graphs import Graph
from tests.proofs.instances import residual

ASSERTIONS = """(set-info :a b) (assert (<= -1 X_0 1)) ; c
(echo d) (assert (or (not (< Y_0 (* 2 X_0))) (=> (> X_0 0) (= (- Y_0 1) (/ X_0 -1))))) (echo e)"""
TEXTS = [
    f"(declare-const X_0 Real) (declare-fun Y_0 () Real) {ASSERTIONS}",
    "(declare-network f (declare-input X real [1,1]) (declare-output Y real [1]))"
    + ASSERTIONS.replace("X_0", "X[0,0]").replace("Y_0", "Y[0]"),
]
PIECES = [*'()[]|";-.,0e= \r\n\x0c\x1c\x85\xa0', " 1", " X_0", " true", "(exit)", "(assert false)"]
ROUNDS = 600
POINTS = [([Fraction(x, 2)], [Fraction(y, 2)]) for x, y in product(range(-3, 4), repeat=2)]


def unsafe_for_the_verifier(path):
    cases = read_vnnlib(path, allow_vacuous=True).cases
    return [
        any(
            is_within(case.region, 0, x[0]) and all(each.holds(x, y, y) for each in alternative)
            for case in cases
            for alternative in case.alternatives
        )
        for x, y in POINTS
    ]


def unsafe_for_the_checker(path):
    def holds(each, values):
        total = sum(factor * values[kind][0] for (kind, _), factor in each.terms)
        return total < each.bound or (total == each.bound and not each.is_strict)

    unsafe = read_property(path).unsafe
    return [
        any(all(holds(each, {"X": x, "Y": y}) for each in some) for some in unsafe)
        for x, y in POINTS
    ]


def test_both_readers_give_a_mistyped_property_one_meaning(tmp_path):
    path, choose, compared = tmp_path / "property.vnnlib", random.Random(0), 0
    for _ in range(ROUNDS):
        text, piece = choose.choice(TEXTS), choose.choice(PIECES)
        # One piece twice, since quotations and brackets come in pairs.
        for each in (piece, piece.replace("[", "]"))[: choose.randint(1, 2)]:
            at = choose.randrange(len(text))
            text = text[:at] + each + text[at + choose.randint(0, 1) :]
        path.write_bytes(text.encode())
        with suppress(BadInputError, InputError):
            assert unsafe_for_the_checker(path) == unsafe_for_the_verifier(path), text
            compared += 1
    assert compared > ROUNDS / 20


def test_a_damaged_network_is_read_or_refused(tmp_path):
    residual(graph := Graph(tmp_path, [1, 1, 5, 5]))
    content, choose, refused = graph.model().SerializeToString(), random.Random(0), 0
    for _ in range(ROUNDS):
        damaged = bytearray(content)
        damaged[choose.randrange(len(content))] = choose.choice([0, 1, 2, 7, 16, 127, 255])
        graph.path.write_bytes(damaged)
        try:
            read_model(graph.path)
        except BadInputError:
            refused += 1
    assert ROUNDS / 4 < refused < ROUNDS


def test_a_file_takes_no_more_memory_than_its_size_or_the_limit(tmp_path):
    (small := tmp_path / "small").write_bytes(b"()")
    (large := tmp_path / "large.gz").write_bytes(gzip.compress(bytes(2**20)) * 1000)
    tracemalloc.start()
    try:
        assert read_file(small) == b"()"
        with pytest.raises(BadInputError, match="larger than 1,000 bytes"):
            read_file(large, 1000)
        assert tracemalloc.get_traced_memory()[1] < 10**7
    finally:
        tracemalloc.stop()


def test_running_out_of_memory_judges_nothing(edge, monkeypatch):
    monkeypatch.setattr("starverify_checker.check.check_steps", lambda *_: bytes(2**60))
    root = edge.parents[2]
    files = root / "networks/cruise_control.onnx", root / "specs/brakes_when_closing_in.vnnlib"
    with pytest.raises(BadInputError, match="proof: there is not enough memory"):
        check(*files, edge.parent / "proofs/brakes_version_1.proof")

"""A damaged file is read, or is refused with an InputError. Nothing else may come of it.

For a long run, set STARVERIFY_FUZZ_ROUNDS to the number of mutants of each sample.
"""

import gzip
import io
import os
import random
import re

import numpy as np
import pytest
from PIL import Image

from starverify.errors import InputError
from starverify.formats.images import read_images
from starverify.formats.results.baselines import read_baseline
from starverify.formats.results.cells import locate_networks
from starverify.formats.results.instances import read_instances
from starverify.formats.vnnlib import read_vnnlib
from starverify.formats.vnnlib.making import make_property

ROUNDS = int(os.environ.get("STARVERIFY_FUZZ_ROUNDS", "100"))
PIXELS = np.uint8([[0, 51], [102, 255]])

VERSION_1 = b"""(set-logic QF_LRA) ; a comment
(declare-const X_0 Real) (declare-fun X_1 () Real) (declare-const Y_0 Real)
(define-fun near ((a Real) (b Real)) Bool (<= (abs (- a b)) 0.5))
(assert (<= X_0 1)) (assert (>= X_0 -1.5e0)) (assert (>= X_1 0)) (assert (< (+ X_0 (* 2 X_1)) 3))
(assert (! (let ((y (/ Y_0 3))) (or (near y X_0) (xor (> y 1) (= (ite true y 0) (max 1 y)))))
 :named |a b|))"""
VERSION_2 = b"""(vnnlib-version <2.0>)
(declare-network f (declare-input X float32 [1,2]) (declare-hidden H real [2] "relu")
 (declare-output Y float32 []))
(declare-network g (equal-to f) (declare-input U float32 [1,2]) (declare-output V float32 []))
(assert (and (<= -1 X[0,0] 1) (<= 0 X[0, 1] 0.5) (== U[0,0] X[0,0]) (== U[0,1] X[0,1])))
(assert (or (> V (+ Y 0.05)) (!= H[1] 0)))"""
JSON_LINE = b"""{"network": "a", "property": "b", "method": "exact", "verdict": "SAFE",\
 "reason": null, "lps": 3, "seconds": {"total": 0.5}}\n"""

_TOKEN = re.compile(rb"[\w.]+|.", re.DOTALL)
_STRAYS = [
    *b"""( ) () [ ] [] { } , ; " ' | # - . 0 -1 1e999 1e-999 nan inf 0x1 1_0 null true""".split(),
    *(b"", b"\0", b"\r", b"\n", b"\t", b"\xff", b"9" * 20, b"9" * 5000, b"(" * 300, b"a" * 300),
    *(character.encode() for character in "\u00b2\u0663\u00a0\u2028\ufeff"),
]


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def images(path):
    return read_images([path], (2, 2))


def instances(path):
    return [locate_networks(each.network, path.parent) for each in read_instances(path)]


def condition(path):
    return make_property([0], [1], must_hold=path.read_text("utf-8", "replace"), outputs=2)


SAMPLES = {
    "1.vnnlib": (read_vnnlib, VERSION_1),
    "2.vnnlib": (read_vnnlib, VERSION_2),
    "packed.vnnlib.gz": (read_vnnlib, gzip.compress(VERSION_1, mtime=0)),
    "condition.txt": (condition, b"argmax(Y) != 1 or not -1 < abs(Y[0] - 2 * X_0) / 3 <= .5"),
    "instances.csv": (instances, b"net,prop\na.onnx,b.vnnlib,60\n\"[('f', 'a'), ('g', 'b')]\",c\n"),
    "baseline.csv": (read_baseline, b"net,prop,result,time,lps\na,b,unsat,1.5,3\nc,d,timeout,,\n"),
    "baseline.jsonl": (read_baseline, JSON_LINE),
    "images.csv": (images, b"label,a,b,c,d\n1,0,0.5,1,0.25\n0,1,1e-1,0,0\n"),
    "images.npy": (images, saved(lambda file: np.save(file, PIXELS))),
    "images.npz": (images, saved(lambda file: np.savez_compressed(file, x=PIXELS, y=[1]))),
    "image.png": (images, saved(lambda file: Image.fromarray(PIXELS).save(file, "PNG"))),
}


def mutant(content, generator):
    tokens = _TOKEN.findall(content)
    for _ in range(generator.randint(1, 3)):
        at, other = generator.randrange(len(tokens) + 1), generator.randrange(len(tokens) + 1)
        replacements = [
            [generator.choice(_STRAYS)],
            [generator.randbytes(1)],
            tokens[other : other + 1],
            tokens[other : other + generator.randint(0, 12)],
        ]
        tokens[at : at + generator.choice([0, 1, 1, 1, 5])] = generator.choice(replacements)
    return b"".join(tokens)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(tmp_path, name):
    (read, content), path = SAMPLES[name], tmp_path / name
    path.write_bytes(content)
    assert read(path)
    generator, refusals = random.Random(0), []
    for _ in range(ROUNDS):
        path.write_bytes(mutant(content, generator))
        try:
            read(path)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert [message for message in refusals if not message.isprintable()] == []

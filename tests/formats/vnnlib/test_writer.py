from fractions import Fraction

import pytest

from starverify.formats.vnnlib.writer import vnnlib_text


@pytest.mark.parametrize(
    "assertions",
    [
        ["(<= Y_0 Y_1)", "(> Y_1 -2.5)"],
        ["(< 0 X_0 1e-30)", "(or (>= Y_0 1e40) (and (< Y_1 X_1) (<= (/ Y_0 3) (/ 1 7))))"],
        ["(<= (+ X_0 (* 0.1 X_1)) 1)", "(or (<= X_0 -1) (>= X_0 1))", "(= Y_0 0)"],
        ["(or (and (<= X_0 0) (<= Y_0 0)) (and (>= X_0 1) (<= Y_1 0)) (>= X_1 8))"],
        ["true"],
        ["false"],
    ],
)
def test_a_written_property_reads_back_the_same(read, read_text, assertions):
    unsafe = read(*assertions)
    assert read_text(vnnlib_text(unsafe)) == unsafe


def test_the_box_is_rounded_outward(read, read_text):
    text = vnnlib_text(read("(<= (/ -2 3) X_0 (/ 1 3))"))
    region = read_text(text).cases[0].region
    assert region.lower[0] == Fraction("-0.66666666666666667")
    assert region.upper[0] == Fraction("0.33333333333333334")


def test_a_comment_stays_one(read, read_text):
    unsafe = read("(<= Y_0 0)")
    assert read_text(vnnlib_text(unsafe, ["a\n(assert false)\r(assert false)"])) == unsafe

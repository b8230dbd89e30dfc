"""Names, units, pi, sets of winners and vectors in conditions."""

import re
import shlex
from fractions import Fraction
from itertools import product
from pathlib import Path

import mpmath
import numpy as np
import onnx
import pytest

from networks.dense import Dense, to_onnx
from starverify import InputError, make_property
from starverify.formats.vnnlib import read_vnnlib

ROOT = Path(__file__).parents[2]
with mpmath.workdps(60):
    PI = Fraction(str(+mpmath.pi))
NAMED = "--input-names a,b,c,d,e --output-names p,q,r,s,t"


@pytest.fixture
def spec(cli, tmp_path, monkeypatch):
    """For a network that copies its five inputs."""
    monkeypatch.chdir(tmp_path)
    onnx.save(to_onnx([Dense(np.eye(5), np.zeros(5))], "copy", "x", "y"), "net.onnx")
    return lambda line: cli("spec net.onnx -o p.vnnlib", *shlex.split(line))


def claim(condition):
    return make_property([0, 0], [4, 4], must_hold=condition, outputs=3)


@pytest.mark.parametrize(
    ("condition", "holds"),
    [
        ("argmin(Y) in (0, 2)", lambda y: min(y[0], y[2]) < y[1]),
        ("argmax(Y) not in [0, 2]", lambda y: y[1] > max(y[0], y[2])),
        ("not argmax(Y) in {1}", lambda y: y[1] <= max(y[0], y[2])),
        ("max(abs(Y)) <= 1", lambda y: max(abs(y)) <= 1),
        ("sum(2 * Y[1:]) > min(Y)", lambda y: sum(2 * y[1:]) > min(y)),
        ("all(-1 < Y - [0, 1, 1] <= 1)", lambda y: all(each in (0, 1) for each in y - [0, 1, 1])),
        ("any(Y[:2] == X)", lambda y: y[0] == 1 or y[1] == 2),
        ("abs(Y_0) < pi / 2", lambda y: abs(y[0]) <= 1),
    ],
)
def test_a_condition_means_what_numpy_computes(condition, holds):
    [case] = claim(condition).cases
    for y in product(range(-2, 3), repeat=3):
        is_unsafe = any(all(c.holds((1, 2), y, y) for c in each) for each in case.alternatives)
        assert is_unsafe != holds(np.array(y)), y


@pytest.mark.parametrize(
    ("condition", "sign"), [("Y_0 < pi", -1), ("Y_0 > pi", 1), ("not Y_0 <= pi", 1)]
)
def test_pi_is_rounded_towards_the_larger_unsafe_set(condition, sign):
    [[constraint]] = claim(condition).cases[0].alternatives
    assert 0 < constraint.bound - sign * PI < 1e-29


def test_units_with_pi_only_widen_the_region(spec):
    line = f"{NAMED} --normalised a 1 2*pi --box -pi 4 --assume 'a + b <= pi' --holds 'p < 1'"
    assert spec(line).exit_code == 0
    region = read_vnnlib("p.vnnlib").cases[0].region
    assert 0 < (-PI - 1) / (2 * PI) - region.lower[0] < 1e-16
    assert 0 < region.upper[0] - 3 / (2 * PI) < 1e-16
    for a in (-Fraction(1, 2), Fraction(2, 5)):
        edge = PI - (1 + 2 * PI * a)
        assert region.constraints[0].holds((a, edge), (), ())
        assert not region.constraints[0].holds((a, edge + Fraction(1, 10**27)), (), ())


def test_a_result_is_in_the_users_names_and_units(spec, cli):
    units = "--normalised a 100 10 --normalised p -1 4"
    assert spec(f"{NAMED} {units} --box 120 120 --holds 'p < 5.5'").exit_code == 0
    lines = cli("run net.onnx p.vnnlib -j 1").stdout.splitlines()
    assert lines[3:7] == [
        "  p < 5.5 fails by 1.5",
        "  counterexample",
        "    X_0 = 2.0  (a = 120)",
        "    X_1 = 120.0  (b)",
    ]
    spec(f"{NAMED} --box 0 0 --box 1 1 --box 0 0 --box 0 0 --box 0 0 --holds 'argmax(Y) == t'")
    assert "  t became q\n" in cli("run net.onnx p.vnnlib -j 1").stdout


def test_the_manuals_acasxu_properties_are_the_competitions(spec):
    def parts(path):
        cases = sorted(read_vnnlib(path).cases, key=lambda case: case.region.lower)
        rows = [
            sorted(
                sorted((c.outputs, c.strict, round(c.bound, 6)) for c in each)
                for each in case.alternatives
            )
            for case in cases
        ]
        return rows, np.array([[case.region.lower, case.region.upper] for case in cases], float)

    page = (ROOT / "docs" / "spec.md").read_text(encoding="utf-8").replace("\\\n", "")
    [shared] = re.findall(r'(--input-names rho.*) "\$@"', page)
    lines = re.findall(r"^acas -o (\d+)\.vnnlib (.*)", page, re.MULTILINE)
    assert len(lines) == 10
    for number, line in lines:
        assert spec(f"{shared} {line}").exit_code == 0
        (rows, boxes), theirs = (
            parts("p.vnnlib"),
            parts(ROOT / f"specs/acasxu/prop_{number}.vnnlib"),
        )
        assert rows == theirs[0]
        assert boxes == pytest.approx(theirs[1], abs=5e-7)


@pytest.mark.parametrize(
    ("condition", "cause"),
    [
        ("Y <= 1", "is a vector; put it in all()"),
        ("max(Y, 0) <= 1", "is a vector"),
        ("all(X <= Y)", "vectors of 2 and 3 elements do not fit"),
        ("max(Y[1:4]) <= 1", "passes the end"),
        ("pi * Y_0 <= 1", "pi may only be multiplied by a number"),
        ("X_2 <= Y_0", "'X_2' is not a declared variable"),
        ("argmin(Y) in (1, 3)", "3 is not among the outputs"),
    ],
)
def test_an_unclear_condition_is_refused(condition, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        claim(condition)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--input-names a,b", "has 5 inputs, but 2 are named"),
        ("--input-names a,b,c,d,a", "'a' is given twice"),
        ("--input-names a,b,c,d,X_0", "already has a meaning"),
        ("--output-names a,b,c,d,t-shirt", "'t-shirt' is no name"),
        ("--normalised X 0 1", "not among the names"),
        (f"{NAMED} --normalised a 0 -1", "must be above zero"),
        (f"{NAMED} --normalised a 0 1,5", "'1,5' is not a number"),
        (f"{NAMED} --normalised p 0 pi", "cannot hold pi"),
        (f"{NAMED} --normalised X 0 2 --normalised b 0 3", "X_1 is normalised twice"),
    ],
)
def test_unclear_names_and_units_are_refused(spec, line, cause):
    run = spec(f"--box 0 1 --holds 'Y_0 < 1' {line}")
    assert (run.exit_code, cause in run.stderr) == (2, True), run.stderr

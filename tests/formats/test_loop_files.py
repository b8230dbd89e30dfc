import math
import re

import numpy as np
import pytest

from starverify import InputError, read_network
from starverify.formats.loop.reader import parse_quantity, read_problem
from starverify.graph.loop.building import graph_of
from tests.loops import CART, write_problem


def read(folder, old="", new="", **options):
    assert old in CART
    return read_problem(write_problem(folder, CART.replace(old, new, 1)), read_network, **options)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"v"', '"vv"', "derivatives.x: unknown name 'vv'; did you mean 'v'?"),
        ('v = "u"', "", "derivatives.v: this state has no equation"),
        ('v = "u"', 'v = "u"\nz = "1"', "derivatives.z: this is no state"),
        ('v = "u"', 'v = "Y_0"', "derivatives.v: depends on Y_0"),
        ('"Y_0"', '"Y_1"', "controls.u: unknown name 'Y_1'"),
        ("steps = 4", 'steps = 4\ninputs = ["x"]', "inputs: the controller takes 2 inputs, but 1"),
        ("steps = 4", "step = 4", "step: unknown key; did you mean steps?"),
        ("steps = 4", "", "steps: missing"),
        ("steps = 4", "steps = 2.5", "steps: must be a whole number"),
        ("0.5", "0", "period: must be above 0"),
        ("0.5", "0,5", "not a TOML file"),
        ("[0.9, 1]", "[1, 0.9]", "initial.x: 1 is above 0.9"),
        ("[0.9, 1]", "[0, inf]", "initial.x: the size of a number"),
        ("[0.9, 1]", "1\nu = 0", "controls.u: this name is already in use"),
        ("[0.9, 1]", "1\npi = 0", "initial.pi: this name is reserved"),
        ("[derivatives]", "[next]\n[derivatives]", "either [derivatives] or [next], and not both"),
        ('"v"', '"v^2"', "derivatives.x: write a power as **"),
        ('"v"', '"v/(1 - 1)"', "derivatives.x: divides by zero"),
        ('"v"', '"(10**50)**1000"', "derivatives.x: the constants in"),
        ('"v"', '"1e999999999"', "derivatives.x: the size of a number"),
        ('"v"', "\"open('f', 'w')\"", "is no arithmetic expression"),
        ('"v"', '"v.real"', "is no arithmetic expression"),
        ('"v"', '"sinh(v)"', "unknown function 'sinh'"),
        ('"v"', f'"{"-" * 5000}v"', "nested too deeply"),
        ('"v"', '"""v # drag\n- x"""', "a comment must be outside the quotes"),
        ("x <= 1.1", "x", "require[1].that: 'x' is no condition"),
        ("x <= 1.1", "u <= 1", "require[1].that: depends on u"),
        ("x <= 1.1", "1 <= 2", "require[1].that: names no state"),
        ('1.1"', '1.1"\nat = 2.01', "require[1].at: lies past the horizon"),
        ('1.1"', '1.1"\nduring = [1, 3]', "require[1].during: lies past the horizon"),
        ('1.1"', '1.1"\nwhen = 1', "require[1].when: unknown key"),
    ],
    ids=lambda text: text[:30],
)
def test_a_mistake_gets_its_key_and_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, old, new)


@pytest.mark.parametrize(
    "that",
    [
        "x <= 1 or x >= 0",
        "not 2 <= x <= 1",
        "abs(x) >= 0",
        "sin(v) < 2",
        "x <= x",
        "x < 1 or 2*x >= 2",
    ],
)
def test_a_requirement_that_can_never_fail(tmp_path, that):
    with pytest.raises(InputError, match="can never fail"):
        read(tmp_path, "x <= 1.1", that)
    assert read(tmp_path, "x <= 1.1", that, allow_vacuous=True).requirements[0].text == that


@pytest.mark.parametrize("that", ["x < 1 or x > 1", "abs(x) > 0", "x <= 1 or v >= 0", "x*x*x >= 0"])
def test_a_requirement_that_can_fail(tmp_path, that):
    assert read(tmp_path, "x <= 1.1", that).requirements[0].text == that


@pytest.mark.parametrize(
    "text",
    [
        "-x**2 + 2**-v - 1_0.5e-1",
        "x/v/3 - 2*x*x*v",
        "min(x, v, 0.5) + max(abs(v), 1) * abs(-2)",
        "sqrt(x*x + 1) * tan(pi*v) + x**0.3 + v**-3 + v**0",
        "log(x) * exp(v) - tanh(cos(sin(x))) + atan(v)",
    ],
)
def test_an_expression_has_pythons_value(tmp_path, text):
    problem = read(tmp_path)
    graph = graph_of(problem.algebra, problem.states, [parse_quantity(text, problem)])
    expected = eval(text, vars(math) | {"x": 0.7, "v": -1.3})
    assert graph.evaluate(np.array([0.7, -1.3])) == pytest.approx([expected], rel=1e-13)


def test_decimals_are_exact(tmp_path):
    text = CART.replace("0.5", "0.1").replace("= 4", "= 3") + "at = 0.3"
    problem = read_problem(write_problem(tmp_path, text), read_network)
    assert problem.horizon == problem.period * 3
    assert not parse_quantity("0.1 + 0.2 - 0.3", problem).constant


def test_a_file_from_windows(tmp_path):
    path = write_problem(tmp_path, CART)
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_problem(path, read_network).states == ["x", "v"]

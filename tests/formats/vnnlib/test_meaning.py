"""Random formulas mean the same after reading as when they are evaluated directly."""

import contextlib
import operator
import re
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise
from unittest.mock import patch

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from starverify.errors import InputError
from starverify.formats.vnnlib import expansion

VARIABLES = ("X_0", "X_1", "Y_0", "Y_1")
ORDERS = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
    "=": operator.eq,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
ARITHMETIC |= {"min": min, "max": max, "xor": operator.xor}


def forms(operators, operands, least, most):
    return st.tuples(
        st.sampled_from(operators), st.lists(operands, min_size=least, max_size=most)
    ).map(lambda drawn: (drawn[0], *drawn[1]))


# Few and small numbers, so that points often lie on a boundary.
factors = st.sampled_from(["-2", "-1", "0.5", "1"])
atoms = st.sampled_from([*VARIABLES, "X_0", "-1", "0", "1"])
terms = st.recursive(
    atoms,
    lambda inner: (
        forms(["+", "-", "min", "max"], inner, 1, 3)
        | st.tuples(st.sampled_from("*/"), inner, factors)
        | forms(["abs"], inner, 1, 1)
        | st.tuples(st.just("ite"), forms([*ORDERS], atoms, 2, 2), inner, inner)
        | st.tuples(st.just("let"), st.sampled_from(VARIABLES), inner, inner)
    ),
    max_leaves=3,
)
formulas = st.recursive(
    forms([*ORDERS, "distinct"], terms, 2, 3) | st.sampled_from(["true", "false"]),
    lambda inner: (
        forms(["and", "or", "=>", "xor", "=", "distinct"], inner, 2, 3)
        | forms(["not"], inner, 1, 1)
        | forms(["ite"], inner, 3, 3)
        | st.tuples(st.just("let"), st.sampled_from(VARIABLES), terms, inner)
    ),
    max_leaves=4,
)
points = st.tuples(*[st.integers(-1, 1).map(Fraction)] * len(VARIABLES))


def spell(tree):
    if tree[0] == "let":
        return f"(let (({tree[1]} {spell(tree[2])})) {spell(tree[3])})"
    return tree if isinstance(tree, str) else f"({' '.join(map(spell, tree))})"


def evaluate(tree, values):
    if isinstance(tree, str):
        return values[tree] if tree in values else Fraction(tree)
    if tree[0] == "let":
        return evaluate(tree[3], values | {tree[1]: evaluate(tree[2], values)})
    head, operands = tree[0], [evaluate(operand, values) for operand in tree[1:]]
    if head == "-" and len(operands) == 1:
        return -operands[0]
    if head == "abs":
        return abs(operands[0])
    if head == "ite":
        return operands[1] if operands[0] else operands[2]
    if head in ARITHMETIC:
        return reduce(ARITHMETIC[head], operands)
    if head in ORDERS:
        return all(ORDERS[head](a, b) for a, b in pairwise(operands))
    return {
        "distinct": all(a != b for a, b in combinations(operands, 2)),
        "and": all(operands),
        "or": any(operands),
        "not": not operands[0],
        "=>": not all(operands[:-1]) or operands[-1],
    }[head]


def is_unsafe(case, x, y):
    region = case.region
    return (
        all(
            low <= value <= high
            for low, value, high in zip(region.lower, x, region.upper, strict=True)
        )
        and all(x[i] != region.lower[i] for i in region.open_below)
        and all(x[i] != region.upper[i] for i in region.open_above)
        and all(constraint.holds(x, y, y) for constraint in region.constraints)
        and any(all(c.holds(x, y, y) for c in alternative) for alternative in case.alternatives)
    )


@settings(max_examples=200)
@given(formulas, st.lists(points, min_size=8, max_size=8))
def test_reading_agrees_with_direct_evaluation(read, formula, sample):
    try:
        with patch.object(expansion, "MAX_ALTERNATIVES", 200):
            stated, negated = read(spell(formula)), read(spell(("not", formula)))
    except InputError as error:
        assume("200 alternatives" not in str(error))
        raise
    for point in sample:
        values = {"true": True, "false": False, **dict(zip(VARIABLES, point, strict=True))}
        expected = evaluate(formula, values)
        assert any(is_unsafe(case, point[:2], point[2:]) for case in stated.cases) == expected
        assert any(is_unsafe(case, point[:2], point[2:]) for case in negated.cases) != expected
    assert len({case.region for case in stated.cases}) == len(stated.cases)


@given(st.integers(0, 200), st.integers(0, 5), st.text('()[]|";,.-e0 \nX', max_size=3))
def test_a_damaged_file_is_read_or_refused(read_text, edge, start, length, inserted):
    for name in ("version_2.vnnlib", "spellings.vnnlib"):
        text = (edge / name).read_text(encoding="utf-8")
        with contextlib.suppress(InputError):
            assert read_text(text[:start] + inserted + text[start + length :]).input_size > 0


EVERY_FEATURE = """(vnnlib-version <2.0>)
(declare-network f (declare-input X Real [2]) (declare-hidden H Real [1] "h")
  (declare-output Y Real []))
(declare-network g (equal-to f) (declare-input U Real [2]) (declare-output V Real []))
(define-const e Real 0.5)
(define-fun near ((a Real) (b Real)) Bool (<= (abs (- a b)) e))
(assert (and (near X[0] 0) (== X[1] 1) (near U[0] X[0]) (== U[1] X[1])))
(assert (let ((d (- Y V))) (! (xor (> (ite (< d 0) H[0] d) e) (= true (!= d 1))) :named n)))"""
TOKENS = re.findall(r"[()]|[^\s()]+", EVERY_FEATURE)
places = st.integers(0, len(TOKENS) - 1)


@settings(max_examples=300)
@given(st.lists(st.tuples(places, st.sampled_from([*TOKENS, "", "()", "(e)"])), max_size=3))
def test_a_query_with_other_tokens_is_read_or_refused(read_text, changes):
    tokens = list((dict(enumerate(TOKENS)) | dict(changes)).values())
    with contextlib.suppress(InputError) if changes else contextlib.nullcontext():
        assert read_text(" ".join(tokens)).input_size > 0

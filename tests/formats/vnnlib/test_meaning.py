"""Random formulas mean the same after reading as when they are evaluated directly."""

import contextlib
import operator
from fractions import Fraction
from functools import reduce
from itertools import combinations, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from starverify.errors import InputError

VARIABLES = ("X_0", "X_1", "Y_0", "Y_1")
ORDERS = {
    "<=": operator.le,
    "<": operator.lt,
    ">=": operator.ge,
    ">": operator.gt,
    "=": operator.eq,
}
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def forms(operators, operands, least, most):
    return st.tuples(
        st.sampled_from(operators), st.lists(operands, min_size=least, max_size=most)
    ).map(lambda drawn: (drawn[0], *drawn[1]))


# Few and small numbers, so that points often lie on a boundary.
factors = st.sampled_from(["-2", "-1", "0.5", "1"])
terms = st.recursive(
    st.sampled_from([*VARIABLES, "X_0", "-1", "0", "1"]),
    lambda inner: forms("+-", inner, 1, 3) | st.tuples(st.sampled_from("*/"), inner, factors),
    max_leaves=3,
)
formulas = st.recursive(
    forms([*ORDERS, "distinct"], terms, 2, 3) | st.sampled_from(["true", "false"]),
    lambda inner: forms(["and", "or", "=>"], inner, 2, 3) | forms(["not"], inner, 1, 1),
    max_leaves=5,
)
points = st.tuples(*[st.integers(-1, 1).map(Fraction)] * len(VARIABLES))


def spell(tree):
    return tree if isinstance(tree, str) else f"({' '.join(map(spell, tree))})"


def evaluate(tree, values):
    if isinstance(tree, str):
        return values[tree] if tree in values else Fraction(tree)
    head, operands = tree[0], [evaluate(operand, values) for operand in tree[1:]]
    if head == "-" and len(operands) == 1:
        return -operands[0]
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
    stated, negated = read(spell(formula)), read(spell(("not", formula)))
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

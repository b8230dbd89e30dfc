"""A property as VNN-LIB 1.0, in the plain shapes of VNN-COMP, since some tools read no others."""

from collections.abc import Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction

from starverify.graph.property import Constraint, Property, Region

# Enough to tell any two float64 apart.
_BOX_DIGITS = 17
_EXACT_DIGITS = 400


def vnnlib_text(unsafe: Property, comments: Sequence[str] = ()) -> str:
    """A bound of the box with more than 17 digits is rounded outward. All else is exact."""
    regions = [list(_region(case.region)) for case in unsafe.cases]
    outcomes = [
        [list(map(_comparison, alternative)) for alternative in case.alternatives]
        for case in unsafe.cases
    ]
    if outcomes and all(each == outcomes[0] for each in outcomes):
        assertions = [
            *("; The inputs.", *_any_of(regions), ""),
            *("; The outputs that are unsafe.", *_any_of(outcomes[0])),
        ]
    else:
        cases = zip(regions, outcomes, strict=True)
        pairs = [region + outcome for region, options in cases for outcome in options]
        assertions = ["; The inputs and outputs that are unsafe together.", *_any_of(pairs)]
    paragraphs = [
        [f"; {line}" for comment in comments for line in comment.splitlines()],
        [f"(declare-const X_{index} Real)" for index in range(unsafe.input_size)],
        [f"(declare-const Y_{index} Real)" for index in range(unsafe.output_size)],
        assertions,
    ]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def _any_of(conjunctions: Sequence[Sequence[str]]) -> list[str]:
    if not conjunctions:
        return ["(assert false)"]
    if len(conjunctions) == 1:
        return [f"(assert {comparison})" for comparison in conjunctions[0]]
    return ["(assert (or", *(f"    (and {' '.join(each)})" for each in conjunctions), "))"]


def _region(region: Region) -> Iterator[str]:
    down, up = Context(_BOX_DIGITS, ROUND_FLOOR), Context(_BOX_DIGITS, ROUND_CEILING)
    for index, (lower, upper) in enumerate(zip(region.lower, region.upper, strict=True)):
        above = ">" if index in region.open_below else ">="
        below = "<" if index in region.open_above else "<="
        yield f"({above} X_{index} {_digits(down.divide(*lower.as_integer_ratio()))})"
        yield f"({below} X_{index} {_digits(up.divide(*upper.as_integer_ratio()))})"
    yield from map(_comparison, region.constraints)


def _comparison(constraint: Constraint) -> str:
    """With each term on the side where its coefficient is positive."""
    terms = [(f"X_{index}", factor) for index, factor in constraint.inputs]
    terms += [(f"Y_{index}", factor) for index, factor in constraint.outputs]
    left = [_product(name, factor) for name, factor in terms if factor > 0]
    right = [_product(name, -factor) for name, factor in terms if factor < 0]
    relation, bound = "<" if constraint.strict else "<=", constraint.bound
    if not left:
        left, right, relation, bound = right, [], relation.replace("<", ">"), -bound
    if bound or not right:
        right.append(_number(bound))
    return f"({relation} {_sum(left)} {_sum(right)})"


def _sum(terms: Sequence[str]) -> str:
    return terms[0] if len(terms) == 1 else f"(+ {' '.join(terms)})"


def _product(name: str, factor: Fraction) -> str:
    return name if factor == 1 else f"(* {_number(factor)} {name})"


def _number(value: Fraction) -> str:
    decimal = Context(_EXACT_DIGITS).divide(*value.as_integer_ratio())
    return _digits(decimal) if decimal == value else f"(/ {value.numerator} {value.denominator})"


def _digits(number: Decimal) -> str:
    text = f"{number:f}"
    return text if "." in text else f"{text}.0"

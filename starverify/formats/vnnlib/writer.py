"""Writes VNN-LIB 1.0 in the simple forms that VNN-COMP uses, since some tools read no others."""

from collections.abc import Callable, Iterator, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from typing import TypeAlias

from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.formats.vnnlib.formulas import Bound, Comparison
from starverify.graph.property import Case, Property, Region

VariableName: TypeAlias = Callable[[Variable], str]

# Enough to tell any two float64 apart.
_BOX_DIGITS = 17
_EXACT_DIGITS = 400


def vnnlib_text(unsafe: Property, comments: Sequence[str] = ()) -> str:
    """A bound of the box with more than 17 digits is rounded outward. All else is exact."""
    # Readers need a bounded region even if nothing is unsafe.
    origin = (Fraction(0),) * unsafe.input_size
    cases = unsafe.cases or [Case(Region(origin, origin), ())]
    regions = [list(_region(case.region)) for case in cases]
    outcomes = [
        [list(map(comparison_text, alternative)) for alternative in case.alternatives]
        for case in cases
    ]
    if all(each == outcomes[0] for each in outcomes):
        assertions = [
            *("; The inputs.", *_any_of(regions), ""),
            *("; The outputs that are unsafe.", *_any_of(outcomes[0])),
        ]
    else:
        both = zip(regions, outcomes, strict=True)
        pairs = [region + outcome for region, options in both for outcome in options]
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
    yield from map(comparison_text, region.constraints)


def comparison_text(comparison: Comparison, name_of: VariableName = flat_name) -> str:
    """With each term on the side where its coefficient is positive."""
    if isinstance(comparison, Bound):
        relation = "><"[comparison.is_upper] + "=" * (not comparison.strict)
        name = name_of(Variable(False, comparison.position))
        return f"({relation} {name} {_number(comparison.value)})"
    terms = [(name_of(Variable(False, index)), factor) for index, factor in comparison.inputs]
    terms += [(name_of(Variable(True, index)), factor) for index, factor in comparison.outputs]
    left = [_product(name, factor) for name, factor in terms if factor > 0]
    right = [_product(name, -factor) for name, factor in terms if factor < 0]
    relation, bound = "<" if comparison.strict else "<=", comparison.bound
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

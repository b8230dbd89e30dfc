"""Whether one input region lies within another."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction

from starverify.graph.building.builder import GraphBuilder
from starverify.graph.property import Case, Constraint, Region
from starverify.methods.problem import Problem, pre_activation
from starverify.sets.convex import Star


def find_excess(inner: Region, outer: Region) -> str | None:
    """None if it is proved that `inner` lies in `outer`, and else a reason why it may not.

    The box of `inner` must lie in that of `outer`. Strict bounds count as closed, as in a walk.
    """
    sides = zip(inner.lower, inner.upper, outer.lower, outer.upper, strict=True)
    for index, (lower, upper, least, most) in enumerate(sides):
        if lower < least or upper > most:
            wanted, held = _interval(lower, upper), _interval(least, most)
            return f"X_{index} has the range {wanted}, and in the set {held}"
    unproved = tuple(each for each in outer.constraints if min(_limits(each, inner)) > each.bound)
    if unproved and not _holds_throughout(unproved, inner):
        return "the set has a constraint between inputs that the property does not imply"
    return None


def _limits(constraint: Constraint, region: Region) -> Iterator[Fraction]:
    """Exact upper bounds on the constraint's left side: from the box, and from rows like it."""
    terms = constraint.inputs
    yield sum((max(a * region.lower[i], a * region.upper[i]) for i, a in terms), Fraction(0))
    for other in region.constraints:
        if terms and len(other.inputs) == len(terms):
            ratio = terms[0][1] / other.inputs[0][1]
            if ratio > 0 and tuple((i, ratio * a) for i, a in other.inputs) == terms:
                yield ratio * other.bound


def _holds_throughout(constraints: tuple[Constraint, ...], region: Region) -> bool:
    builder = GraphBuilder(len(region.lower))
    no_network = builder.finish(builder.input)
    try:
        inputs = Problem.from_case(no_network, Case(region, ())).inputs
        cuts = Problem.from_case(
            no_network, Case(replace(region, constraints=constraints), ())
        ).cuts
    except OverflowError:
        return False
    margins = pre_activation(cuts, [inputs.zonotope]).with_variables(inputs.zonotope.variables)
    return bool((Star(margins, inputs.predicate).ranges().upper <= 0).all())


def _interval(lower: Fraction, upper: Fraction) -> str:
    return f"[{_decimal(lower)}, {_decimal(upper)}]"


def _decimal(number: Fraction) -> Decimal:
    return Decimal(number.numerator) / number.denominator

"""Why a counterexample is one: the conditions that it fails, and by how much."""

from collections.abc import Sequence
from fractions import Fraction
from sys import float_info

from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.formats.vnnlib.names import Quantity, quantities_of
from starverify.formats.vnnlib.phrasing import Phrase, terms_of
from starverify.graph.property import Case, Constraint, Property
from starverify.verification.result import Counterexample, Failure, Miss, Value


def failure_of(unsafe: Property, cases: Sequence[Case], found: Counterexample) -> Failure | None:
    """`cases` are the property's, as they were verified. Of several failures, the largest."""

    def exact(variable: Variable) -> Fraction:
        # An input counts as it is printed, and an output as it was computed.
        if variable.is_output:
            return Fraction(found.output[variable.position])
        return Fraction(str(found.input[variable.position]))

    def excess(constraint: Constraint) -> Fraction:
        return constraint.bound - sum(factor * exact(each) for each, factor in terms_of(constraint))

    def holds(constraint: Constraint) -> bool:
        return excess(constraint) > 0 if constraint.strict else excess(constraint) >= 0

    met = [
        (case, alternative)
        for case in cases_around(cases, found)
        for alternative in case.alternatives
        if all(map(holds, alternative))
    ]
    if not met:
        return None
    case, alternative = max(met, key=lambda each: min(map(excess, each[1]), default=Fraction(0)))
    quantities, misses = quantities_of(unsafe), []
    for constraint in alternative:
        phrase = Phrase.of(constraint, quantities)
        text = phrase.negated().text(is_flipped=True)
        misses.append(Miss(text, _float(excess(constraint) / phrase.unit)))
    values = []
    for variable in sorted({*quantities, *(v for each in alternative for v, _ in terms_of(each))}):
        name, mean, scale = quantities.get(variable) or Quantity(flat_name(variable))
        values.append(Value(flat_name(variable), name, _float(mean + scale * exact(variable))))
    if (label := _label(case, unsafe.output_size)) is None:
        return Failure(tuple(misses), tuple(values))
    [winner] = (index for index, _ in alternative[0].outputs if index != label)
    return Failure(tuple(misses), tuple(values), label, winner)


def cases_around(cases: Sequence[Case], found: Counterexample) -> Sequence[Case]:
    """Those whose region holds the counterexample's input."""
    if len(cases) == 1:
        return cases
    point = [Fraction(str(value)) for value in found.input]

    def holds(case: Case) -> bool:
        region = case.region
        ends = zip(region.lower, point, region.upper, strict=True)
        return (
            all(lower <= value <= upper for lower, value, upper in ends)
            and all(point[index] > region.lower[index] for index in region.open_below)
            and all(point[index] < region.upper[index] for index in region.open_above)
            and region.cuts_hold(point)
        )

    return list(filter(holds, cases))


def _label(case: Case, outputs: int) -> int | None:
    """The output that must be the highest, or the lowest, if that is all that the case says."""
    pairs = set()
    for alternative in case.alternatives:
        if len(alternative) != 1 or alternative[0].inputs or alternative[0].bound:
            return None
        terms = sorted(alternative[0].outputs, key=lambda term: -term[1])
        if len(terms) != 2 or terms[0][1] != -terms[1][1]:
            return None
        pairs.add((terms[0][0], terms[1][0]))
    labels = (set(side) for side in zip(*pairs, strict=True) if len(pairs) == outputs - 1)
    return next((side.pop() for side in labels if len(side) == 1), None)


def _float(value: Fraction) -> float:
    largest = Fraction(float_info.max)
    return float(min(max(value, -largest), largest))

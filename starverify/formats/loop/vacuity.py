"""Find a requirement that holds in every state, which is nearly always a typo."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import islice, product

from starverify.graph.loop.expressions import Algebra, Expression
from starverify.graph.loop.problem import Comparison, Junction, Requirement

_MOST_WAYS = 256


def never_fails(requirement: Requirement, algebra: Algebra) -> bool:
    """It compares only limits on the same expression, so it misses subtler cases."""
    ways = list(_ways_to_fail(requirement.condition))
    comparisons = ([requirement.comparisons[index] for index in way] for way in ways)
    return all(_contradict(each, algebra) for each in comparisons)


def _ways_to_fail(condition: Junction | int) -> Iterator[tuple[int, ...]]:
    """Sets of comparisons, such that all of one set fail whenever the condition does."""
    if isinstance(condition, int):
        yield (condition,)
    elif condition.needs_all:
        for part in condition.parts:
            yield from _ways_to_fail(part)
    else:
        choices = list(islice(product(*map(_ways_to_fail, condition.parts)), _MOST_WAYS + 1))
        yield from (sum(each, ()) for each in choices) if len(choices) <= _MOST_WAYS else [()]


def _contradict(failing: Sequence[Comparison], algebra: Algebra) -> bool:
    # For each expression, its lower and its upper limits. A nudge of 1 or -1 leaves the end out.
    limits: dict[Expression, tuple[list[tuple[Fraction | float, int]], ...]] = {}
    for comparison in failing:
        terms = tuple(term for term in comparison.margin.terms if term[1])
        scale = terms[0][1] if terms else Fraction(1)
        subject = Expression(terms=terms) * (1 / scale)
        lower, upper = limits.setdefault(
            subject, tuple([(e, 0)] for e in algebra.range_of(subject))
        )
        end, nudge = -comparison.margin.constant / scale, int(not comparison.is_strict)
        if scale > 0:
            upper.append((end, -nudge))
        else:
            lower.append((end, nudge))
    return any(max(lower) > min(upper) for lower, upper in limits.values())

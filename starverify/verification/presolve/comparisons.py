"""A comparison of two final outputs that holds up to rounding, restated on their scores z.

Rounding can tie two outputs whose scores differ. That takes scores that are close, or outputs that
are both saturated, so one comparison becomes several alternatives.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise
from math import floor, inf, log
from typing import NamedTuple, Self, TypeAlias

from starverify.graph.composites.softmax import LogSoftmax, Softmax
from starverify.graph.operators.smooth import CONCAVE, CONVEX, SmoothActivation
from starverify.graph.property import Constraint, collected

Alternative: TypeAlias = tuple[Constraint, ...]

# Anything looser than this is no comparison with rounding, and restating it would lose too much.
_MOST_SLACK, _MOST_GAP = Fraction(1, 2**10), Fraction(1, 2**18)
# A score is far behind if another in its row leads it by a number between these two.
_LEAST_LEAD, _MOST_LEAD = 16, 64
# An S-shaped function is cut where its values are these shares of its range from either end.
_DEPTHS = Fraction(1, 2**17), Fraction(1, 2**12), Fraction(1, 2**6)


class Comparison(NamedTuple):
    """`y[low] <= ratio * y[high] + bound`."""

    low: int
    high: int
    ratio: Fraction
    bound: Fraction

    @classmethod
    def of(cls, constraint: Constraint) -> Self | None:
        if constraint.inputs or len(constraint.outputs) != 2 or constraint.bound < 0:
            return None
        (high, negative), (low, positive) = sorted(constraint.outputs, key=lambda term: term[1])
        if not negative < 0 < positive:
            return None
        return cls(low, high, -negative / positive, constraint.bound / positive)

    @property
    def is_exact(self) -> bool:
        return self.ratio == 1 and not self.bound


def through_softmax(
    softmax: Softmax | LogSoftmax, alternatives: Sequence[Alternative]
) -> list[Alternative] | None:
    """None unless each condition on the outputs is a comparison within a row."""
    restated, loose, lead = [], [], _MOST_LEAD
    for alternative in alternatives:
        constraints, pairs = [each for each in alternative if not each.outputs], set()
        for each in (Comparison.of(each) for each in alternative if each.outputs):
            if not each or each.low // softmax.length != each.high // softmax.length:
                return None
            slack, own_lead = _slack_in_softmax(softmax, each)
            if not 0 <= slack <= _MOST_SLACK or own_lead < _LEAST_LEAD:
                return None
            constraints.append(_lead_at_most(each.low, each.high, slack))
            pairs.add((each.low, each.high))
            lead = min(lead, own_lead)
        restated.append(tuple(constraints))
        loose.append((pairs, len(alternative) == 1))
    return restated + list(dict.fromkeys(_far_behind(softmax.length, loose, lead)))


def _slack_in_softmax(softmax: Softmax | LogSoftmax, each: Comparison) -> tuple[Fraction, int]:
    """`z[low] - z[high]` is at most the first, unless some score leads both by the second."""
    if isinstance(softmax, LogSoftmax):
        most = _MOST_LEAD + softmax.length.bit_length()
        return (each.bound + abs(1 - each.ratio) * most) / each.ratio, _MOST_LEAD
    # Short of that lead, `bound` is at most this share of y[low]. And log(x) <= x - 1.
    share = Fraction(1, 2**20)
    room = share / (each.bound * softmax.length) if each.bound else inf
    return each.ratio / (1 - share) - 1, floor(min(log(min(room, 1e99)) - 1, _MOST_LEAD))


def _far_behind(
    length: int, comparisons: Sequence[tuple[set[tuple[int, int]], bool]], lead: int
) -> Iterator[Alternative]:
    """Alternatives in which a third score leads both scores of a comparison, so that they may tie.

    `comparisons` has the (low, high) pairs of each alternative, and whether it is that one pair and
    nothing more. A case that such an alternative already holds is left out.
    """
    covered = {pair for pairs, is_alone in comparisons if is_alone for pair in pairs}
    possible: dict[int, set[int]] = {}
    for pairs, _ in comparisons:
        for low, high in pairs:
            start = low - low % length
            if low not in possible:
                row = range(start, start + length)
                possible[low] = {other for other in row if (low, other) not in covered}
            for leader in sorted(possible[low] - {low, high}):
                # The row's highest score is not behind, so its own comparisons hold for the scores.
                if not ({(leader, low), (leader, high)} & pairs or (high, leader) in covered):
                    yield tuple(
                        _lead_at_most(each, leader, Fraction(-lead)) for each in (low, high)
                    )


def through_saturating(activation: SmoothActivation, each: Comparison) -> list[Alternative] | None:
    """An alternative for each stretch that `z[high]` may lie in. None unless it is S-shaped."""
    if not activation.image or activation.stretches[::2] != (CONVEX, CONCAVE):
        return None
    least, most = activation.image
    if most - least == inf:
        return None
    gap = each.bound + abs(each.ratio - 1) * Fraction(max(-least, most))
    if gap > _MOST_GAP * Fraction(most - least):
        return None
    cuts = _cuts(activation, gap)
    middle = len(_DEPTHS) - 1
    alternatives: list[Alternative] = [
        (_at_most(each.low, 1, cuts[0].reach),),
        (_at_most(each.high, -1, -cuts[-1].below),),
    ]
    for index, (left, right) in enumerate(pairwise(cuts)):
        # The lead that the gap allows is least at the steepest point, and grows to either side.
        lead = max(cut.reach - cut.below for cut in (left, right))
        where = [_at_most(each.high, 1, right.above)] * (index < middle)
        where += [_at_most(each.high, -1, -left.below)] * (index > middle)
        alternatives.append((_lead_at_most(each.low, each.high, lead), *where))
    return alternatives


class _Cut(NamedTuple):
    """Bounds on the score that gives some value, and on that for the value plus the gap."""

    below: Fraction
    above: Fraction
    reach: Fraction


@lru_cache(8)
def _cuts(activation: SmoothActivation, gap: Fraction) -> list[_Cut]:
    assert activation.image
    least, most = map(Fraction, activation.image)
    shares = (*_DEPTHS, *(1 - depth for depth in reversed(_DEPTHS)))
    values = (least + share * (most - least) for share in shares)
    arguments = (((value, -1), (value, 1), (value + gap, 1)) for value in values)
    return [_Cut(*(Fraction(activation.preimage(*pair)) for pair in each)) for each in arguments]


def _lead_at_most(first: int, second: int, lead: Fraction) -> Constraint:
    return Constraint((), collected([(first, Fraction(1)), (second, Fraction(-1))]), lead)


def _at_most(index: int, sign: int, bound: Fraction) -> Constraint:
    return Constraint((), ((index, Fraction(sign)),), bound)

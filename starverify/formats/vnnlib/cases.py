"""Turns a formula into cases: one for each distinct input region."""

from functools import partial
from typing import NamedTuple

from starverify.formats.vnnlib.bounds import Bounds
from starverify.formats.vnnlib.enclosure import UnboundedError, enclose
from starverify.formats.vnnlib.expansion import Conjunction, Expansion
from starverify.formats.vnnlib.formulas import Bound, Formula
from starverify.formats.vnnlib.limits import MAX_BOX_ENTRIES, MAX_ENCLOSURE_TERMS, Quota
from starverify.formats.vnnlib.propagation import propagate
from starverify.graph.property import Case, Constraint, Region


class _Group(NamedTuple):
    """The branches that have one input region. `bounds` has only those beyond the shared ones."""

    bounds: Bounds
    relations: Conjunction
    alternatives: dict[frozenset[int], Conjunction]


def build_cases(formula: Formula, input_size: int) -> tuple[Case, ...]:
    """Raises UnboundedError for a region that has no finite box."""
    expansion = Expansion(formula)
    shared = Bounds(expansion.shared_bounds)
    if shared.contradict(shared.lower):
        return ()
    groups = _group_by_region(expansion, shared)
    boxes = Quota(MAX_BOX_ENTRIES, "the input regions have more than {limit} inputs in all")
    boxes.spend(len(groups) * input_size)
    enclosing = Quota(
        MAX_ENCLOSURE_TERMS,
        "too many inputs are bounded only by constraints between inputs; "
        "give each input a lower and an upper bound",
    )

    def look_up(numbers: Conjunction) -> tuple[Constraint, ...]:
        return tuple(expansion.constraints[number] for number in dict.fromkeys(numbers))

    can_be_unsafe = any(group.alternatives for group in groups)
    cases = []
    for group in groups:
        try:
            region = _region(shared, group.bounds, look_up(group.relations), input_size, enclosing)
        except UnboundedError:
            # A region with nothing unsafe may be unbounded, provided that another one is unsafe.
            if group.alternatives or not can_be_unsafe:
                raise
            continue
        if region is not None:
            always_unsafe = frozenset() in group.alternatives
            alternatives = [()] if always_unsafe else group.alternatives.values()
            cases.append(Case(region, tuple(map(look_up, alternatives))))
    return tuple(cases)


def _group_by_region(expansion: Expansion, shared: Bounds) -> list[_Group]:
    groups: dict[tuple[frozenset[Bound], frozenset[int]], _Group] = {}
    for branch in expansion.branches:
        bounds = Bounds(bound for bound in branch.bounds if not shared.implies(bound))
        key = frozenset(bounds), frozenset(branch.relations)
        group = groups.setdefault(key, _Group(bounds, tuple(branch.relations), {}))
        for alternative in branch.alternatives:
            group.alternatives.setdefault(frozenset(alternative), alternative)
    return list(groups.values())


def _region(
    shared: Bounds, own: Bounds, relations: tuple[Constraint, ...], size: int, quota: Quota
) -> Region | None:
    """The region with a finite box, or None if that box is empty."""
    bounds = shared.tightened(own)
    if bounds.contradict(bound.position for bound in own):
        return None
    for derive in (propagate, partial(enclose, size=size, quota=quota)):
        if derived := derive(bounds, relations):
            bounds = bounds.tightened(derived)
            if bounds.contradict(bound.position for bound in derived):
                return None
    return bounds.region(relations)

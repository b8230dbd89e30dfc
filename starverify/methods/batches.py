"""Searches that hand over their stars, and the search that looks at them where they are made."""

from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from starverify.methods.propagation import Propagation
from starverify.methods.solver import Solver
from starverify.parallel.work import Budget
from starverify.sets.stars import Stars
from starverify.sets.zonotope import Zonotope

Found = TypeVar("Found")


class Batch(NamedTuple):
    """Output stars, whose first variables are those of the input star."""

    stars: Stars
    lps: int
    settled: float


class Source(Protocol):
    """As a `Search`, whose findings are the stars of one reachable set."""

    def roots(self) -> list[Any]: ...

    def collect(self, nodes: list[Any], budget: Budget) -> tuple[Batch, list[Any]]: ...


@dataclass(frozen=True, eq=False)
class ReachableSet:
    """The stars over some region. Their first variables give the input through `inputs`."""

    source: Source
    inputs: Zonotope


@dataclass(frozen=True)
class Examined(Generic[Found]):
    """`check_seconds` is the part of `seconds` that went on finding `found`."""

    stars: int
    lps: int
    settled: float
    seconds: float
    check_seconds: float
    found: Found


@dataclass(frozen=True, eq=False)
class Examination(Generic[Found]):
    """The search that gives each batch to `examine`, with the deadline. It finds None if late."""

    source: Source
    examine: Callable[[Stars, float], Found]

    def roots(self) -> list[Any]:
        return self.source.roots()

    def advance(self, nodes: list[Any], budget: Budget) -> tuple[Examined[Found] | None, list[Any]]:
        start = monotonic()
        batch, unfinished = self.source.collect(list(nodes), budget)
        reached = monotonic()
        try:
            found = self.examine(batch.stars, budget.deadline)
        except TimeoutError:
            return None, nodes
        end = monotonic()
        # LPs that the deadline cut short give sound bounds, but not those of the method.
        if end > budget.deadline:
            return None, nodes
        times = end - start, end - reached
        return Examined(len(batch.stars), batch.lps, batch.settled, *times, found), unfinished


@dataclass(frozen=True, eq=False)
class OneStar:
    """The source for an approximate method."""

    method: Propagation

    def roots(self) -> list[None]:
        return [None]

    def collect(self, nodes: list[None], budget: Budget) -> tuple[Batch, list[None]]:
        solver = Solver(budget.deadline)
        node = self.method.through(len(self.method.problem.network.layers) - 1, solver)
        return Batch(Stars.of(node.last), solver.lps, 1.0), []

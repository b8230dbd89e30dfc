"""Stream output stars, in batches, to a consumer that runs in the same worker."""

from collections.abc import Callable
from copy import copy
from time import monotonic
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from starverify.errors import InputError
from starverify.frozen import frozen
from starverify.methods.problem import BatchFindings
from starverify.methods.propagation import Propagation
from starverify.methods.solver import Solver
from starverify.parallel.work import Budget
from starverify.sets.convex import Zonotope
from starverify.sets.stars import Stars

Value = TypeVar("Value")


class Batch(NamedTuple):
    """Output stars, whose first variables are those of the input star."""

    stars: Stars
    lps: int
    settled: float


class StarSource(Protocol):
    """Like a `Search`, but it produces the stars of one reachable set."""

    def roots(self) -> list[Any]: ...

    def collect(self, nodes: list[Any], budget: Budget) -> tuple[Batch, list[Any]]: ...


@frozen
class ReachableSet:
    """The stars over some region. Their first variables give the input through `inputs`."""

    source: StarSource
    inputs: Zonotope


@frozen
class BatchSearch(Generic[Value]):
    """Gives each batch to `consume`, with the deadline. Past the deadline it finds None."""

    source: StarSource
    consume: Callable[[Stars, float], Value]

    def roots(self) -> list[Any]:
        return self.source.roots()

    def advance(
        self, nodes: list[Any], budget: Budget
    ) -> tuple[BatchFindings[Value] | None, list[Any]]:
        start = monotonic()
        batch, unfinished = self.source.collect(list(nodes), budget)
        reached = monotonic()
        try:
            value = self.consume(batch.stars, budget.deadline)
        except TimeoutError:
            return None, nodes
        end = monotonic()
        # LPs that the deadline cut short give sound bounds, but looser ones than the method's.
        if end > budget.deadline:
            return None, nodes
        times = end - start, end - reached
        return BatchFindings(len(batch.stars), batch.lps, batch.settled, *times, value), unfinished

    def __copy__(self) -> "BatchSearch[Value]":
        # The source holds the caches, which a copy must not share.
        return BatchSearch(copy(self.source), self.consume)


@frozen
class SingleStarSource:
    """The one output star of an approximate method."""

    method: Propagation

    def roots(self) -> list[None]:
        return [None]

    def collect(self, nodes: list[None], budget: Budget) -> tuple[Batch, list[None]]:
        solver = Solver(budget.deadline)
        layers = self.method.problem.network.layers
        try:
            node = self.method.through(len(layers) - 1, solver)
        except OverflowError:
            raise InputError(
                "there is no bounded set: on this method's bounds, a function such as a logarithm "
                "or a quotient may be undefined or above 1e15; try a smaller region, or "
                "-m abstract-domain"
            ) from None
        return Batch(Stars.of(node.last), solver.lps, 1.0), []

"""The compiled parts of branch and bound. Each class is described in its own module."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias, cast

from starverify.arithmetic import Matrix, Vector
from starverify.kernel.bab import (
    branching_heuristic,
    pgd,
    relaxed_star,
    strong_branching,
    subdomain,
)
from starverify.kernel.base import Layer, compile_layers

# The places in the last layer of the margins that must all be at most zero.
Alternative: TypeAlias = tuple[int, ...]
Alternatives: TypeAlias = tuple[Alternative, ...]


class InputPolytope(Protocol):
    def assign(self, matrix: Matrix, bound: Vector, lower: Vector, upper: Vector) -> None: ...


class Subdomain(Protocol):
    polytope: InputPolytope
    deadline: float

    def save(self) -> bytes: ...
    def load(self, state: bytes) -> None: ...
    def tighten(self, steps: int, by_lp: bool) -> int: ...
    def relax(self) -> int: ...
    def refute(self, alternatives: Alternatives, steps: int, with_cuts: bool) -> Alternatives: ...
    def bound(self, alternatives: Alternatives) -> float: ...
    def bisect(self, variable: int) -> tuple[bytes, bytes]: ...
    def split(self, index: int, place: int, point: float) -> tuple[bytes, bytes]: ...
    def box(self) -> tuple[Vector, Vector]: ...
    def count_lps(self) -> int: ...


class BranchingHeuristic(Protocol):
    def choose_input(self, alternatives: Alternatives) -> tuple[int, float, bool]: ...
    def choose_neuron(self, alternatives: Alternatives) -> tuple[int, int, float]: ...
    def try_points(self, alternatives: Alternatives) -> float: ...
    def point(self) -> Vector: ...


class Justifier(Protocol):
    neurons: int

    def places(self) -> list[int]: ...
    def root(self, lower: Vector, upper: Vector) -> bytes: ...
    def sweep(self) -> bytes: ...
    def narrow(self, alternative: Alternative) -> tuple[bytes, bool]: ...
    def middle(self, variable: int) -> float: ...


class RelaxedStar(Protocol):
    whole: bytes
    count: int
    noise: float

    def solve(self, node: bytes, deadline: float) -> float: ...
    def resolution(self) -> float: ...
    def point(self) -> Vector: ...
    def impose(self, subdomain: Subdomain) -> None: ...


class StrongBranching(Protocol):
    def split(self, star: RelaxedStar, is_flat: bool, any_unstable: bool) -> tuple[bytes, ...]: ...
    def give_credit(self, star: RelaxedStar, neurons: list[int]) -> None: ...


class PGD(Protocol):
    def attack(
        self, alternatives: Alternatives, hint: Vector | None, seed: int
    ) -> Vector | None: ...


def new_subdomain(layers: Sequence[Layer], variables: int) -> Subdomain:
    """The last of `layers` gives the margins."""
    return cast(Subdomain, subdomain.Subdomain(compile_layers(layers, variables)))


def new_heuristic(of: Subdomain) -> BranchingHeuristic:
    return cast(BranchingHeuristic, branching_heuristic.BranchingHeuristic(of))


def new_justifier(of: Subdomain, radii: Vector, uses_intervals: bool, slack: float) -> Justifier:
    from starverify.kernel.bab import justifier

    return cast(Justifier, justifier.Justifier(of, radii, uses_intervals, slack))


def new_pgd(of: Subdomain) -> PGD:
    return cast(PGD, pgd.PGD(of))


def new_strong_branching(of: Subdomain) -> StrongBranching:
    return cast(StrongBranching, strong_branching.StrongBranching(of))


def new_relaxed_star(of: Subdomain, alternative: Alternative) -> RelaxedStar:
    return cast(RelaxedStar, relaxed_star.RelaxedStar(of, alternative))

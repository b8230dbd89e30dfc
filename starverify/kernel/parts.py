"""The compiled pieces of branch and bound. Each is described where it is written."""

from collections.abc import Sequence
from typing import Protocol, TypeAlias, cast

from starverify.arithmetic import Matrix, Vector
from starverify.kernel.compiled import advisor, brancher, part, relaxed_star
from starverify.kernel.shapes import Layer, compile_layers

# The places in the last layer of the margins that must all be at most zero.
Alternative: TypeAlias = tuple[int, ...]
Alternatives: TypeAlias = tuple[Alternative, ...]


class Cell(Protocol):
    def assign(self, matrix: Matrix, bound: Vector, lower: Vector, upper: Vector) -> None: ...


class Part(Protocol):
    cell: Cell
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


class Advisor(Protocol):
    def choose_input(self, alternatives: Alternatives) -> tuple[int, float, bool]: ...
    def choose_neuron(self, alternatives: Alternatives) -> tuple[int, int, float]: ...
    def try_points(self, alternatives: Alternatives) -> float: ...
    def point(self) -> Vector: ...


class RelaxedStar(Protocol):
    whole: bytes
    count: int

    def solve(self, node: bytes, deadline: float) -> float: ...
    def resolution(self) -> float: ...
    def point(self) -> Vector: ...
    def impose(self, part: Part) -> None: ...


class Brancher(Protocol):
    def split(self, star: RelaxedStar, is_level: bool, insists: bool) -> tuple[bytes, ...]: ...
    def give_credit(self, star: RelaxedStar, bends: list[int]) -> None: ...


def new_part(layers: Sequence[Layer], variables: int) -> Part:
    """The last of `layers` gives the margins."""
    return cast(Part, part.Part(compile_layers(layers, variables)))


def new_advisor(of: Part) -> Advisor:
    return cast(Advisor, advisor.Advisor(of))


def new_brancher(of: Part) -> Brancher:
    return cast(Brancher, brancher.Brancher(of))


def new_relaxed_star(of: Part, alternative: Alternative) -> RelaxedStar:
    return cast(RelaxedStar, relaxed_star.RelaxedStar(of, alternative))

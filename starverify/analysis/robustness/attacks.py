"""The inputs that an attack can make of an image, and the outputs that count as a success."""

from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from starverify.arithmetic import Matrix, Vector
from starverify.errors import InputError
from starverify.frozen import frozen
from starverify.graph.network import Network
from starverify.graph.property import Case, Constraint, Property, Region

Interval: TypeAlias = tuple[Fraction, Fraction]
Alternatives: TypeAlias = tuple[tuple[Constraint, ...], ...]

_ONE = Fraction(1)


def exact(name: str, number: object) -> Fraction:
    """A float stands for the decimal that it prints as, so that 0.1 is a tenth."""
    try:
        return Fraction(str(number))
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{name} must be a finite number, not {number!r}") from None


def above_zero(name: str, number: object) -> Fraction:
    if (value := exact(name, number)) <= 0:
        raise InputError(f"{name} must be above zero, not {number}")
    return value


def interval(name: str, ends: Any) -> Interval:
    if np.shape(ends) != (2,) or exact(name, ends[0]) >= exact(name, ends[1]):
        raise InputError(f"{name} must be two numbers, of which the first is the lower")
    return exact(name, ends[0]), exact(name, ends[1])


@frozen(eq=True)
class Scaling:
    """The network's input is `pixel / scale`, and no attack takes it out of `clip`."""

    scale: Fraction = _ONE
    clip: Interval | None = None

    def __post_init__(self) -> None:
        clip = None if self.clip is None else interval("clip", self.clip)
        vars(self).update(scale=above_zero("scale", self.scale), clip=clip)

    def inputs(self, pixels: Matrix) -> Matrix:
        return np.asarray(pixels, np.float64) / float(self.scale)

    def exact_input(self, pixel: float) -> Fraction:
        return Fraction(pixel) / self.scale

    def clipped(self, value: Fraction) -> Fraction:
        return min(max(value, self.clip[0]), self.clip[1]) if self.clip else value


@frozen(eq=True)
class Linf:
    """Each input moves by up to `delta`."""

    delta: Fraction

    def __post_init__(self) -> None:
        vars(self).update(delta=above_zero("delta", self.delta))

    @property
    def name(self) -> str:
        return "linf"

    def touches(self, pixels: Vector) -> bool:
        return True

    def range_of(self, pixel: float, value: Fraction) -> Interval:
        return value - self.delta, value + self.delta


@frozen(eq=True)
class Ball(Linf):
    """The inputs together move by up to `delta` in the L1 or L2 norm. Its box only encloses it."""

    norm: int

    @property
    def name(self) -> str:
        return f"l{self.norm}"

    def allows(self, moves: Iterable[Fraction]) -> bool:
        return sum(abs(move) ** self.norm for move in moves) <= self.delta**self.norm


@frozen(eq=True)
class Brightening:
    """Each pixel of at least `threshold` keeps a share of its value, from 0 to `delta`.

    Paper: section 5.3. The threshold is above zero, and on the scale of the image's own pixels.
    """

    name = "brightening"

    delta: Fraction
    threshold: float

    def __post_init__(self) -> None:
        threshold = float(above_zero("threshold", self.threshold))
        vars(self).update(delta=above_zero("delta", self.delta), threshold=threshold)

    def touches(self, pixels: Vector) -> bool:
        return float(pixels.max()) >= self.threshold

    def range_of(self, pixel: float, value: Fraction) -> Interval:
        return (Fraction(0), self.delta * value) if pixel >= self.threshold else (value, value)


@frozen(eq=True)
class Label:
    """This output stays above each of the others. A tie is a failure."""

    index: int

    def __post_init__(self) -> None:
        if not isinstance(self.index, int | np.integer) or self.index < 0:
            raise InputError(f"a label must be the number of an output, not {self.index!r}")

    def holds(self, outputs: Vector) -> bool:
        return bool(np.all(np.delete(outputs, self.index) < outputs[self.index]))

    def failures(self, size: int) -> Alternatives:
        others = (other for other in range(size) if other != self.index)
        return tuple(
            (Constraint((), tuple(sorted([(self.index, _ONE), (other, -_ONE)])), Fraction(0)),)
            for other in others
        )


@frozen(eq=True)
class OutputRange:
    """Each output stays strictly between the two ends."""

    lower: Fraction
    upper: Fraction

    def __post_init__(self) -> None:
        lower, upper = interval("the output range", (self.lower, self.upper))
        vars(self).update(lower=lower, upper=upper)

    def holds(self, outputs: Vector) -> bool:
        return all(self.lower < output < self.upper for output in outputs.tolist())

    def failures(self, size: int) -> Alternatives:
        return tuple(
            (Constraint((), ((index, sign),), bound),)
            for index in range(size)
            for sign, bound in ((_ONE, self.lower), (-_ONE, -self.upper))
        )


Attack: TypeAlias = Linf | Brightening
Goal: TypeAlias = Label | OutputRange


def named_attack(name: str, delta: Any, threshold: Any = None) -> Attack:
    if (name == "brightening") == (threshold is None):
        raise InputError("give a threshold for the brightening attack, and for no other")
    match name:
        case "linf":
            return Linf(delta)
        case "l1" | "l2":
            return Ball(delta, int(name[1]))
        case "brightening":
            return Brightening(delta, threshold)
    raise InputError(f"attack must be linf, l1, l2 or brightening, not {name!r}")


def unsafe_set(network: Network, goal: Goal, region: Region) -> Property:
    case = Case(region, goal.failures(network.output_size))
    return Property(network.input_size, network.output_size, (case,))


def regions_of(attack: Attack, scaling: Scaling) -> Callable[[Vector], Region]:
    """A function from an image's pixels to its exact region."""

    # Fractions are slow, and images share a few hundred values between them.
    @lru_cache(2**12)
    def range_of(pixel: float) -> Interval:
        lower, upper = attack.range_of(pixel, scaling.exact_input(pixel))
        return scaling.clipped(lower), scaling.clipped(upper)

    def region_of(pixels: Vector) -> Region:
        lower, upper = zip(*map(range_of, pixels.tolist()), strict=True)
        return Region(lower, upper)

    return region_of

"""The choices that a user makes: the method, its switches, and how the files are to be read."""

from contextlib import suppress
from enum import StrEnum
from numbers import Integral
from operator import index
from typing import Any, Literal, TypeAlias, TypedDict, get_args

from starverify.errors import InputError
from starverify.frozen import frozen

Units: TypeAlias = Literal["raw", "normalised"]
# What SAFE covers: the real numbers and every run in the file's float types, or only the first.
Arithmetic: TypeAlias = Literal["float", "real"]


class Method(StrEnum):
    AUTO = "auto"
    EXACT = "exact"
    APPROX = "approx"
    ZONOTOPE = "zonotope"
    ABSTRACT_DOMAIN = "abstract-domain"

    @property
    def is_complete(self) -> bool:
        """Whether it decides every instance, given enough time and apart from rounding."""
        return self in (Method.AUTO, Method.EXACT)


DEFAULT_METHOD = Method.AUTO


class Reading(TypedDict, total=False):
    """The options that say how a network's file is read."""

    units: Units | None
    shapes: tuple[tuple[int, ...], ...] | None
    outputs: tuple[str, ...] | None


@frozen(eq=True)
class Options:
    """Each method reads the switches that apply to it.

    `units` says whether a property of an NNet file is in raw or in normalised units. With
    `allow_vacuous`, a property that holds for every network is SAFE, and is not refused. With
    the `arithmetic` "real", SAFE does not cover the rounding of a run. `shapes` has a shape for
    each input of an ONNX file with dynamic axes, and `outputs` names the tensors to take as its
    outputs.
    """

    prefilter: bool = True
    lp_bounds: bool = False
    falsify: bool = True
    seed: int = 0
    units: Units | None = None
    allow_vacuous: bool = False
    arithmetic: Arithmetic = "float"
    shapes: tuple[tuple[int, ...], ...] | None = None
    outputs: tuple[str, ...] | None = None

    @property
    def reading(self) -> Reading:
        return {"units": self.units, "shapes": self.shapes, "outputs": self.outputs}

    def __post_init__(self) -> None:
        for name in ("prefilter", "lp_bounds", "falsify", "allow_vacuous"):
            if (value := getattr(self, name)) not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}")
        seed: object = self.seed
        if not (isinstance(seed, Integral) and int(seed) >= 0):
            raise InputError(f"seed must be a whole number of at least 0, not {seed!r}")
        if self.units not in (None, *get_args(Units)):
            raise InputError(f"units must be 'raw' or 'normalised', not {self.units!r}")
        if self.arithmetic not in get_args(Arithmetic):
            raise InputError(f"arithmetic must be 'float' or 'real', not {self.arithmetic!r}")
        object.__setattr__(self, "shapes", _checked_shapes(self.shapes))
        object.__setattr__(self, "outputs", _checked_names(self.outputs))


def _checked_shapes(given: Any) -> tuple[tuple[int, ...], ...] | None:
    with suppress(TypeError):
        shapes = tuple(tuple(map(index, shape)) for shape in given or ())
        if all(length > 0 for shape in shapes for length in shape):
            return shapes or None
    raise InputError(f"shapes must be one for each input, as in [(1, 3, 32, 32)], not {given!r}")


def _checked_names(given: Any) -> tuple[str, ...] | None:
    if isinstance(given, list | tuple | None) and all(isinstance(n, str) for n in given or ()):
        return tuple(given or ()) or None
    raise InputError(f"outputs must be a list of the names of tensors, not {given!r}")


DEFAULT_OPTIONS = Options()

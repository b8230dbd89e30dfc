"""The choices that a user makes: the method, its switches, and how the files are to be read."""

from enum import StrEnum
from numbers import Integral
from typing import Literal, TypeAlias, get_args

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


@frozen(eq=True)
class Options:
    """Each method reads the switches that apply to it.

    `units` says whether a property of an NNet file is in raw or in normalised units. With
    `allow_vacuous`, a property that holds for every network is SAFE, and is not refused. With
    the `arithmetic` "real", SAFE does not cover the rounding of a run.
    """

    prefilter: bool = True
    lp_bounds: bool = False
    falsify: bool = True
    seed: int = 0
    units: Units | None = None
    allow_vacuous: bool = False
    arithmetic: Arithmetic = "float"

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


DEFAULT_OPTIONS = Options()

"""Frozen dataclasses that are cheap to define.

`dataclass(frozen=True)` compiles up to six methods for each class, which for this package took a
sixth of a short run. `@frozen` also makes a dataclass, so `replace`, `fields` and `asdict` work,
but its methods are written once, here.
"""

from collections.abc import Callable
from dataclasses import MISSING, FrozenInstanceError, dataclass, field, fields
from functools import partial
from inspect import Parameter, Signature
from operator import attrgetter
from typing import Any, NoReturn, TypeVar, dataclass_transform, overload

Class = TypeVar("Class", bound=type)


@overload
def frozen(cls: Class, /) -> Class: ...
@overload
def frozen(*, eq: bool = False, kw_only: bool = False) -> Callable[[Class], Class]: ...


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
def frozen(cls: Any = None, /, *, eq: bool = False, kw_only: bool = False) -> Any:
    """With `eq`, instances compare and hash by their fields, and otherwise by identity."""
    if cls is None:
        return partial(frozen, eq=eq, kw_only=kw_only)
    # Or else `dataclass` spends time on making one.
    cls.__doc__ = cls.__doc__ or cls.__name__
    dataclass(init=False, repr=False, eq=False, kw_only=kw_only)(cls)
    methods: dict[str, Any] = {"__repr__": _repr, "__setattr__": _refuse, "__delattr__": _refuse}
    if "__init__" not in vars(cls):
        methods |= {"__init__": _initialiser(cls), "__signature__": _FieldsSignature()}
    for name, method in (methods | (_comparisons(cls) if eq else {})).items():
        if name not in vars(cls):
            setattr(cls, name, method)
    return cls


def _initialiser(cls: Any) -> Callable[..., None]:
    every = fields(cls)
    names = {each.name for each in every if each.init}
    positional = [each.name for each in every if each.init and not each.kw_only]
    defaults = {each.name: each.default for each in every if each.default is not MISSING}
    factories = [(e.name, e.default_factory) for e in every if e.default_factory is not MISSING]
    has_check = hasattr(cls, "__post_init__")

    def initialise(self: Any, /, *arguments: Any, **keywords: Any) -> None:
        values = defaults.copy()
        values.update(zip(positional, arguments))  # noqa: B905
        is_misfit = len(arguments) > len(positional)
        for name, factory in factories:
            if name not in values:
                values[name] = factory()
        if keywords:
            values.update(keywords)
            is_misfit |= not keywords.keys() <= names.difference(positional[: len(arguments)])
        if is_misfit or len(values) < len(every):
            raise TypeError(f"the arguments must fit {cls.__name__}{cls.__signature__}")
        object.__setattr__(self, "__dict__", values)
        if has_check:
            self.__post_init__()

    return initialise


def _comparisons(cls: Any) -> dict[str, Callable[..., Any]]:
    key = attrgetter("__class__", *(each.name for each in fields(cls) if each.compare))

    def equal(self: Any, other: Any) -> Any:
        return key(self) == key(other) if other.__class__ is self.__class__ else NotImplemented

    return {"__eq__": equal, "__hash__": lambda self: hash(key(self))}


def _repr(self: Any) -> str:
    shown = (f"{each.name}={getattr(self, each.name)!r}" for each in fields(self) if each.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"


def _refuse(self: object, name: str, value: object = None) -> NoReturn:
    raise FrozenInstanceError(f"cannot change {name!r} of a {type(self).__name__}")


class _FieldsSignature:
    """What `help` shows for the class. It is made only when it is asked for."""

    def __get__(self, instance: object, cls: Any) -> Signature:
        if instance is not None:
            raise AttributeError("__signature__")
        parameters = [
            Parameter(
                each.name,
                Parameter.KEYWORD_ONLY if each.kw_only else Parameter.POSITIONAL_OR_KEYWORD,
                default=Parameter.empty if each.default is MISSING else each.default,
                annotation=each.type,
            )
            for each in fields(cls)
            if each.init
        ]
        return Signature(parameters, __validate_parameters__=False)

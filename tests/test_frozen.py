"""`frozen` must behave as `dataclass(frozen=True)` does."""

import inspect
import pickle
from dataclasses import FrozenInstanceError, asdict, dataclass, field, replace

import pytest

from starverify.frozen import frozen


class Fields:
    def __post_init__(self):
        if self.size < 0:
            raise ValueError("a negative size")


@frozen(eq=True)
class Ours(Fields):
    size: int
    name: str = "box"
    note: str = field(default="", compare=False, repr=False)
    cache: dict = field(default_factory=dict, init=False, compare=False)


@dataclass(frozen=True)
class Standard(Fields):
    size: int
    name: str = "box"
    note: str = field(default="", compare=False, repr=False)
    cache: dict = field(default_factory=dict, init=False, compare=False)


both = pytest.mark.parametrize("kind", [Ours, Standard])


@both
def test_fields_defaults_and_copies(kind):
    box = kind(2, note="first")
    assert asdict(box) == {"size": 2, "name": "box", "note": "first", "cache": {}}
    assert repr(box) == f"{kind.__name__}(size=2, name='box', cache={{}})"
    assert replace(box, name="ball").name == "ball"
    assert replace(box).cache is not box.cache
    assert pickle.loads(pickle.dumps(box)) == box
    assert list(inspect.signature(kind).parameters) == ["size", "name", "note"]


@both
def test_comparison_is_by_the_compared_fields(kind):
    assert len({kind(2), kind(2, note="other"), kind(2, "ball"), kind(3)}) == 3
    assert kind(2) != (2, "box")


def test_comparison_is_by_identity_unless_asked_for():
    @frozen
    class Plain:
        size: int

    assert len({Plain(1), Plain(1)}) == 2


@both
@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ((), {}),
        ((1, "a", "b", "c"), {}),
        ((1,), {"size": 1}),
        ((), {"sise": 1}),
        ((1,), {"cache": {}}),
    ],
)
def test_wrong_arguments_are_refused(kind, arguments, keywords):
    with pytest.raises(TypeError):
        kind(*arguments, **keywords)


@both
def test_values_are_checked_and_cannot_change(kind):
    with pytest.raises(ValueError, match="negative"):
        kind(-1)
    with pytest.raises(FrozenInstanceError):
        kind(1).size = 2
    with pytest.raises(FrozenInstanceError):
        del kind(1).size

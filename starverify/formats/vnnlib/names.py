"""The user's names and units for variables. A file holds them in comments, which no verdict reads.

; name: speed = X_2
; name: distance = 19791.091 + 60261.0 * X_0
"""

import re
from collections.abc import Mapping
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.frozen import frozen
from starverify.graph.property import Property

_NUMBER = r"-?[0-9]{1,100}(?:\.[0-9]{1,200})?(?:e[-+]?[0-9]{1,2}|e-100)?"
# A space stands for any spaces and tabs.
_COMMENT = re.compile(
    rf"^ ; name: (\w+) = (?:({_NUMBER}) \+ ({_NUMBER}) \* )?([XY])_([0-9]{{1,8}}) \r?$".replace(
        " ", r"[^\S\r\n]*+"
    ),
    re.MULTILINE,
)


class Quantity(NamedTuple):
    """What the user calls `mean + scale * variable`. The scale is above zero."""

    name: str
    mean: Fraction = Fraction(0)
    scale: Fraction = Fraction(1)

    @property
    def has_units(self) -> bool:
        return self.mean != 0 or self.scale != 1


Quantities: TypeAlias = Mapping[Variable, Quantity]


@frozen(kw_only=True)
class NamedProperty(Property):
    quantities: Quantities


def quantities_of(unsafe: Property) -> Quantities:
    return unsafe.quantities if isinstance(unsafe, NamedProperty) else {}


def name_comment(variable: Variable, quantity: Quantity) -> str:
    return f"name: {definition_text(variable, quantity)}"


def definition_text(variable: Variable, quantity: Quantity) -> str:
    units = f"{float(quantity.mean)} + {float(quantity.scale)} * " * quantity.has_units
    return f"{quantity.name} = {units}{flat_name(variable)}"


def with_names(unsafe: Property, text: str) -> Property:
    """The property with the names that its file's text gives. Any other comment is only that."""
    quantities = {}
    for name, mean, scale, letter, index in _COMMENT.findall(text):
        quantity = Quantity(name, Fraction(mean or 0), Fraction(scale or 1))
        size = unsafe.output_size if letter == "Y" else unsafe.input_size
        if int(index) < size and quantity.scale > 0:
            quantities[Variable(letter == "Y", int(index))] = quantity
    return NamedProperty(**vars(unsafe), quantities=quantities) if quantities else unsafe

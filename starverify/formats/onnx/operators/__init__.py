"""The supported operators by name. A name outside the standard domain starts with its domain."""

from starverify.formats.onnx.node import Operator
from starverify.formats.onnx.operators import (
    activations,
    constants,
    convolutions,
    elementwise,
    indexing,
    layout,
    normalisation,
    padding,
    products,
    reductions,
    resizing,
    shape_logic,
)

OPERATORS: dict[str, Operator] = {
    **activations.OPERATORS,
    **constants.OPERATORS,
    **convolutions.OPERATORS,
    **elementwise.OPERATORS,
    **indexing.OPERATORS,
    **layout.OPERATORS,
    **normalisation.OPERATORS,
    **padding.OPERATORS,
    **products.OPERATORS,
    **reductions.OPERATORS,
    **resizing.OPERATORS,
    **shape_logic.OPERATORS,
}

_ON_CONSTANTS_ONLY = {*shape_logic.OPERATORS, "Pow", "Reciprocal", "ReduceL2", "ReduceProd", "Sqrt"}

# What a user can count on, as `starverify supports` lists it.
OPERATOR_NAMES = tuple(sorted(OPERATORS.keys() - _ON_CONSTANTS_ONLY))

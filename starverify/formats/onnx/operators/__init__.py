"""The supported operators by name. A name outside the standard domain starts with its domain."""

from starverify.formats.onnx.node import Operator
from starverify.formats.onnx.operators import activations, constants, elementwise, layout, products

OPERATORS: dict[str, Operator] = {
    **activations.OPERATORS,
    **constants.OPERATORS,
    **elementwise.OPERATORS,
    **layout.OPERATORS,
    **products.OPERATORS,
}

OPERATOR_NAMES = tuple(sorted(OPERATORS))

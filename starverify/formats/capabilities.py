"""What the readers support, in the terms of the VNN-LIB 2.0 standard."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

# The standard cannot claim a part of an operator. These are read only with a constant operand, or
# only between floats.
_PARTLY_SUPPORTED = {
    *("And", "Cast", "CastLike", "Ceil", "Div", "Equal", "Floor", "Greater", "Less", "Mod", "Mul"),
    *("Not", "Or", "Pow", "Range", "Shape", "Size", "Where"),
    *("Resize", "ScatterElements", "ScatterND", "Upsample", "ai.onnx.ml.Imputer"),
}


class Capability(NamedTuple):
    meaning: str
    values: Callable[[], Sequence[str]]


def _opset_versions() -> list[str]:
    from starverify.formats.onnx import NEWEST_OPSET, OLDEST_OPSET

    return [str(OLDEST_OPSET), str(NEWEST_OPSET)]


def _operators() -> list[str]:
    from starverify.formats.onnx import OPERATOR_NAMES

    return [name for name in OPERATOR_NAMES if name not in _PARTLY_SUPPORTED]


def _fixed(meaning: str, values: str) -> Capability:
    return Capability(meaning, values.split)


CAPABILITIES = {
    "onnx-opset-versions": Capability("The least and the greatest opset.", _opset_versions),
    "onnx-element-types": _fixed(
        "The types for which `unsat` is proved.", "real float16 float32 float64"
    ),
    "onnx-operators": Capability("The operators.", _operators),
    "vnnlib-versions": _fixed("The least and the greatest version.", "1.0 2.0"),
    "hidden-node-theories": _fixed("Hidden nodes.", "NH H"),
    "multiple-input-output-theories": _fixed("Several inputs and outputs.", "SIO MIO"),
    "multiple-network-theories": _fixed("Several networks.", "SNET MENET MINET MNET"),
    "multiple-node-comparison-theories": _fixed("Comparisons between nodes.", "SNC MNC"),
    "arithmetic-complexity-theories": _fixed("The arithmetic in assertions.", "BND OUTC LIN"),
    "optimised-disjunctive-reasoning": _fixed("Whether `or` is left unexpanded.", "false"),
    "serialise-assignments": _fixed("Whether `verify` has that option.", "true"),
}

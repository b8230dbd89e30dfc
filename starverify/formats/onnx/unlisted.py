"""Standard operators that have no reader, on constants."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from starverify.formats.onnx.node import Node
from starverify.formats.onnx.protos import NodeProto
from starverify.formats.onnx.rounded_constants import computed_by_runtime
from starverify.graph.building.builder import Array, Constant, Tensor, as_constant
from starverify.graph.building.folding import library_function
from starverify.graph.limits import ModelError
from starverify.graph.operators.deviation import largest_of, total

_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "Acos": np.acos, "Acosh": np.acosh, "Asin": np.asin, "Asinh": np.asinh, "Atanh": np.atanh,
    "Cosh": np.cosh, "Sinh": np.sinh,
}  # fmt: skip
# Each float that these give is 0, 1, or an element of an input.
_EXACT = (
    "CenterCropPad", "Compress", "EyeLike", "Hardmax", "MaxUnpool", "OneHot", "ReverseSequence",
    "ThresholdedRelu", "TopK", "Trilu", "Unique",
)  # fmt: skip


def fold_unlisted(proto: NodeProto, node: Node) -> dict[str, Tensor] | None:
    """The outputs by name, or None if no runtime can compute them as arrays."""
    places = [place for place, name in enumerate(proto.input) if name]
    given = {proto.input[place]: node.rounded_constant(place) for place in places}
    if (outputs := computed_by_runtime(proto, given, node.opset)) is None:
        return None
    inputs = [node.input(place) for place in places]
    # The runtime was given its own values of the inputs, and not the true ones.
    gaps = (total(each.error, each.noise) for each in inputs if isinstance(each, Constant))
    gap = max(map(largest_of, gaps), default=0.0)

    def with_error(array: Array) -> Tensor:
        if array.dtype.kind != "f":
            return array
        if function := _FUNCTIONS.get(proto.op_type):
            [argument] = inputs
            assert isinstance(argument, np.ndarray | Constant)
            typed = replace(as_constant(argument), element_type=array.dtype)
            return library_function(function, typed)
        if proto.op_type not in _EXACT:
            raise ModelError("its rounding has no known bound; store the result as an initializer")
        return replace(as_constant(array), error=gap, noise=2 * gap) if gap else array

    return {name: with_error(array) for name, array in outputs.items()}

"""The arithmetic that exporters write around shapes. All of it is exact."""

import numpy as np

from starverify.formats.onnx.node import Node, Operator
from starverify.graph.building.builder import Tensor
from starverify.graph.building.tensors import common_shape
from starverify.graph.limits import ModelError, checked_width


def _mod(node: Node) -> Tensor:
    dividend, divisor = node.indices(0), node.indices(1)
    common_shape(dividend.shape, divisor.shape)
    if not divisor.all():
        raise ModelError("it divides by zero")
    return np.asarray((np.fmod if node.integer("fmod", 0) else np.mod)(dividend, divisor))


def _whole_number(node: Node, index: int) -> int:
    """It may be a float, if sums and differences of such numbers are exact."""
    number = node.constant(index)
    if number.dtype.kind == "f" and not (
        number == np.rint(number) and abs(number) <= 2 ** (np.finfo(number.dtype).nmant - 1)
    ):
        raise ModelError("its rounding has no known bound; use whole numbers, and scale the result")
    return int(number.item())


def _range(node: Node) -> Tensor:
    node.ignore("stash_type")  # It concerns 16-bit floats.
    start, end, step = (_whole_number(node, index) for index in range(3))
    if not step:
        raise ModelError("the step is zero")
    checked_width((max((end - start) // step, 0),))
    return np.arange(start, end, step).astype(node.element_type(0))


OPERATORS: dict[str, Operator] = {
    "Mod": _mod,
    "Range": _range,
    "Size": lambda node: np.array(node.input(0).size, np.int64),
}

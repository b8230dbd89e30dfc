"""Matrix products, and running sums."""

import numpy as np

from starverify.formats.onnx.node import Node, Operator, normalised_axis
from starverify.formats.onnx.operators.elementwise import times
from starverify.graph.building.builder import Array, Signal, Tensor
from starverify.graph.building.tensors import (
    added,
    common_shape,
    is_integer,
    multiplied,
    positions,
    rearranged,
    row_sums,
    weighted,
)
from starverify.graph.composites.composite import along_axis
from starverify.graph.limits import ModelError, checked_size
from starverify.graph.operators import maps


def matrix_product(left: Tensor, right: Tensor) -> Tensor:
    """As `numpy.matmul`: a vector stands for one row on the left, and one column on the right."""
    rows, columns = left.shape[-2:-1], right.shape[-1:] if right.ndim > 1 else ()
    if not (left.ndim and right.ndim and left.shape[-1] == right.shape[-1 - len(columns)]):
        shapes = f"{list(left.shape)} and {list(right.shape)}"
        raise ModelError(f"the shapes {shapes} do not fit a matrix product")
    length = left.shape[-1]
    shape = (*common_shape(left.shape[:-2], right.shape[:-2]), *rows, *columns)
    height = checked_size(shape)

    # Both give the factors of each result along a last axis, and broadcast against each other.
    def as_left(array: Array) -> Array:
        return (array if rows else array[None])[..., :, None, :]

    def as_right(array: Array) -> Array:
        return (array if columns else array[:, None]).swapaxes(-1, -2)[..., None, :, :]

    if isinstance(left, Signal) and isinstance(right, Signal):
        return row_sums(times(rearranged(left, as_left), rearranged(right, as_right))).reshape(
            shape
        )
    tensor, as_tensor, weights, as_weights = (
        (right, as_right, left, as_left)
        if isinstance(right, Signal)
        else (left, as_left, right, as_right)
    )

    def arrange(values: Array) -> maps.LinearMap:
        if tensor.size == length:
            return maps.from_matrix(as_weights(values).reshape(height, length))
        checked_size((*shape, length))
        pairs = np.broadcast_arrays(as_tensor(positions(tensor.shape)), as_weights(values))
        origins, factors = (array.reshape(height, length) for array in pairs)
        return maps.from_rows(origins, factors, tensor.size)

    return weighted(tensor, weights, arrange, shape)


def _gemm(node: Node) -> Tensor:
    product = matrix_product(_gemm_factor(node, 0, "transA"), _gemm_factor(node, 1, "transB"))
    product = _scaled(product, node.real("alpha", 1.0))
    beta = node.real("beta", 1.0)
    if not node.has_input(2):
        return product
    offset = node.input(2)
    if common_shape(product.shape, offset.shape) != product.shape:
        shapes = f"{list(offset.shape)} does not broadcast to {list(product.shape)}"
        raise ModelError(f"the shape {shapes}")
    return added(product, _scaled(offset, beta))


def _gemm_factor(node: Node, index: int, transposition: str) -> Tensor:
    tensor = node.input(index)
    if tensor.ndim != 2 and (index or node.opset < 29):
        raise ModelError(f"input {index + 1} must be a matrix, not of shape {list(tensor.shape)}")
    is_swapped = node.integer(transposition, 0) and tensor.ndim > 1
    return rearranged(tensor, np.matrix_transpose) if is_swapped else tensor


def _scaled(tensor: Tensor, factor: float) -> Tensor:
    return tensor if factor == 1 else multiplied(tensor, np.array(factor))


def _cumulative_sum(node: Node) -> Tensor:
    tensor = node.input(0)
    axis = normalised_axis(node.indices(1).item(), tensor.ndim)
    checked_size((length := tensor.shape[axis], length))
    terms = np.tri(length, k=-bool(node.integer("exclusive", 0)), dtype=np.float32)
    terms = terms if node.integer("reverse", 0) else terms.T

    def summed(table: Tensor) -> Tensor:
        if isinstance(table, np.ndarray) and is_integer(table):
            return np.asarray(table @ terms.astype(table.dtype))
        return matrix_product(table, terms)

    return along_axis(tensor, axis, summed)


OPERATORS: dict[str, Operator] = {
    "CumSum": _cumulative_sum,
    "Gemm": _gemm,
    "MatMul": lambda node: matrix_product(node.input(0), node.input(1)),
}

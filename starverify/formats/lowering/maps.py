"""Linear maps that are dense, sparse or a selection, and plain float64 algebra on them.

scipy is slow to import, so nothing here touches it until a map is a convolution, or is large
and mostly zero.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import DenseOrSparse, Indices, Vector
from starverify.graph.limits import checked_size

# Up to this many entries, a dense matrix costs less than importing scipy.
_SMALL = 2**17
_SPARSE_DENSITY = 0.1
# An entry takes 8 bytes in a dense matrix, and 12 in a sparse one.
_BREAK_EVEN_DENSITY = 2 / 3


@dataclass(frozen=True, eq=False)
class Selection:
    """The map `x -> factors * x[columns]`: identities, scalings, slices and broadcasts."""

    columns: Indices
    factors: Vector
    width: int

    @classmethod
    def diagonal(cls, factors: Vector) -> Self:
        return cls(np.arange(len(factors)), factors, len(factors))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns), self.width


Map: TypeAlias = "DenseOrSparse | Selection"


def from_matrix(matrix: NDArray[Any]) -> DenseOrSparse:
    """A float64 map. A large float32 matrix of zeros is never widened as a whole."""
    if matrix.size > _SMALL and np.count_nonzero(matrix) <= _SPARSE_DENSITY * matrix.size:
        return _sparse(matrix)
    return np.require(matrix, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"])


def from_rows(columns: Indices, values: NDArray[Any], width: int) -> DenseOrSparse:
    """The map whose row i has `values[i]` in the columns `columns[i]`, which are distinct."""
    height, length = columns.shape
    if height * width > _SMALL and np.count_nonzero(values) <= _SPARSE_DENSITY * height * width:
        starts = np.arange(height + 1) * length
        return _sparse((values.flatten(), columns.flatten(), starts), shape=(height, width))
    matrix = np.zeros((height, width))
    np.put_along_axis(matrix, columns, values, axis=1)
    return matrix


def from_ragged_rows(
    lengths: Indices, columns: NDArray[Any], values: Vector, width: int
) -> DenseOrSparse:
    """The sparse map whose rows take these many entries in turn. It takes over the arrays."""
    starts = np.zeros(len(lengths) + 1, columns.dtype)
    np.cumsum(lengths, out=starts[1:])
    return _sparse((values, columns, starts), shape=(len(lengths), width))


def explicit(linear: Map) -> DenseOrSparse:
    if isinstance(linear, Selection):
        return from_rows(linear.columns[:, None], linear.factors[:, None], linear.width)
    return linear


def explicit_pair(left: Map, right: Map) -> tuple[DenseOrSparse, DenseOrSparse]:
    """Beside a sparse map a selection is sparse however small, so that the result is too."""
    if all(isinstance(linear, Selection | np.ndarray) for linear in (left, right)):
        return explicit(left), explicit(right)
    return _sparse_if_selection(left), _sparse_if_selection(right)


def compact(linear: Map) -> DenseOrSparse:
    """The form that a layer keeps: dense if that is smaller, or if it is dense and small."""
    matrix = explicit(linear)
    if isinstance(matrix, np.ndarray):
        return from_matrix(matrix)
    if matrix.nnz > _BREAK_EVEN_DENSITY * matrix.shape[0] * matrix.shape[1]:
        return from_matrix(matrix.toarray())
    is_tidy = matrix.format == "csr" and matrix.has_sorted_indices and matrix.data.all()
    return matrix if is_tidy else _sparse(matrix, copy=True)


def entries(linear: Map) -> Vector:
    """The stored entries. All others are zero."""
    if isinstance(linear, Selection):
        return linear.factors
    return linear if isinstance(linear, np.ndarray) else linear.data


def entrywise(function: Callable[[Vector], Vector], linear: Map) -> Map:
    """Apply a function that takes zero to zero."""
    if isinstance(linear, Selection):
        return replace(linear, factors=function(linear.factors))
    if isinstance(linear, np.ndarray):
        return function(linear)
    return type(linear)((function(linear.data), linear.indices, linear.indptr), linear.shape)


def is_identity(linear: Map) -> bool:
    return (
        isinstance(linear, Selection)
        and len(linear.columns) == linear.width
        and bool((linear.factors == 1).all())
        and bool((linear.columns == np.arange(linear.width)).all())
    )


def row_length(linear: Map) -> int:
    """The most entries that a row stores."""
    if isinstance(linear, Selection):
        return 1
    if isinstance(linear, np.ndarray):
        return int(linear.shape[1])
    return int(np.diff(linear.indptr).max(initial=0))


def apply(linear: Map, vector: Vector) -> Vector:
    if isinstance(linear, Selection):
        return linear.factors * vector[linear.columns]
    return linear @ vector


def row_sums(linear: Map) -> Vector:
    return linear.factors if isinstance(linear, Selection) else linear.sum(axis=1)


def compose(outer: Map, inner: Map) -> Map:
    if isinstance(outer, Selection) and isinstance(inner, Selection):
        return Selection(inner.columns[outer.columns], apply(outer, inner.factors), inner.width)
    _check_product(outer, inner)
    if isinstance(outer, Selection) and isinstance(inner, np.ndarray):
        return outer.factors[:, None] * inner[outer.columns]
    if isinstance(outer, np.ndarray) and isinstance(inner, Selection):
        used = np.flatnonzero(inner.factors)
        if np.bincount(inner.columns[used]).max(initial=0) <= 1:
            matrix = np.zeros((len(outer), inner.width))
            matrix[:, inner.columns[used]] = outer[:, used] * inner.factors[used]
            return matrix
    left, right = explicit_pair(outer, inner)
    return left @ right


def _check_product(outer: Map, inner: Map) -> None:
    """Two small factors can have a huge product."""
    height, width = outer.shape[0], inner.shape[1]
    if not (isinstance(outer, np.ndarray) or isinstance(inner, np.ndarray)):
        width = min(width, row_length(outer) * row_length(inner))
    checked_size((height, width))


def _sparse_if_selection(linear: Map) -> DenseOrSparse:
    if not isinstance(linear, Selection):
        return linear
    lengths = np.ones(len(linear.columns), np.intp)
    columns = linear.columns.astype(np.int32)
    return from_ragged_rows(lengths, columns, linear.factors.copy(), linear.width)


def _sparse(content: object, **options: object) -> DenseOrSparse:
    from scipy.sparse import csr_array

    matrix = csr_array(content, dtype=np.float64, **options)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix

"""Linear maps between flat tensors: dense, sparse, and selections of elements.

scipy is slow to import, so nothing here touches it until a map is large and mostly zero.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import DenseOrSparse, Indices, Matrix, Vector, rounding_error
from starverify.frozen import frozen
from starverify.graph.operators.deviation import Bound, is_present, rounded_up, scaled

# Up to this many entries, a dense matrix costs less than importing scipy.
_SMALL = 2**17
_SPARSE_DENSITY = 0.1
# An entry takes 8 bytes in a dense matrix, and 12 in a sparse one.
_BREAK_EVEN_DENSITY = 2 / 3


class LinearMap(ABC):
    """A matrix in one of several storages. It maps one vector, or a batch with one in each row."""

    # The stored numbers. All other entries of the matrix are zero.
    entries: NDArray[np.float64]
    is_identity = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, int]: ...

    @property
    @abstractmethod
    def row_length(self) -> int:
        """An upper bound on the number of non-zero entries in a row."""

    @abstractmethod
    def apply(self, vectors: Matrix) -> Matrix: ...

    @abstractmethod
    def transpose_apply(self, vectors: Matrix) -> Matrix: ...

    @abstractmethod
    def matrix(self) -> DenseOrSparse:
        """The explicit matrix, which for a convolution is far larger than its filters."""

    def with_entries(self, entries: Matrix) -> Self:
        return replace(self, entries=entries)  # type: ignore[type-var]

    def entrywise(self, function: Callable[[Matrix], Matrix]) -> Self:
        """Apply a function to each stored entry. It must map zero to zero."""
        return self.with_entries(function(self.entries))

    def abs_apply(self, vectors: Matrix) -> Matrix:
        return self.entrywise(np.abs).apply(vectors)

    @cached_property
    def only_copies(self) -> bool:
        """Whether each row is at most one entry of 1 or -1, so that nothing is rounded."""
        return self.row_length <= 1 and bool((np.sign(self.entries) == self.entries).all())

    @cached_property
    def row_norms(self) -> Vector:
        """An upper bound on the sum of the absolute values along each row."""
        return np.asarray(rounded_up(self.abs_apply(np.ones(self.shape[1])), self.row_length))

    def carry(self, bound: Bound) -> Bound:
        """How an error of at most `bound` in the input affects the output.

        That is `abs(matrix) @ bound`, rounded up. A row that no error reaches stays exactly zero.
        """
        if self.is_identity or not is_present(bound):
            return bound
        if not isinstance(bound, np.ndarray):
            return scaled(bound, self.row_norms)
        # The estimate can underflow to zero, so it does not tell which rows the bound reaches.
        estimate, reached = self.abs_apply(np.array([bound, np.sign(bound)]))
        return np.where(reached, estimate + rounding_error(estimate, self.row_length), 0.0)


@frozen
class Dense(LinearMap):
    entries: Matrix

    @property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape[0], self.entries.shape[1]

    @cached_property
    def row_length(self) -> int:
        if np.count_nonzero(self.entries[:1]) == self.shape[1]:
            return self.shape[1]
        return int(np.count_nonzero(self.entries, axis=1).max(initial=0))

    def apply(self, vectors: Matrix) -> Matrix:
        return vectors @ self.entries.T

    def transpose_apply(self, vectors: Matrix) -> Matrix:
        return vectors @ self.entries

    def matrix(self) -> Matrix:
        return self.entries


@frozen
class Sparse(LinearMap):
    """Compressed rows: row i has `entries[starts[i]:starts[i + 1]]` in those `columns`."""

    entries: Vector
    columns: NDArray[Any]
    starts: NDArray[Any]
    width: int

    @classmethod
    def of(cls, content: object, **options: object) -> Self:
        """From the arguments of scipy's `csr_array`. It takes over their arrays."""
        from scipy.sparse import csr_array

        matrix = csr_array(content, dtype=np.float64, **options)
        matrix.eliminate_zeros()
        matrix.sort_indices()
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.starts) - 1, self.width

    @property
    def row_length(self) -> int:
        return int(np.diff(self.starts).max(initial=0))

    def apply(self, vectors: Matrix) -> Matrix:
        return np.asarray(self.matrix() @ vectors.T).T

    def transpose_apply(self, vectors: Matrix) -> Matrix:
        return np.asarray(vectors @ self.matrix())

    def matrix(self) -> DenseOrSparse:
        from scipy.sparse import csr_array

        return csr_array((self.entries, self.columns, self.starts), self.shape)


@frozen
class Selection(LinearMap):
    """The map `x -> entries * x[columns]`: identities, scalings, slices and broadcasts."""

    entries: Vector
    columns: Indices
    width: int

    @classmethod
    def diagonal(cls, factors: Vector) -> Self:
        return cls(factors, identity(len(factors)).columns, len(factors))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.columns), self.width

    @property
    def row_length(self) -> int:
        return 1

    @cached_property
    def is_diagonal(self) -> bool:
        return np.array_equal(self.columns, np.arange(self.width))

    @cached_property
    def is_identity(self) -> bool:  # type: ignore[override]
        return self.is_diagonal and bool((self.entries == 1).all())

    def apply(self, vectors: Matrix) -> Matrix:
        if self.is_identity:
            return vectors
        return self.entries * (vectors if self.is_diagonal else vectors[..., self.columns])

    def transpose_apply(self, vectors: Matrix) -> Matrix:
        if self.is_diagonal:
            return self.apply(vectors)
        terms = np.atleast_2d(self.entries * vectors)
        sums = [np.bincount(self.columns, row, self.width) for row in terms]
        return np.reshape(sums, (*vectors.shape[:-1], self.width))

    def matrix(self) -> DenseOrSparse:
        return from_rows(self.columns[:, None], self.entries[:, None], self.width).matrix()

    def sparse(self) -> Sparse:
        starts = np.arange(len(self.columns) + 1, dtype=np.int32)
        return Sparse(np.array(self.entries), self.columns.astype(np.int32), starts, self.width)


@lru_cache(8)
def identity(size: int) -> Selection:
    return Selection(np.broadcast_to(1.0, size), np.arange(size), size)


def zero_map(height: int, width: int) -> Selection:
    return Selection(np.broadcast_to(0.0, height), np.zeros(height, np.intp), width)


def from_matrix(matrix: Any) -> Dense | Sparse:
    """A numpy or scipy matrix in the storage that suits its size and density.

    A large float32 matrix that is mostly zero is never copied to float64 as a whole.
    """
    if not isinstance(matrix, np.ndarray):
        if matrix.nnz <= _BREAK_EVEN_DENSITY * matrix.shape[0] * matrix.shape[1]:
            is_tidy = matrix.format == "csr" and matrix.has_sorted_indices and matrix.data.all()
            return Sparse.of(matrix, copy=not is_tidy)
        matrix = matrix.toarray()
    if matrix.size > _SMALL and np.count_nonzero(matrix) <= _SPARSE_DENSITY * matrix.size:
        return Sparse.of(matrix)
    return Dense(np.require(matrix, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE"]))


def from_rows(columns: Indices, values: NDArray[Any], width: int) -> Dense | Sparse:
    """The map whose row i has `values[i]` in the columns `columns[i]`, which are distinct."""
    height, length = columns.shape
    if height * width > _SMALL and np.count_nonzero(values) <= _SPARSE_DENSITY * height * width:
        starts = np.arange(height + 1) * length
        return Sparse.of((values.flatten(), columns.flatten(), starts), shape=(height, width))
    matrix = np.zeros((height, width))
    np.put_along_axis(matrix, columns, values, axis=1)
    return Dense(matrix)

"""Aligned memory, and products of matrices whose rows are padded to whole blocks."""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_const_double, p_double, pp_double
from cython.cimports.cpython.bytearray import PyByteArray_AS_STRING, PyByteArray_Resize
from cython.cimports.libc.string import memcpy

ALIGNMENT = cython.declare(cython.size_t, 64)
SMALL_BYTES = cython.declare(Index, 2**16)


class Arena:
    """Zeroed memory that lives as long as this object."""

    def __init__(self) -> None:
        self.arrays = []

    def allocate(self, size: Index) -> cython.p_void:
        # A bytearray is far quicker to make, but numpy leaves the pages of a large array untouched.
        start: cython.p_char
        if size < SMALL_BYTES:
            self.arrays.append(small := bytearray(size + ALIGNMENT))
            start = PyByteArray_AS_STRING(small)
        else:
            large: cython.char[::1] = np.zeros(size + ALIGNMENT, np.int8)
            self.arrays.append(large.base)
            start = cython.address(large[0])
        return start + -cython.cast(cython.size_t, start) % ALIGNMENT

    def doubles(self, count: Index) -> p_double:
        return cython.cast(p_double, self.allocate(padded(count) * cython.sizeof(double)))

    def lanes(self, count: Index) -> cython.pointer[Lanes]:
        return cython.cast(cython.pointer[Lanes], self.doubles(count * BLOCK))

    def indices(self, count: Index) -> cython.pointer[Index]:
        return cython.cast(cython.pointer[Index], self.allocate(count * cython.sizeof(Index)))

    # These three take the address of an array that may be empty.
    @cython.boundscheck(False)
    def doubles_of(self, values) -> p_double:
        source: cython.const[double][::1] = np.ascontiguousarray(values, np.float64).ravel()
        target = self.doubles(len(source))
        copy(target, cython.address(source[0]), len(source))
        return target

    @cython.boundscheck(False)
    def indices_of(self, values) -> cython.pointer[Index]:
        source: cython.const[Index][::1] = np.ascontiguousarray(values, np.intp)
        target = self.indices(len(source))
        memcpy(target, cython.address(source[0]), len(source) * cython.sizeof(Index))
        return target


class Buffer:
    """A growable array of doubles."""

    def __init__(self) -> None:
        self.memory = bytearray(64)

    def grow(self, count: Index) -> p_double:
        """Room for this many more, which stays in place until the next call."""
        self.size += count
        needed: Index = self.size * cython.sizeof(double)
        if needed > len(self.memory):
            PyByteArray_Resize(self.memory, 2 * needed)
        return cython.cast(p_double, PyByteArray_AS_STRING(self.memory)) + self.size - count

    def add(self, values: p_const_double, count: Index) -> cython.int:
        copy(self.grow(count), values, count)
        return 0

    def push(self, value: double) -> cython.int:
        self.grow(1)[0] = value
        return 0

    def array(self):
        return np.frombuffer(self.memory, np.float64, self.size)


@cython.boundscheck(False)
def to_array(values: p_double, count: Index):
    array = np.empty(count)
    target: double[::1] = array
    copy(cython.address(target[0]), values, count)
    return array


def add_products(
    target: p_double,
    target_stride: Index,
    height: Index,
    width: Index,
    factors: p_double,
    factor_stride: Index,
    rows: pp_double,
    count: Index,
) -> None:
    """`target[r] += sum(factors[k, r] * rows[k])`, for `height` rounded up to whole tiles.

    The rows come by address, so that a caller can leave out those of inactive neurons.
    """
    for block in range(width // BLOCK):
        start: Index = block * BLOCK
        top: Index = 0
        while top < height:
            corner, left = target + top * target_stride + start, height - top
            column = factors + top
            # A constant height lets the compiler keep the tile in registers.
            if left == 1:
                add_tile(corner, target_stride, 1, column, factor_stride, rows, start, count)
            elif TILE < left <= BUNDLE:
                add_tile(corner, target_stride, BUNDLE, column, factor_stride, rows, start, count)
                break
            else:
                add_tile(corner, target_stride, TILE, column, factor_stride, rows, start, count)
            top += TILE


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def add_tile(
    corner: p_double,
    stride: Index,
    height: Index,
    factors: p_double,
    factor_stride: Index,
    rows: pp_double,
    start: Index,
    count: Index,
) -> cython.void:
    """`add_products` for the block of columns from `start` on."""
    sums = cython.declare(Lanes[BUNDLE])
    for r in range(height):
        for half in range(HALVES):
            sums[r][half] = halves_of(corner + r * stride)[half]
    for k in range(count):
        row = halves_of(rows[k] + start)
        for r in range(height):
            for half in range(HALVES):
                sums[r][half] += factors[k * factor_stride + r] * row[half]
    for r in range(height):
        for half in range(HALVES):
            halves_of(corner + r * stride)[half] = sums[r][half]


def add_absolute_rows(
    target: p_double, width: Index, factors: p_double, rows: pp_double, count: Index
) -> None:
    """`target += sum(factors[k] * abs(rows[k]))`."""
    sums = halves_of(target)
    for tile in range(count // TILE):
        scales, sources = factors + tile * TILE, rows + tile * TILE
        for at in range(width // BLOCK * HALVES):
            total: Half = sums[at]
            for k in range(TILE):
                total += scales[k] * absolute(halves_of(sources[k])[at])
            sums[at] = total
    for k in range(count // TILE * TILE, count):
        add_absolute(target, factors[k], rows[k], width)

"""The kernel's copy of a network. Neurons are numbered across all layers, the inputs first."""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import p_double, pp_double
from cython.cimports.libc.math import fabs


class Weights:
    """A dense or sparse matrix, of which each product uses only the listed rows."""

    def __init__(self, matrix) -> None:
        self.arena = Arena()
        self.width = padded(matrix.shape[1])
        if isinstance(matrix, np.ndarray):
            entries = np.zeros((len(matrix), self.width))
            entries[:, : matrix.shape[1]] = matrix
            self.entries = self.arena.doubles_of(entries)
            self.chosen_rows = cython.cast(
                pp_double, self.arena.allocate(len(matrix) * cython.sizeof(p_double))
            )
        else:
            matrix = matrix.tocsr()
            self.entries = self.arena.doubles_of(matrix.data)
            self.starts = self.arena.indices_of(matrix.indptr)
            self.columns = self.arena.indices_of(matrix.indices)

    def choose(self, rows: cython.pointer[Index], count: Index) -> None:
        for k in range(count):
            self.chosen_rows[k] = self.entries + rows[k] * self.width

    def add_products(
        self,
        target: p_double,
        target_stride: Index,
        height: Index,
        factors: p_double,
        factor_stride: Index,
        rows: cython.pointer[Index],
        count: Index,
    ) -> None:
        """`target[r] += sum(factors[k, r] * matrix[rows[k]])`."""
        if self.starts == cython.NULL:
            self.choose(rows, count)
            add_products(
                target, target_stride, height, self.width,
                factors, factor_stride, self.chosen_rows, count,
            )  # fmt: skip
            return
        for r in range(height):
            for k in range(count):
                factor = factors[k * factor_stride + r]
                if factor != 0:
                    for at in range(self.starts[rows[k]], self.starts[rows[k] + 1]):
                        target[r * target_stride + self.columns[at]] += factor * self.entries[at]

    def add_absolute_rows(
        self, target: p_double, factors: p_double, rows: cython.pointer[Index], count: Index
    ) -> None:
        """`target += sum(factors[k] * abs(matrix[rows[k]]))`."""
        if self.starts == cython.NULL:
            self.choose(rows, count)
            add_absolute_rows(target, self.width, factors, self.chosen_rows, count)
            return
        for k in range(count):
            for at in range(self.starts[rows[k]], self.starts[rows[k] + 1]):
                target[self.columns[at]] += factors[k] * fabs(self.entries[at])

    def add_to_lanes(
        self,
        transposed: Weights,
        target: cython.pointer[Lanes],
        rows: cython.pointer[Index],
        row_count: Index,
        source: cython.pointer[Lanes],
        columns: cython.pointer[Index],
        column_count: Index,
    ) -> None:
        """`target[i] += sum(matrix[i, j] * source[j])` over the listed rows and columns.

        Rows that are not listed may be overwritten.
        """
        if self.starts != cython.NULL:
            indices, weights = transposed.columns, transposed.entries
            for k in range(column_count):
                j = columns[k]
                front: Half = source[j][0]
                back: Half = source[j][1]
                start, end = transposed.starts[j], transposed.starts[j + 1]
                for at in range(start, end):
                    weight, i = weights[at], indices[at]
                    target[i][0] += weight * front
                    target[i][1] += weight * back
            return
        places = cython.declare(Index[BUNDLE])
        for bundle in range((row_count + BUNDLE - 1) // BUNDLE):
            for r in range(BUNDLE):
                # The last bundle repeats a row, which then gets the same sum twice.
                places[r] = rows[min(bundle * BUNDLE + r, row_count - 1)]
            if has_wide_registers():
                self.add_to_wholes(target, places, source, columns, column_count)
            else:
                self.add_to_halves(target, places, source, columns, column_count)

    def add_to_wholes(
        self,
        target: cython.pointer[Lanes],
        places: cython.pointer[Index],
        source: cython.pointer[Lanes],
        columns: cython.pointer[Index],
        column_count: Index,
    ) -> None:
        """`add_to_lanes` for one bundle of dense rows, with a register for each sum."""
        targets = cython.cast(cython.pointer[Whole], target)
        sources = cython.cast(cython.pointer[Whole], source)
        sums = cython.declare(Whole[BUNDLE])
        for r in range(BUNDLE):
            sums[r] = targets[places[r]]
        for k in range(column_count):
            j = columns[k]
            for r in range(BUNDLE):
                sums[r] += self.entries[places[r] * self.width + j] * sources[j]
        for r in range(BUNDLE):
            targets[places[r]] = sums[r]

    def add_to_halves(
        self,
        target: cython.pointer[Lanes],
        places: cython.pointer[Index],
        source: cython.pointer[Lanes],
        columns: cython.pointer[Index],
        column_count: Index,
    ) -> None:
        """The same, with two registers for each sum."""
        sums = cython.declare(Lanes[BUNDLE])
        for r in range(BUNDLE):
            for half in range(HALVES):
                sums[r][half] = target[places[r]][half]
        for k in range(column_count):
            j = columns[k]
            for r in range(BUNDLE):
                weight = self.entries[places[r] * self.width + j]
                for half in range(HALVES):
                    sums[r][half] += weight * source[j][half]
        for r in range(BUNDLE):
            for half in range(HALVES):
                target[places[r]][half] = sums[r][half]


class Link:
    """The weights from one earlier layer."""

    def __init__(self, source: Layer, matrix) -> None:
        self.source = source
        self.by_source = Weights(matrix.T)
        self.by_target = Weights(matrix)


class Activation:
    def __init__(self, activation) -> None:
        self.arena = Arena()
        self.max_slope = max(1, activation.max_slope)
        self.is_smooth = not activation.slopes
        if self.is_smooth:
            self.formula, self.period = Formula(activation.formula), activation.period
            ends = [*activation.stretches[1::2], activation.period or np.inf]
            self.stretch_count, self.stretch_ends = len(ends), self.arena.doubles_of(ends)
            self.curvatures = self.arena.doubles_of(activation.stretches[::2])
            self.least, self.most = activation.image or activation.limits
            self.max_value, self.is_step = activation.max_value, bool(activation.jumps)
            self.jump_spacing, self.jump_offset = activation.jumps or (0, 0)
            return
        self.breakpoint_count = len(activation.breakpoints)
        self.breakpoints = self.arena.doubles_of(activation.breakpoints)
        self.slopes = self.arena.doubles_of(activation.slopes)
        self.intercepts = self.arena.doubles_of(activation.intercepts)
        self.slope_jump = max(activation.slopes) - min(activation.slopes)
        self.breakpoint_size = max(map(abs, activation.breakpoints), default=0)
        self.intercept_size = max(map(abs, activation.intercepts))


class Layer(Activation):
    """An activation on the neurons from `first` on. `end` includes the padding."""

    def __init__(self, layer, earlier: list) -> None:
        Activation.__init__(self, layer.activation)
        self.first = earlier[len(earlier) - 1].end if earlier else 0
        self.width = len(layer.bias)
        self.end = self.first + padded(self.width)
        self.links = [Link(earlier[source], matrix) for source, matrix in layer.weights.items()]
        self.bias = self.arena.doubles_of(layer.bias)
        sizes = [abs(matrix).sum(axis=1) for matrix in layer.weights.values()]
        self.weight_size = self.arena.doubles_of(sum(sizes, np.zeros(self.width)))
        self.weight_error = self.arena.doubles_of(layer.weight_error)
        self.bias_error = self.arena.doubles_of(layer.bias_error)
        self.relative_error = layer.relative_error
        self.summed_terms, self.unit_roundoff = layer.summation or (0, 0)

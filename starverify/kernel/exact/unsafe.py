"""The unsafe set, and the LP that finds how deep a star reaches into one alternative of it.

Each constraint of the property is a margin, which is at most zero where the constraint holds.
The LP minimises the largest margin, so one solve either proves that they are never all met or
gives the point that is most likely to survive rounding as a counterexample.
"""

import cython
import numpy as np
from cython import Py_ssize_t as Index
from cython import double, p_double
from cython.cimports.libc.math import INFINITY


class UnsafeSet:
    def __init__(self, alternatives, variables: Index) -> None:
        self.arena = Arena()
        self.count = len(alternatives)
        self.starts = self.arena.indices_of(np.cumsum([0, *map(len, alternatives)]))
        self.margins = self.arena.indices_of([row for rows in alternatives for row in rows])
        self.simplex = Simplex(variables + 1)
        self.row = self.arena.doubles(variables + 1)

    def depth_in(
        self, alternative: Index, forms: AffineForms, layer: Layer, predicate: Simplex
    ) -> double:
        """The `depth` of a star whose margins are this layer. Their ranges may spare the LP."""
        start, end = self.starts[alternative], self.starts[alternative + 1]
        for k in range(start, end):
            margin = layer.first + self.margins[k]
            if forms.low[margin] > forms.error[margin]:
                return INFINITY
        self.begin(predicate)
        for k in range(start, end):
            margin = layer.first + self.margins[k]
            forms.read(margin, 1, self.row)
            error = forms.error[margin]
            self.require(self.row, error - forms.center[margin], forms.size[margin] + error)
        return self.depth()

    def begin(self, predicate: Simplex) -> cython.int:
        """Start an LP over this predicate, with one more variable for the largest margin."""
        variables = predicate.columns
        copy(self.simplex.lower, predicate.lower, variables)
        copy(self.simplex.upper, predicate.upper, variables)
        self.simplex.rows = 0
        self.simplex.deadline = predicate.deadline
        self.row[variables] = 0
        for i in range(predicate.rows):
            copy(self.row, predicate.matrix + i * predicate.stride, variables)
            self.simplex.add_row(self.row, predicate.upper[variables + i])
        return 0

    def require(self, form: p_double, bound: double, size: double) -> cython.int:
        """Add the margin `form . x - bound`, which is measured in units of `size`."""
        variables = self.simplex.columns - 1
        for j in range(variables):
            self.row[j] = form[j]
        self.row[variables] = -size
        return self.simplex.add_row(self.row, bound)

    def depth(self) -> double:
        """A proved lower bound on the largest margin. Above zero, no point meets them all."""
        fill(self.row, 0, self.simplex.stride)
        self.row[self.simplex.columns - 1] = 1
        return self.simplex.minimize(self.row, 0)

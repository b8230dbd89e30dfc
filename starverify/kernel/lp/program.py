"""The simplex, with numpy arrays for its arguments and results."""

import cython
from cython import Py_ssize_t as Index
from cython import double
from cython.cimports.cpython.time import monotonic
from cython.cimports.starverify.kernel.base.blocks import to_array
from cython.cimports.starverify.kernel.lp.simplex import Simplex


@cython.final
@cython.cclass
class Program:
    simplex = cython.declare(Simplex, visibility="readonly")

    # With no variables, these two take the address of an empty array.
    @cython.boundscheck(False)
    def __init__(
        self,
        matrix: cython.const[double][:, ::1],
        bound: cython.const[double][::1],
        lower: cython.const[double][::1],
        upper: cython.const[double][::1],
    ) -> None:
        self.simplex = Simplex(len(lower))
        self.simplex.reserve(len(bound))
        j: Index
        for j in range(len(lower)):
            self.simplex.lower[j], self.simplex.upper[j] = lower[j], upper[j]
        for j in range(len(bound)):
            self.simplex.add_row(cython.address(matrix[j, 0]), bound[j])

    @cython.boundscheck(False)
    def minimize(self, objective: cython.const[double][::1], enough: double) -> tuple:
        """The outcome, the proved bound and the last point."""
        self.simplex.minimize(cython.address(objective[0]), enough)
        point = to_array(self.simplex.point, self.simplex.columns)
        return self.simplex.outcome, self.simplex.bound, point

    @cython.boundscheck(False)
    def tighten(
        self,
        center: cython.const[double][::1],
        basis: cython.const[double][:, ::1],
        slack: cython.const[double][::1],
        ends: double[:, ::1],
        rows: cython.const[Index][::1],
        first: double,
        last: double,
    ) -> None:
        """`LinearProgram.ranges`, in place."""
        simplex = self.simplex
        negated = simplex.arena.doubles(simplex.columns)
        for k in range(rows.shape[0]):
            if monotonic() > simplex.deadline:
                break
            i = rows[k]
            low: double = ends[0, i]
            high: double = ends[1, i]
            form = cython.address(basis[i, 0])
            # First the side that is likelier to leave `between`.
            for turn in range(2):
                if (center[i] > last) != turn:
                    bound = simplex.minimize(form, last - center[i] + slack[i])
                    low = min(max(low, center[i] + bound - slack[i]), high)
                else:
                    for j in range(simplex.columns):
                        negated[j] = -form[j]
                    bound = simplex.minimize(negated, center[i] - first + slack[i])
                    high = max(min(high, center[i] - bound + slack[i]), low)
                if high <= first or low >= last:
                    break
            ends[0, i], ends[1, i] = low, high

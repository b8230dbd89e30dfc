"""A linear program that HiGHS solves in floats. Its answers are only proposals."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import inf, isfinite
from typing import Generic, TypeVar

Variable = TypeVar("Variable")

# HiGHS takes 1e20 for infinity. Clipping to this can spoil a proposal, but never a proof.
_LARGEST = Fraction(10**15)
_SECONDS = 10.0


class FloatProgram(Generic[Variable]):
    """Each row is the factors of a sum and its upper limit. A range may lack either end."""

    def __init__(
        self,
        rows: Sequence[tuple[Mapping[Variable, Fraction], Fraction]],
        ranges: Mapping[Variable, Sequence[Fraction | None]],
    ) -> None:
        import highspy

        # HiGHS refuses to run if its shared pool was started with another number of threads.
        highspy.Highs.resetGlobalScheduler(True)
        self._optimal = highspy.HighsModelStatus.kOptimal
        self._highs = highspy.Highs()  # type: ignore[no-untyped-call, unused-ignore]
        self._highs.setOptionValue("output_flag", False)
        self._highs.setOptionValue("threads", 1)
        self._highs.setOptionValue("time_limit", _SECONDS)
        self._highs.setOptionValue("small_matrix_value", 1e-12)

        self._columns = {variable: column for column, variable in enumerate(ranges)}
        self._objective = 0
        self._ranges = [
            (-inf if low is None else _clipped(low), inf if high is None else _clipped(high))
            for low, high in ranges.values()
        ]
        for ends in self._ranges:
            self._highs.addVar(*ends)
        self._scales = [max(map(abs, terms.values())) for terms, _ in rows]
        self._limits = []
        for (terms, limit), scale in zip(rows, self._scales, strict=True):
            self._limits.append(_clipped(limit / scale))
            columns = [self._columns[variable] for variable in terms]
            factors = [float(factor / scale) for factor in terms.values()]
            self._highs.addRow(-inf, self._limits[-1], len(columns), columns, factors)

    def optimise(self, variable: Variable, *, upward: bool) -> bool:
        """Whether an optimum was found. Each solve starts from the one before."""
        self._highs.changeColCost(self._objective, 0.0)
        self._objective = self._columns[variable]
        self._highs.changeColCost(self._objective, -1.0 if upward else 1.0)
        self._highs.run()
        return bool(self._highs.getModelStatus() == self._optimal)

    def point(self) -> dict[Variable, float]:
        return dict(zip(self._columns, self._highs.getSolution().col_value, strict=True))

    def multipliers(self) -> dict[int, Fraction]:
        """The positive dual multipliers of the last solve, by row."""
        return {
            row: Fraction(-dual) / self._scales[row]
            for row, dual in enumerate(self._highs.getSolution().row_dual)
            if dual < 0 and isfinite(dual)
        }

    def relax_to_include_origin(self) -> None:
        """Make the program feasible. Its multipliers are valid for any right-hand side."""
        for column, (low, high) in enumerate(self._ranges):
            self._highs.changeColBounds(column, min(low, 0.0), max(high, 0.0))
        for row, limit in enumerate(self._limits):
            self._highs.changeRowBounds(row, -inf, max(limit, 0.0))


def _clipped(number: Fraction) -> float:
    return float(max(-_LARGEST, min(number, _LARGEST)))

"""Builds a property from arrays and conditions, without a file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from itertools import count
from math import inf
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import Matrix
from starverify.errors import InputError
from starverify.formats.vnnlib.cases import build_cases
from starverify.formats.vnnlib.declarations import Variable, flat_name
from starverify.formats.vnnlib.enclosure import UnboundedError
from starverify.formats.vnnlib.formulas import (
    Alternative,
    Bound,
    Choice,
    Formula,
    all_of,
    any_of,
    at_most,
)
from starverify.formats.vnnlib.limits import (
    MAX_MAGNITUDE,
    MAX_VARIABLES,
    QueryError,
)
from starverify.formats.vnnlib.terms import Combination
from starverify.formats.vnnlib.units import Constant, in_network_units
from starverify.formats.vnnlib.vacuity import explain, find_vacuity
from starverify.formats.vnnlib.vocabulary import Vocabulary
from starverify.frozen import frozen
from starverify.graph.property import Property


@frozen
class Inequalities:
    """Every row of `matrix @ v <= bounds` holds, or of `<` if strict. A vector is one row."""

    matrix: ArrayLike
    bounds: ArrayLike
    strict: bool = False


End: TypeAlias = float | Fraction | Constant
# A list is a disjunction.
Condition: TypeAlias = str | Inequalities | Sequence[str | Inequalities]


def make_property(
    lower: ArrayLike,
    upper: ArrayLike,
    *,
    must_hold: Condition | None = None,
    unsafe: Condition | None = None,
    assume: Condition | None = None,
    outputs: int | None = None,
    allow_vacuous: bool = False,
) -> Property:
    """For the inputs from `lower` to `upper` that meet `assume`, a condition on the outputs.

    Give either what `must_hold`, or what is `unsafe`. With neither, nothing is unsafe, which
    suits a search for the reachable set. A condition is `Inequalities`, or text such as
    `"Y_0 <= 0.5 or argmax(Y) == 2"`, or a list of those of which any one is enough. `outputs`
    is the network's number of outputs, and is needed unless a matrix shows it.

    Unless `allow_vacuous`, it is an error if no input meets `assume`, or if a condition or one of
    its alternatives can never make an output unsafe.

    The bounds are flattened in row-major order. A float stands for its exact value, and a
    number in text for its decimal.

    >>> make_property([0, 0], [1, 1], must_hold=Inequalities([[1, -1]], [0.5])) == make_property(
    ...     [0, 0], [1, 1], unsafe="Y_0 - Y_1 > 0.5", outputs=2
    ... )
    True
    """
    lows, highs = _numbers("lower", lower, allow=-inf), _numbers("upper", upper, allow=inf)
    if lows.shape != highs.shape or not lows.size:
        shapes = f"{list(lows.shape)} and {list(highs.shape)}"
        raise InputError(f"lower and upper must be of one shape and not empty, but are {shapes}")
    if must_hold is not None and unsafe is not None:
        raise InputError("give must_hold or unsafe, but not both")
    outputs = _output_count(outputs, _options(must_hold) + _options(unsafe))
    maker = PropertyMaker(lows.ravel().tolist(), highs.ravel().tolist(), outputs)
    if assume is not None:
        maker.assume("assume", assume)
    if must_hold is not None:
        maker.require("must_hold", must_hold)
    if unsafe is not None:
        maker.forbid("unsafe", unsafe)
    return maker.finish(allow_vacuous=allow_vacuous)


class PropertyMaker:
    """Collects a box, assumptions on its inputs, and conditions that must all hold."""

    def __init__(
        self,
        lower: Sequence[End],
        upper: Sequence[End],
        outputs: int,
        vocabulary: Vocabulary | None = None,
    ) -> None:
        self._inputs, self._outputs = len(lower), outputs
        self._vocabulary = vocabulary = vocabulary or Vocabulary(len(lower), outputs)
        self._formula: Formula = []
        self._failures: list[tuple[str, Formula]] = []
        for position, ends in enumerate(zip(lower, upper, strict=True)):
            low, high = (end.at() if isinstance(end, Constant) else end for end in ends)
            if low > high:
                ranged = f"{float(low)}, is above its upper, {float(high)}"
                raise InputError(f"the lower bound of X_{position}, {ranged}")
            for is_upper, end in zip((False, True), ends, strict=True):
                if isinstance(end, Constant):
                    terms = {None: end.rational, vocabulary.pi: end.times_pi}
                    own, limit = Variable(False, position), {k: v for k, v in terms.items() if v}
                    self._formula += (
                        at_most(own, limit, False, 1) if is_upper else at_most(limit, own, False, 1)
                    )
                elif abs(end) != inf:
                    self._formula.append(Bound(position, is_upper, Fraction(end), strict=False))
        # Only a box that is finite comes with units.
        self._sizes: list[Fraction] = []
        if vocabulary.units or any(isinstance(end, Constant) for end in (*lower, *upper)):
            self._formula = in_network_units(self._formula, vocabulary.units, vocabulary.pi)
            values = [abs(part.value) for part in self._formula if isinstance(part, Bound)]
            self._sizes = list(map(max, values[::2], values[1::2]))
        # Where each part of the formula comes from.
        self._places = ["in the box"] * len(self._formula)

    def assume(self, name: str, condition: Condition) -> None:
        """Keep only the inputs that meet it. `name` stands for the condition in messages."""
        self._formula += self._read(name, condition, negated=False, on_outputs=False)
        self._places += [f"in {name}"] * (len(self._formula) - len(self._places))

    def forbid(self, name: str, condition: Condition) -> None:
        self._failures.append((name, self._read(name, condition, negated=False, on_outputs=True)))

    def require(self, name: str, condition: Condition) -> None:
        if not _options(condition):
            raise InputError(f"{name}: an empty list of conditions never holds")
        self._failures.append((name, self._read(name, condition, negated=True, on_outputs=True)))

    def finish(self, *, allow_vacuous: bool = False) -> Property:
        formula = self._formula + any_of([failure for _, failure in self._failures], 1)
        try:
            cases = build_cases(formula, self._inputs)
        except UnboundedError as error:
            end = "upper" if error.side.is_upper else "lower"
            raise InputError(f"the input X_{error.side.position} has no {end} bound") from None
        except QueryError as error:
            raise InputError(str(error)) from None
        if not allow_vacuous:
            self._check_not_vacuous()
        return Property(self._inputs, self._outputs, cases)

    def _check_not_vacuous(self) -> None:
        """With no condition on the outputs, only the region is checked."""
        formula, places = self._formula, self._places
        if self._failures:
            names, failures = zip(*self._failures, strict=True)
            written = [
                Alternative(f"the failure of {name} number {n}") for n, name in enumerate(names, 1)
            ]
            # Within a choice of its own, a constant false is not simplified away.
            formula = [*formula, Choice(list(failures), [*written], 1)]
            places = [*places, f"from {names[0]}"]
        if vacuity := find_vacuity(formula):
            raise InputError(explain(vacuity, formula, places, flat_name))

    def _read(self, name: str, condition: Condition, negated: bool, on_outputs: bool) -> Formula:
        with faults_of(name):
            parts = [
                self._rows(option, negated, on_outputs)
                if isinstance(option, Inequalities)
                else self._text(name, option, negated, on_outputs)
                for option in _options(condition)
            ]
        written = (Alternative(f"condition {number} of {name}") for number in count(1))
        return all_of(parts) if negated else any_of(parts, 1, written)

    def _text(self, name: str, text: str, negated: bool, on_outputs: bool) -> Formula:
        words = self._vocabulary
        formula = words.formula(f"in {name}", text, negated=negated, on_outputs=on_outputs)
        return in_network_units(formula, words.units, words.pi, self._sizes)

    def _rows(self, rows: Inequalities, negated: bool, on_outputs: bool) -> Formula:
        size, noun = (self._outputs, "output") if on_outputs else (self._inputs, "input")
        matrix, bounds = _matrix_of(rows), _numbers("the bounds", rows.bounds).ravel()
        if matrix.shape != (len(bounds), size):
            raise QueryError(
                f"the matrix must be {len(bounds)} by {size}, with a row for each bound and a"
                f" column for each {noun}, but has the shape {list(matrix.shape)}"
            )
        parts = []
        for row, bound in zip(matrix.tolist(), map(Fraction, bounds.tolist()), strict=True):
            term: Combination = {
                Variable(on_outputs, position): Fraction(factor)
                for position, factor in enumerate(row)
                if factor
            }
            left, right = (bound, term) if negated else (term, bound)
            parts.append(at_most(left, right, rows.strict != negated, 1))
        return any_of(parts, 1) if negated else all_of(parts)


@contextmanager
def faults_of(name: str) -> Iterator[None]:
    try:
        yield
    except (QueryError, InputError) as error:
        raise InputError(f"{name}: {error}") from None
    except RecursionError:
        raise InputError(f"{name}: the condition is too long or is nested too deep") from None


def _options(condition: Condition | None) -> list[str | Inequalities]:
    if condition is None:
        return []
    options = [condition] if isinstance(condition, str | Inequalities) else condition
    if not (
        isinstance(options, Sequence) and all(isinstance(x, str | Inequalities) for x in options)
    ):
        raise InputError(
            "a condition must be text, Inequalities(matrix, bounds), or a list of them"
        )
    return list(options)


def _output_count(given: int | None, options: Sequence[str | Inequalities]) -> int:
    if given is None:
        widths = (_matrix_of(rows).shape[-1] for rows in options if isinstance(rows, Inequalities))
        given = next(widths, None)
    if not (isinstance(given, int | np.integer) and 0 < given <= MAX_VARIABLES):
        raise InputError(f"outputs must be the network's number of outputs, not {given!r}")
    return int(given)


def _matrix_of(rows: Inequalities) -> Matrix:
    return np.atleast_2d(_numbers("the matrix", rows.matrix))


def _numbers(name: str, values: ArrayLike, allow: float = 0.0) -> Matrix:
    """The values as floats. They must be finite, or equal to the infinity `allow`."""
    try:
        numbers = np.asarray(values).astype(np.float64, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be an array of real numbers") from None
    if strays := numbers[~(abs(numbers) < float(MAX_MAGNITUDE)) & (numbers != allow)].tolist():
        raise InputError(f"{name} cannot hold {strays[0]}")
    return numbers

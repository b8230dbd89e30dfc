"""Read a closed-loop problem from its TOML file. A mistake is reported with its key."""

import keyword
import re
import tomllib
import unicodedata
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from difflib import get_close_matches
from fractions import Fraction
from math import ceil
from pathlib import Path
from typing import Any

from starverify.errors import InputError
from starverify.formats.loop.syntax import RESERVED, Parser, exact
from starverify.formats.loop.vacuity import never_fails
from starverify.formats.text import read_text
from starverify.graph.loop.expressions import Algebra, Expression
from starverify.graph.loop.problem import LoopProblem, Range, Requirement, output_names
from starverify.graph.network import Network

_MOST_BYTES, _MOST_STEPS, _MOST_NAMES = 1_000_000, 100_000, 200
_KEYS = (
    *("controller", "period", "steps", "inputs", "controls", "define"),
    *("derivatives", "next", "initial", "disturbances", "require"),
)


def read_problem(
    path: Path, read_network: Callable[[Path], Network], *, allow_vacuous: bool = False
) -> LoopProblem:
    return _Reader(path).problem(read_network, allow_vacuous)


def controller_of(path: Path) -> Path:
    """The network's file that a problem file names."""
    return _Reader(path).controller()


def tables_of(path: Path) -> dict[str, Any]:
    """The file's keys with their values as they are typed. Only `read_problem` checks those."""
    return _Reader(path).tables


def parse_quantity(text: str, problem: LoopProblem) -> Expression:
    """An expression of the states, which may use the file's definitions. Raises ValueError."""
    expression = Parser(text, problem.algebra, problem.names).expression()
    _check_variables(problem.algebra, [expression], problem.states, "the states")
    return expression


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path, self._algebra = path, Algebra()
        self._names: dict[str, Expression] = {}
        try:
            self.tables = tomllib.loads(read_text(path, _MOST_BYTES), parse_float=Decimal)
        except (ValueError, ArithmeticError, RecursionError) as error:
            raise InputError.in_file(path, f"not a TOML file: {error}") from None
        self._check_keys(self.tables, _KEYS)

    def controller(self) -> Path:
        with self._key("controller"):
            if not isinstance(name := self.tables.get("controller"), str):
                raise ValueError('name the network\'s file, as in controller = "net.onnx"')
        return self._path.parent / name

    def problem(self, read_network: Callable[[Path], Network], allow_vacuous: bool) -> LoopProblem:
        with self._key("period"):
            if (period := _number(self.tables.get("period", 1))) <= 0:
                raise ValueError("must be above 0")
        with self._key("steps"):
            steps = _number(self.tables.get("steps"))
            if steps.denominator != 1 or not 1 <= steps <= _MOST_STEPS:
                raise ValueError(f"must be a whole number from 1 to {_MOST_STEPS:,}")
        initial, disturbances = self._ranges("initial"), self._ranges("disturbances", needed=False)
        controls = self._table("controls")
        for name in controls:
            self._declare("controls", name)
        file = self.controller()
        with self._key("controller"):
            controller = read_network(file)
        outputs, measured = output_names(controller), [*initial, *disturbances]
        self._names |= {name: self._algebra.variable(name) for name in outputs}
        for name, text in self._table("define", needed=False).items():
            self._declare("define", name, self._expression(f"define.{name}", text))
        may_use = [*measured, *outputs], "the outputs, the states and the disturbances"
        controls = {n: self._expression(f"controls.{n}", e, *may_use) for n, e in controls.items()}
        problem = LoopProblem(
            self._algebra,
            self._names,
            controller,
            period,
            int(steps),
            self._inputs(controller, list(initial), measured),
            controls,
            self._plant(initial, [*measured, *controls]),
            "next" in self.tables,
            initial,
            disturbances,
            tuple(self._requirements(initial, period, period * steps)),
        )
        for number, requirement in enumerate(problem.requirements, 1):
            with self._key(f"require[{number}].that"):
                if not allow_vacuous and never_fails(requirement, self._algebra):
                    advice = "correct it, or give --allow-vacuous"
                    raise ValueError(f"{requirement.text!r} can never fail; {advice}")
        return problem

    @contextmanager
    def _key(self, key: str) -> Iterator[None]:
        try:
            yield
        except (ValueError, InputError) as error:
            raise InputError.in_file(self._path, f"{key}: {error}") from None

    def _check_keys(self, table: dict[str, Any], known: Collection[str], prefix: str = "") -> None:
        for key in table:
            with self._key(prefix + key):
                if key not in known:
                    close = get_close_matches(key.lower(), known, 1)
                    advice = f"did you mean {close[0]}?" if close else f"use {', '.join(known)}"
                    raise ValueError(f"unknown key; {advice}")

    def _table(self, key: str, *, needed: bool = True) -> dict[str, Any]:
        with self._key(key):
            table = self.tables.get(key, {})
            if not isinstance(table, dict) or (needed and not table):
                raise ValueError(f"expected the table [{key}], with a line for each name")
            if len(table) > _MOST_NAMES:
                raise ValueError(f"has more than the limit of {_MOST_NAMES} names")
            if isinstance(table.get("inputs"), list) and key not in ("initial", "disturbances"):
                raise ValueError("`inputs` must come before the first table of the file")
        return table

    def _declare(self, table: str, name: str, value: Expression | None = None) -> None:
        # Python's parser normalises the names in an expression in this way.
        parsed = unicodedata.normalize("NFKC", name)
        with self._key(f"{table}.{name}"):
            if not name.isidentifier():
                raise ValueError("a name has letters, digits and _, and starts with no digit")
            if keyword.iskeyword(parsed) or parsed in RESERVED or re.fullmatch(r"Y_\d+", parsed):
                raise ValueError("this name is reserved; choose another")
            if parsed in self._names:
                raise ValueError("this name is already in use")
        self._names[parsed] = value or self._algebra.variable(name)

    def _ranges(self, key: str, *, needed: bool = True) -> dict[str, Range]:
        ranges = {}
        for name, value in self._table(key, needed=needed).items():
            self._declare(key, name)
            with self._key(f"{key}.{name}"):
                ranges[name] = _range(value if isinstance(value, list) else [value, value])
        return ranges

    def _expression(
        self, key: str, text: object, variables: Collection[str] | None = None, kinds: str = ""
    ) -> Expression:
        with self._key(key):
            if not isinstance(text, str):
                return Expression(_number(text, "an expression in quotes"))
            expression = Parser(text, self._algebra, self._names).expression()
            if variables is not None:
                _check_variables(self._algebra, [expression], variables, kinds)
        return expression

    def _inputs(
        self, controller: Network, states: list[str], measured: list[str]
    ) -> tuple[Expression, ...]:
        texts, size = self.tables.get("inputs", states), controller.input_size
        with self._key("inputs"):
            if not isinstance(texts, list):
                raise ValueError('expected a list of expressions, as in ["x", "v - 1"]')
            if len(texts) != size:
                given = "are listed" if "inputs" in self.tables else "states stand in by default"
                raise ValueError(f"the controller takes {size} inputs, but {len(texts)} {given}")
        may_use = measured, "the states and the disturbances"
        return tuple(self._expression(f"inputs[{k}]", e, *may_use) for k, e in enumerate(texts, 1))

    def _plant(self, states: Collection[str], variables: list[str]) -> tuple[Expression, ...]:
        if len(keys := self.tables.keys() & {"derivatives", "next"}) != 1:
            message = "give the plant as either [derivatives] or [next]"
            raise InputError.in_file(self._path, message + ", and not both" * bool(keys))
        equations = self._table(key := keys.pop())
        for name in (*equations, *states):
            with self._key(f"{key}.{name}"):
                if name not in states:
                    raise ValueError("this is no state, since it has no value in [initial]")
                if name not in equations:
                    raise ValueError("this state has no equation")
        may_use = variables, "the states, the controls and the disturbances"
        return tuple(self._expression(f"{key}.{s}", equations[s], *may_use) for s in states)

    def _requirements(
        self, states: Collection[str], period: Fraction, horizon: Fraction
    ) -> Iterator[Requirement]:
        tables = self.tables.get("require")
        tables = [tables] if isinstance(tables, dict) else tables
        with self._key("require"):
            if not (tables and isinstance(tables, list) and set(map(type, tables)) == {dict}):
                raise ValueError('expected [[require]], with a line such as that = "x <= 1"')
        for number, table in enumerate(tables, 1):
            key = f"require[{number}]"
            self._check_keys(table, ("that", "at", "during"), f"{key}.")
            with self._key(f"{key}.that"):
                if not isinstance(text := table.get("that"), str):
                    raise ValueError('expected a condition in quotes, such as "x <= 1"')
                parser = Parser(text, self._algebra, self._names)
                condition, margins = parser.condition(), [c.margin for c in parser.comparisons]
                _check_variables(self._algebra, margins, states, "the states")
                if not self._algebra.variables_in(*margins):
                    raise ValueError("names no state, so it can never fail or never hold")
            with self._key(f"{key}.{'at' if 'at' in table else 'during'}"):
                start, end = _times(table, horizon)
                if "next" in self.tables and ceil(start / period) * period > end:
                    raise ValueError("a discrete plant has states only at multiples of the period")
            yield Requirement(parser.text, tuple(parser.comparisons), condition, start, end)


def _check_variables(
    algebra: Algebra, expressions: list[Expression], allowed: Collection[str], kinds: str
) -> None:
    for name in algebra.variables_in(*expressions):
        if name not in allowed:
            raise ValueError(f"depends on {name}, but may use only {kinds}")


def _number(value: object, expected: str = "a number") -> Fraction:
    if isinstance(value, bool) or not isinstance(value, int | Decimal):
        advice = ", without quotes" * isinstance(value, str)
        raise ValueError(f"{'missing; ' * (value is None)}expected {expected}{advice}")
    return exact(value)


def _range(value: object) -> Range:
    if not (isinstance(value, list) and len(value) == 2):
        raise ValueError("expected two numbers, as in [0, 1.5]")
    low, high = map(_number, value)
    if low > high:
        raise ValueError(f"{value[0]} is above {value[1]}; the lower end comes first")
    return low, high


def _times(table: dict[str, Any], horizon: Fraction) -> Range:
    if table.keys() >= {"at", "during"}:
        raise ValueError("give `at` or `during`, and not both")
    times = [table["at"]] * 2 if "at" in table else table.get("during")
    start, end = (Fraction(0), horizon) if times is None else _range(times)
    if start < 0:
        raise ValueError("time starts at 0")
    if end > horizon:
        raise ValueError(f"lies past the horizon, which is period * steps = {float(horizon):.15g}")
    return start, end

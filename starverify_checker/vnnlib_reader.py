"""Read a VNN-LIB file, of version 1.0 or of 2.0 with one network, in exact fractions."""

import re
from fractions import Fraction
from hashlib import sha256
from itertools import chain, pairwise, product
from math import prod
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from starverify_checker.errors import BadInputError, read_file, supported
from starverify_checker.maps import Shape

# A comment, a string, a quoted symbol, an atom with any indices after it, or one character.
_TOKEN = re.compile(r'(?a);[^\r\n]*|"[^"]*"|\|[^|]*\||[^\s();"|\[]+(?:\s*\[[\d\s,]*\])?|\S')
NUMBER = re.compile(r"[+-]?(\d{1,999}\.?\d{0,999}|\.\d{1,999})([eE][+-]?\d{1,3})?", re.ASCII)
_IGNORED = re.compile(r"set-(logic|info|option)|get-.*|check-sat|echo")
_REAL_TYPE = re.compile(r"real|b?float\d*|double", re.IGNORECASE)
_MOST_PARENTHESES, _MOST_COMPARISONS = 10_000_000, 20_000_000

# "X" or "Y", and a place in the flat input or output. A sum has its constant under `ONE`.
Variable: TypeAlias = tuple[str, int]
Sum: TypeAlias = dict[Variable, Fraction]
ONE = ("", 0)


class Comparison(NamedTuple):
    """The sum of the terms is at most `bound` or, if it is strict, below it."""

    terms: tuple[tuple[Variable, Fraction], ...]
    bound: Fraction
    is_strict: bool


# An `or` of `and`s.
Formula: TypeAlias = list[list[Comparison]]


class Property(NamedTuple):
    """`shapes` has those of the declared tensors. In version 1.0 there is one of each kind."""

    unsafe: Formula
    shapes: dict[str, list[Shape]]
    sha256: str


def read_property(path: Path) -> Property:
    content = read_file(path, 10**8)
    supported(content.count(b"(") <= _MOST_PARENTHESES, "it has too many parentheses")
    # Only comments may hold other characters than ASCII, so their encoding does not matter.
    commands = _parse(content.removeprefix(b"\xef\xbb\xbf").decode("latin-1"))
    reader = _Reader()
    for command in commands[: commands.index(["exit"]) if ["exit"] in commands else None]:
        try:
            reader.obey(command)
        except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
            raise _refusal(command) from None
    return Property(reader.all_of(reader.asserted), reader.shapes, sha256(content).hexdigest())


def _parse(text: str) -> list[Any]:
    lists: list[list[Any]] = [[]]
    for token in _TOKEN.findall(text):
        if token == "(":
            lists.append([])
        elif token == ")":
            supported(len(lists) > 1, "a parenthesis closes nothing")
            lists[-2].append(lists.pop())
        elif token[0] != ";":
            lists[-1].append(token)
    supported(len(lists) == 1, "a parenthesis is not closed")
    return lists[0]


class _Reader:
    def __init__(self) -> None:
        self.asserted: list[Formula] = []
        self.shapes: dict[str, list[Shape]] = {"X": [], "Y": []}
        # Each tensor's kind, first place and shape. In version 1.0 each variable is a scalar.
        self._tensors: dict[str, tuple[str, int, Shape]] = {}
        self._has_network, self._comparisons = False, 0

    def obey(self, command: Any) -> None:
        match command:
            case ["assert", condition]:
                self.asserted.append(self.formula(condition, True))
            case ["declare-const", str(name), "Real"] | ["declare-fun", str(name), [], "Real"]:
                kind, number = name.split("_")
                is_new = not self._has_network and name not in self._tensors
                supported(is_new and number == str(abs(int(number))), f"{name} cannot be declared")
                self._tensors[name] = kind, int(number), ()
                self.shapes[kind] = [max([*self.shapes[kind], (int(number) + 1,)])]
            case ["declare-network", _, *tensors] if not self._tensors:
                self._has_network = True
                for declaration, name, typed_shape in tensors:
                    kind = {"declare-input": "X", "declare-output": "Y"}[declaration]
                    word, shape = _indexed(str(typed_shape))
                    is_new = str(name).isidentifier() and name not in self._tensors
                    supported(is_new and _REAL_TYPE.fullmatch(word), f"{name} cannot be declared")
                    self._tensors[name] = kind, sum(map(prod, self.shapes[kind])), shape
                    self.shapes[kind].append(shape)
            case ["vnnlib-version", version]:
                supported(re.fullmatch(r"<?[12]\.\d+>?", version), "its version is not 1 or 2")
            case [name, *parts] if _IGNORED.fullmatch(name):
                supported(["assert"] not in (p[:1] for p in parts), f"{name} holds an assertion")
            case _:
                raise _refusal(command)

    def formula(self, form: Any, holds: bool) -> Formula:
        """Where the condition holds or, if not `holds`, where it fails."""
        every, some = (self.all_of, _any_of) if holds else (_any_of, self.all_of)
        match form:
            case "true" | "false":
                return every([]) if form == "true" else some([])
            case ["not", inner]:
                return self.formula(inner, not holds)
            case ["and" | "or" as word, *parts]:
                return (every if word == "and" else some)([self.formula(p, holds) for p in parts])
            case ["=>", *premises, last]:
                return self.formula(["or", *(["not", each] for each in premises), last], holds)
            case ["=" | "==", *sides]:
                return self.formula(["and", ["<=", *sides], [">=", *sides]], holds)
            case ["!=" | "distinct", left, right]:
                return self.formula(["=", left, right], not holds)
            case ["<=" | "<" | ">=" | ">" as relation, *sides] if len(sides) > 1:
                order = 1 if ("<" in relation) == holds else -1
                pairs = (pair[::order] for pair in pairwise(map(self.sum, sides)))
                return every([_below(a, b, ("=" in relation) != holds) for a, b in pairs])
        raise _refusal(form)

    def sum(self, form: Any) -> Sum:
        if isinstance(form, str):
            if NUMBER.fullmatch(form):
                return {ONE: Fraction(form)}
            name, index = _indexed(form)
            kind, start, shape = self._tensors[name]
            return {(kind, start + int(np.ravel_multi_index(index, shape))): Fraction(1)}
        supported(form[0] in ("+", "-", "*", "/"), str(_refusal(form)))
        first, *others = map(self.sum, form[1:])
        if form[0] == "-" and not others:
            return _plus({}, first, -1)
        for other in others:
            if form[0] in "+-":
                first = _plus(first, other, 1 if form[0] == "+" else -1)
                continue
            if form[0] == "*" and first.keys() <= {ONE}:
                first, other = other, first
            supported(other.keys() <= {ONE}, "a product or quotient is not linear")
            factor = other.get(ONE, Fraction(0))
            first = _plus({}, first, factor if form[0] == "*" else 1 / factor)
        return first

    def all_of(self, parts: list[Formula]) -> Formula:
        longest = sum(max(map(len, part), default=0) for part in parts)
        self._comparisons += prod(map(len, parts)) * (longest + 1)
        supported(self._comparisons <= _MOST_COMPARISONS, "it has too many cases")
        return [list(chain(*choice)) for choice in product(*parts)]


def _indexed(atom: str) -> tuple[str, Shape]:
    name, _, numbers = atom.partition("[")
    return name.rstrip(), tuple(map(int, re.findall(r"\d+", numbers)))


def _plus(left: Sum, right: Sum, factor: Fraction | int) -> Sum:
    sums = {key: left.get(key, 0) + factor * value for key, value in right.items()}
    bits = (each.numerator.bit_length() + each.denominator.bit_length() for each in sums.values())
    supported(max(bits, default=0) <= 2**15, "a number is too long")
    return left | sums


def _below(left: Sum, right: Sum, is_strict: bool) -> Formula:
    difference = _plus(left, right, -1)
    bound = -difference.pop(ONE, Fraction(0))
    if terms := tuple(sorted(each for each in difference.items() if each[1])):
        return [[Comparison(terms, bound, is_strict)]]
    return [[]] if bound > 0 or (bound == 0 and not is_strict) else []


def _any_of(parts: list[Formula]) -> Formula:
    return list(chain(*parts))


def _refusal(form: Any) -> BadInputError:
    head = form[0] if form and isinstance(form[0], str) else "..."
    shown = form[:40] if isinstance(form, str) else f"({head[:40]} ...)"
    return BadInputError(f"proofs cover linear comparisons in `and` and `or`, and not this {shown}")

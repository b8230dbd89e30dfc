"""Parses text into S-expressions, each with its line number."""

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple, TypeAlias
from urllib.parse import quote

from starverify.formats.vnnlib.limits import MAX_OPEN_PARENTHESES, MAX_PARENTHESES, QueryError

_COMMENT_OR_QUOTATION = re.compile(r';.*|"[^"]*"|\|[^|]*\|')
# Brackets with a space before them or inside them.
_LOOSE_BRACKETS = re.compile(r"(\[(?:(?<=\s\[)|(?=[^][()\s]*+\s))[^][()]*+\])")
_SPACE_BETWEEN_DIGITS = re.compile(r"(?<=[0-9])\s++(?=[0-9])")
# A number of this length is within every limit.
_PLAIN_BOUND = re.compile(
    r"\(assert \(([<>]=) ([^()\s]++) ++(-?[0-9]{1,50}+)\.?+([0-9]{0,50}+)\)\)"
)
_LONGEST_EXCERPT = 40


class Form(list["Expression"]):
    """A list in parentheses, and the line on which it opens."""

    __slots__ = ("line",)
    line: int

    @property
    def operator(self) -> str:
        if self and isinstance(head := self[0], str):
            return head
        raise QueryError("expected a name or an operator after '('", self.line)

    def operands(self, least: int, most: int | None = None) -> list["Expression"]:
        count = len(self) - 1
        if count < least or (most is not None and count > most):
            limit = f"at least {least}" if count < least else f"at most {most}"
            raise QueryError(
                f"wrong number of arguments to {show(self.operator)}: "
                f"expected {least if least == most else limit}, found {count}",
                self.line,
            )
        return self[1:]

    def chained_operands(self) -> Iterator[tuple["Expression", int]]:
        """The operands and their lines, with `(+ a (+ b c))` read as `(+ a b c)`.

        Scripts write long sums and conjunctions as such chains, too deep to recurse into.
        """
        pending: list[tuple[Expression, int]] = [(self, self.line)]
        while pending:
            expression, line = pending.pop()
            if isinstance(expression, Form) and expression.operator == self.operator:
                pending += [(operand, expression.line) for operand in expression.operands(1)[::-1]]
            else:
                yield expression, line


Expression: TypeAlias = str | Form


class PlainBound(NamedTuple):
    """A command such as `(assert (<= X_0 0.5))`: most of a large file, so it has a fast path.

    `whole` and `decimals` are the text before and after the number's decimal point.
    """

    name: str
    relation: str
    whole: str
    decimals: str
    line: int

    def as_form(self) -> Form:
        [command] = _read_forms(
            f"(assert ({self.relation} {self.name} {self.whole}.{self.decimals}))", self.line
        )
        return command


def read_commands(text: str) -> Iterator[Form | PlainBound]:
    """The outermost forms, one at a time.

    Brackets join the atom before them, so `X [0, 1]` and `X[0 1]` are the atom `X[0,1]`. A string
    is one atom, percent-encoded between its quotes.
    """
    if len(text) > MAX_PARENTHESES and sum(map(text.count, "()")) > MAX_PARENTHESES:
        raise QueryError(f"has more than the limit of {MAX_PARENTHESES:,} parentheses")
    text = _close_up_brackets(_COMMENT_OR_QUOTATION.sub(_as_plain_atom, text))
    if (undecoded := text.find("\N{REPLACEMENT CHARACTER}")) >= 0:
        raise QueryError("not UTF-8 text; save it in UTF-8", text.count("\n", 0, undecoded) + 1)
    # `split` gives the text before each match, and then the match's four groups.
    pieces, line = iter(_PLAIN_BOUND.split(text)), 1
    for before, relation, name, whole, decimals in zip_longest(*[pieces] * 5):
        if not before.isspace():
            yield from _read_forms(before, line)
        line += before.count("\n")
        if relation:
            yield PlainBound(name, relation, whole, decimals, line)


def show(expression: Expression) -> str:
    """An excerpt that is short and safe to print, whatever the file holds."""
    text = expression if isinstance(expression, str) else f"({expression.operator} ...)"
    return repr(text if len(text) <= _LONGEST_EXCERPT else text[:_LONGEST_EXCERPT] + "...")


def _read_forms(text: str, line: int) -> Iterator[Form]:
    outside, *pieces = text.split("(")
    line = _skip_blank(outside, line)
    unclosed: list[Form] = []
    for piece in pieces:
        atoms, *after_closings = piece.split(")")
        form = Form(atoms.split())
        form.line = line
        line += atoms.count("\n")
        if unclosed:
            unclosed[-1].append(form)
            if len(unclosed) == MAX_OPEN_PARENTHESES:
                message = f"more than {MAX_OPEN_PARENTHESES:,} parentheses are open"
                raise QueryError(message, form.line)
        unclosed.append(form)
        for atoms in after_closings:
            if not unclosed:
                raise _outside_command(")", line)
            form = unclosed.pop()
            if not unclosed:
                yield form
                line = line + 1 if atoms == "\n" else _skip_blank(atoms, line)
            elif atoms:
                unclosed[-1] += atoms.split()
                line += atoms.count("\n")
    if unclosed:
        raise QueryError("a parenthesis opened on this line is never closed", unclosed[0].line)


def _skip_blank(text: str, line: int) -> int:
    """Check that the text between two commands is blank, and return the line where it ends."""
    stray = text.lstrip()
    line += text.count("\n", 0, len(text) - len(stray))
    if stray:
        raise _outside_command(stray.split(maxsplit=1)[0], line)
    return line


def _outside_command(token: str, line: int) -> QueryError:
    return QueryError(f"expected '(' to start a command, found {show(token)}", line)


def _as_plain_atom(match: re.Match[str]) -> str:
    """Drop a comment. Percent-encode a string or `|symbol|`, so that it splits as one atom."""
    text = match[0]
    if text[0] == ";":
        return ""
    # In SMT-LIB, |X_0| is the symbol X_0.
    atom = quote(text[1:-1]) if text[0] == "|" else quote(text, safe='"')
    return f" {atom} " + "\n" * text.count("\n")


def _close_up_brackets(text: str) -> str:
    """Remove the spaces before and inside brackets, moving line breaks to after them."""
    if "[" not in text:
        return text
    pieces = _LOOSE_BRACKETS.split(text)
    for index in range(1, len(pieces), 2):
        before = pieces[index - 1].rstrip()
        brackets = pieces[index - 1][len(before) :] + pieces[index]
        pieces[index - 1] = before
        closed_up = "".join(_SPACE_BETWEEN_DIGITS.sub(",", brackets).split())
        pieces[index] = closed_up + " " + "\n" * brackets.count("\n")
    return "".join(pieces)

"""From text to S-expressions that know their line."""

import re
from collections.abc import Iterator
from typing import TypeAlias
from urllib.parse import quote

from starverify.formats.vnnlib.limits import MAX_PARENTHESES, QueryError

_COMMENT_OR_QUOTATION = re.compile(r';.*|"[^"]*"|\|[^|]*\|')
# Brackets with a space before them or inside them.
_LOOSE_BRACKETS = re.compile(r"(\[(?:(?<=\s\[)|(?=[^][()\s]*+\s))[^][()]*+\])")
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


def read_commands(text: str) -> Iterator[Form]:
    """The outermost forms, one at a time.

    Brackets join the atom before them, so `X [0, 1]` is the atom `X[0,1]`. A string is one atom,
    percent-encoded between its quotes.
    """
    text = _close_up_brackets(_COMMENT_OR_QUOTATION.sub(_without_delimiters, text))
    lines = text.replace("(", " ( ").replace(")", " ) ").split("\n")
    unclosed: list[Form] = []
    for line, content in enumerate(lines, start=1):
        for token in content.split():
            if token == "(":
                form = Form()
                form.line = line
                unclosed.append(form)
                if len(unclosed) > MAX_PARENTHESES:
                    raise QueryError(f"more than {MAX_PARENTHESES:,} parentheses are open", line)
            elif not unclosed:
                raise QueryError(f"expected '(' to start a command, found {show(token)}", line)
            elif token != ")":
                unclosed[-1].append(token)
            elif len(unclosed) > 1:
                form = unclosed.pop()
                unclosed[-1].append(form)
            else:
                yield unclosed.pop()
    if unclosed:
        raise QueryError("a parenthesis opened on this line is never closed", unclosed[0].line)


def show(expression: Expression) -> str:
    """An excerpt that is short and safe to print, whatever the file holds."""
    text = expression if isinstance(expression, str) else f"({expression.operator} ...)"
    return repr(text if len(text) <= _LONGEST_EXCERPT else text[:_LONGEST_EXCERPT] + "...")


def _without_delimiters(match: re.Match[str]) -> str:
    text = match[0]
    if text[0] == ";":
        return ""
    # In SMT-LIB, |X_0| is the symbol X_0.
    atom = quote(text[1:-1]) if text[0] == "|" else quote(text, safe='"')
    return f" {atom} " + "\n" * text.count("\n")


def _close_up_brackets(text: str) -> str:
    """Remove the spaces before and inside brackets, moving line breaks to after them."""
    pieces = _LOOSE_BRACKETS.split(text)
    for index in range(1, len(pieces), 2):
        before = pieces[index - 1].rstrip()
        brackets = pieces[index - 1][len(before) :] + pieces[index]
        pieces[index - 1] = before
        pieces[index] = "".join(brackets.split()) + " " + "\n" * brackets.count("\n")
    return "".join(pieces)

"""Recognises an L1 ball of so many inputs that its faces cannot be written out."""

from fractions import Fraction

from starverify.formats.vnnlib.assertions import Interpreter
from starverify.formats.vnnlib.formulas import Bound, Formula
from starverify.formats.vnnlib.numerals import within_limits
from starverify.formats.vnnlib.piecewise import Conditional, Extremum, Value
from starverify.formats.vnnlib.syntax import Expression, Form
from starverify.formats.vnnlib.terms import as_combination, negate
from starverify.graph.property import Ball, Distance

# A smaller ball becomes a linear constraint for each face, which every command takes.
_FEWEST_TERMS = 16


def ball_in(assertion: Expression, interpreter: Interpreter) -> Ball | None:
    """For `(<= (+ (abs a) (abs b) ...) r)`, where each term has one input and r is a number."""
    if not (isinstance(assertion, Form) and len(assertion) == 3):
        return None
    if (relation := assertion.operator) not in ("<=", "<", ">=", ">"):
        return None
    total, limit = assertion[1:] if relation[0] == "<" else assertion[:0:-1]
    if not (isinstance(total, Form) and total.operator == "+"):
        return None
    if len(operands := list(total.chained_operands())) < _FEWEST_TERMS:
        return None
    distances = []
    for operand, line in operands:
        if not (distance := _distance(interpreter.value(operand, line))):
            return None
        distances.append(distance)
    radius = interpreter.value(limit, assertion.line)
    is_strict = len(relation) == 1
    return Ball(tuple(distances), radius, is_strict) if isinstance(radius, Fraction) else None


def box_around(ball: Ball, line: int) -> Formula:
    bounds: Formula = []
    for position, weight, center in ball.distances:
        for sign in (-1, 1):
            end = within_limits(center + sign * ball.radius / weight, line)
            bounds.append(Bound(position, sign > 0, end, ball.strict))
    return bounds


def _distance(value: Value) -> Distance | None:
    if not (isinstance(value, Extremum) and value.is_greatest and len(value.options) == 2):
        return None
    first, second = value.options
    if isinstance(first, Extremum | Conditional) or isinstance(second, Extremum | Conditional):
        return None
    terms = as_combination(first)
    variables = [key for key in terms if key is not None]
    if len(variables) != 1 or variables[0].is_output or terms != negate(second):
        return None
    factor = terms[variables[0]]
    return Distance(variables[0].position, abs(factor), -terms.get(None, Fraction(0)) / factor)

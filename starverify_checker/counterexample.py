"""Check a proof of UNSAFE, which is an input."""

from collections.abc import Sequence
from fractions import Fraction
from math import prod
from typing import Any

import numpy as np

from starverify_checker.errors import require
from starverify_checker.question import UNDERFLOW, Question, Region
from starverify_checker.subdomains import BY_CROWN_ABOVE, BY_CROWN_BELOW, BY_INTERVALS, Subdomains
from starverify_checker.vnnlib_reader import NUMBER, Comparison, Formula

_exact = np.vectorize(Fraction, [object])


def check_counterexample(question: Question, arithmetic: str, digits: Any) -> str:
    """Returns where the input violates the property."""
    network, unsafe = question.model.network, question.property.unsafe
    is_list = isinstance(digits, list) and len(digits) == network.size_of(0)
    require(is_list, "its counterexample does not fit the network")
    is_decimal = all(isinstance(each, str) and NUMBER.fullmatch(each) for each in digits)
    point = [Fraction(each) for each in digits] if is_decimal else []
    require(point and max(map(abs, point)) < 1e300, "its counterexample is not a list of decimals")
    if _violates(unsafe, point, *_enclosure(question, point)):
        return "over the real numbers"
    outputs = _run(question, point) if arithmetic == "float" else []
    require(_violates(unsafe, point, outputs, outputs), "its input does not violate the property")
    return "in a run of the file"


def _violates(unsafe: Formula, point: list[Fraction], lower: Sequence[Any], upper: Any) -> bool:
    """Whether some `and` holds at this input, for all outputs within these bounds."""

    def holds(comparison: Comparison) -> bool:
        most = sum(
            factor * (point if kind == "X" else upper if factor > 0 else lower)[place]
            for (kind, place), factor in comparison.terms
        )
        return bool(most < comparison.bound if comparison.is_strict else most <= comparison.bound)

    return bool(lower) and any(all(map(holds, comparisons)) for comparisons in unsafe)


def _enclosure(question: Question, point: list[Fraction]) -> tuple[list[Fraction], list[Fraction]]:
    places = range(sum(question.model.output_sizes))
    outputs = [Comparison(((("Y", place), Fraction(1)),), Fraction(0), False) for place in places]
    network, nearest = question.with_margins(outputs), np.array(point, float)
    box = np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf)
    whole = Subdomains.whole(Region(network, *box, [], 0.0, UNDERFLOW))
    flags = np.full((network.neurons, 1), BY_INTERVALS)
    # Intervals alone grow with each layer, so the outputs are bounded by back-substitution too.
    flags[-len(outputs) :] |= BY_CROWN_BELOW | BY_CROWN_ABOVE
    whole.sweep(0 * flags, flags)
    ends = np.array(whole.ranges)[:, -len(outputs) :, 0]
    lower, upper = _exact(ends).tolist() if np.isfinite(ends).all() else ([], [])
    return lower, upper


def _run(question: Question, point: list[Fraction]) -> list[Fraction]:
    """The outputs of ONNX's reference implementation, in the file's own float type."""
    from onnx.reference import ReferenceEvaluator

    model, shapes = question.model, question.model.input_shapes
    with np.errstate(all="ignore"):
        flat = np.array(point, float).astype(model.network.float_type)
        parts = np.split(flat, np.cumsum([prod(shape) for shape in shapes.values()]))
        feeds = {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=False)}
        try:
            results: Any = ReferenceEvaluator(model.proto).run(None, feeds)
        except Exception:  # It refuses a model in many ways.
            return []
    outputs = np.concatenate([np.ravel(each) for each in results]).astype(float)
    return list(_exact(outputs)) if np.isfinite(outputs).all() else []

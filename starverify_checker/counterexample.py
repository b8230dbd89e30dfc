"""Check a proof of UNSAFE, which is an input."""

from fractions import Fraction
from math import prod
from typing import Any, TypeAlias

import numpy as np

from starverify_checker.errors import require
from starverify_checker.maps import Array
from starverify_checker.question import Question, Region
from starverify_checker.subdomains import BY_CROWN_ABOVE, BY_CROWN_BELOW, BY_INTERVALS, Subdomains
from starverify_checker.vnnlib_reader import NUMBER, Comparison, Formula

Exact: TypeAlias = list[Fraction]


def check_counterexample(question: Question, arithmetic: str, digits: Any) -> str:
    """Returns where the input violates the property."""
    size, unsafe = question.model.network.size_of(0), question.property.unsafe
    require(isinstance(digits, list) and len(digits) == size, "its input does not fit the network")
    is_decimal = all(isinstance(each, str) and NUMBER.fullmatch(each) for each in digits)
    point = [Fraction(each) for each in digits] if is_decimal else []
    require(point and max(map(abs, point)) < 1e300, "its input is not a list of decimals")
    if _violates(unsafe, point, point, *_enclosure(question, point, "real")):
        return "over the real numbers"
    rounded, outputs = _run(question, point) if arithmetic == "float" else ([], [])
    # The reference implementation gets some operators wrong, so it only picks among the roundings.
    lower, upper = _enclosure(question, point, arithmetic)
    is_run = len(outputs) == len(lower) and (np.diff([lower, outputs, upper], axis=0) >= 0).all()
    is_met = is_run and _violates(unsafe, point, rounded, outputs, outputs)
    require(is_met, "its input is not shown to violate the property")
    return "in a run of the file"


def _violates(unsafe: Formula, point: Exact, given: Exact, lower: Exact, upper: Exact) -> bool:
    """Whether some `and` holds at this input, for all outputs within these bounds. An output is
    compared with the input as it was `given` to the network."""

    def holds(comparison: Comparison) -> bool:
        inputs = given if any(kind == "Y" for (kind, _), _ in comparison.terms) else point
        most = sum(
            factor * (inputs if kind == "X" else upper if factor > 0 else lower)[place]
            for (kind, place), factor in comparison.terms
        )
        return most < comparison.bound if comparison.is_strict else most <= comparison.bound

    return bool(lower) and any(all(map(holds, comparisons)) for comparisons in unsafe)


def _enclosure(question: Question, point: Exact, arithmetic: str) -> tuple[Exact, Exact]:
    places = range(sum(map(prod, question.model.output_shapes)))
    outputs = [Comparison(((("Y", place), Fraction(1)),), Fraction(0), False) for place in places]
    network, nearest = question.with_margins(outputs), np.array(point, float)
    box = np.nextafter(nearest, -np.inf), np.nextafter(nearest, np.inf)
    whole = Subdomains.whole(Region(network, *box, [], *question.rounding(arithmetic)))
    flags = np.full((network.neurons, 1), BY_INTERVALS)
    # Intervals alone grow with each layer, so the outputs are bounded by back-substitution too.
    flags[-len(outputs) :] |= BY_CROWN_BELOW | BY_CROWN_ABOVE
    whole.sweep(0 * flags, flags)
    return _exact(*(ends[-len(outputs) :, 0] for ends in whole.ranges))


def _run(question: Question, point: Exact) -> tuple[Exact, Exact]:
    """The input in the file's float type, and the outputs of ONNX's reference implementation."""
    from onnx.reference import ReferenceEvaluator

    model, shapes = question.model, question.model.input_shapes
    with np.errstate(all="ignore"):
        flat = np.array(point, float).astype(model.network.float_type)
        parts = np.split(flat, np.cumsum([prod(shape) for shape in shapes.values()]))
        feeds = {name: x.reshape(shapes[name]) for name, x in zip(shapes, parts, strict=False)}
        try:
            results: Any = ReferenceEvaluator(model.proto).run(None, feeds)
            return _exact(flat, np.concatenate(results, None))
        except Exception:  # It refuses a model in many ways.
            return [], []


def _exact(first: Array, second: Array) -> tuple[Exact, Exact]:
    """Both in fractions, or both empty if a number is not finite."""
    a, b = (first.tolist(), second.tolist()) if np.isfinite([*first, *second]).all() else ([], [])
    return list(map(Fraction, a)), list(map(Fraction, b))

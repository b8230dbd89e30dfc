"""Constant folding, with bounds on the error over the real numbers and in a run."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from starverify.arithmetic import Vector, rounding_error
from starverify.graph.building.builder import Array, Constant, ElementType, as_constant
from starverify.graph.composition import Expression, compose
from starverify.graph.limits import ModelError, Shape
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import (
    EXACT,
    Bound,
    Deviation,
    FloatType,
    is_present,
    scaled,
    total,
)
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.operator import Interval

# What a library function may err by: so many roundings of its value, and as many of 1.
_LIBRARY_ROUNDINGS = 16


def in_type(tensor: Array | Constant, element_type: ElementType) -> Constant:
    """With the noise of a cast, if the constant was made in a wider type."""
    constant = as_constant(tensor)
    own = constant.element_type
    if element_type is None or (own is not None and own.itemsize <= element_type.itemsize):
        return constant
    if is_present(constant.noise):
        return _rounded(replace(constant, element_type=element_type), _one_rounding(element_type))
    lost = np.abs(constant.values.astype(element_type) - constant.values)
    return replace(constant, element_type=element_type, noise=total(lost))


def fold_linear(
    operator: Linear, inputs: Sequence[Constant], shape: Shape, element_type: ElementType
) -> Array | Constant:
    parts = [Linear((), each.values, Deviation(constant=each.error)) for each in inputs]
    real = compose(operator, [Expression(part, ()) for part in parts]).operator
    carried = (linear.carry(each.noise) for linear, each in zip(operator.maps, inputs, strict=True))
    noise = total(real.error.constant, *carried)
    folded = Constant(shape, element_type, real.bias, real.error.constant, noise)
    if operator.roundings <= 1 and not operator.folding and _is_exact(folded):
        return _as_array(folded)
    if element_type is not None and (operator.roundings or operator.folding):
        run = operator.run_error(FloatType.of(element_type), operator.roundings, operator.roundings)
        magnitudes = (np.abs(each.values) + each.noise for each in inputs)
        folded = replace(
            folded, noise=total(noise, replace(operator, error=run).deviation(*magnitudes))
        )
    return _rounded(folded, EXACT)


def fold_activation(activation: Activation, constant: Constant) -> Array | Constant:
    def distance(radius: Bound) -> Bound:
        if activation.slopes and set(activation.slopes) <= {-1, 0, 1} and not is_present(radius):
            return 0.0
        reach = total(radius, rounding_error(np.abs(constant.values), terms=0))
        lower, upper = activation.interval(
            Interval(constant.values - reach, constant.values + reach)
        )
        return scaled(1.0, np.maximum(upper - values, values - lower))

    values = activation.evaluate(constant.values)
    folded = replace(
        constant, values=values, error=distance(constant.error), noise=distance(constant.noise)
    )
    if not np.isfinite(values + folded.error).all():
        raise ModelError(f"{activation.name} of this constant is NaN or infinite")
    if _is_exact(folded):
        return _as_array(folded)
    kind = constant.element_type
    own = EXACT if kind is None else activation.rounding(FloatType.of(kind))
    of_argument = scaled(np.abs(constant.values) + constant.noise, own.per_largest)
    return _rounded(folded, own + Deviation(constant=of_argument))


def library_function(function: Callable[[Vector], Vector], constant: Constant) -> Constant:
    """For a function that is monotone or convex, and so moves most at an end of a range."""
    values = function(constant.values)

    def distance(radius: Bound) -> Vector:
        reach = np.where(radius, total(radius, rounding_error(np.abs(constant.values), 0)), 0)
        gap = np.abs(function(constant.values + np.array([-reach, reach])) - values).max(axis=0)
        gap += rounding_error(np.abs(values) + gap, _LIBRARY_ROUNDINGS)
        return np.where(np.isnan(gap), np.inf, gap)

    error, noise = distance(constant.error), distance(constant.noise)
    if not np.isfinite(error).all():
        raise ModelError("its value for this constant is NaN or infinite")
    assert constant.element_type is not None
    own = FloatType.of(constant.element_type).after(_LIBRARY_ROUNDINGS)
    folded = replace(constant, values=values, error=error, noise=noise)
    return _rounded(folded, Deviation(own, constant=own))


def reciprocal(constant: Constant) -> Array | Constant:
    if (np.abs(constant.values) <= 2 * constant.error).any():
        nearly = ", or by a value within rounding of it" if is_present(constant.error) else ""
        raise ModelError(f"it divides by zero{nearly}")
    size = np.abs(values := 1 / constant.values)

    def carried(radius: Bound) -> Vector:
        # |1/(v + e) - 1/v| <= 2 |e| / v^2 if |e| <= |v| / 2. The third pays for evaluating that.
        return np.where(2 * radius * size <= 1, 3 * (radius * size) * size, np.inf)

    is_exact = np.abs(np.frexp(constant.values)[0]) == 0.5
    return _function_of(
        constant, values, is_exact, carried(constant.error), carried(constant.noise)
    )


def square_root(constant: Constant) -> Array | Constant:
    if (constant.values < constant.error).any():
        raise ModelError("it takes the square root of a negative number")
    roots = np.sqrt(constant.values)

    def carried(radius: Bound) -> Vector:
        # |sqrt(v + e) - sqrt(v)| <= |e| / sqrt(v). The two pays for evaluating that.
        return np.where(radius <= constant.values, 2 * radius / np.where(roots, roots, 1), np.inf)

    # The square of a float32 is a float64, so that this test does not round.
    is_exact = (roots.astype(np.float32) == roots) & (roots * roots == constant.values)
    return _function_of(constant, roots, is_exact, carried(constant.error), carried(constant.noise))


def _function_of(
    argument: Constant, values: Vector, is_exact: Array, error: Bound, noise: Bound
) -> Array | Constant:
    """The result of a correctly rounded function, given what its argument's errors add."""
    own = np.where(is_exact, 0.0, rounding_error(np.abs(values), terms=1))
    folded = replace(argument, values=values, error=total(own, error), noise=total(own, noise))
    if _is_exact(folded):
        return _as_array(folded)
    return _rounded(folded, _one_rounding(argument.element_type))


def _one_rounding(element_type: ElementType) -> Deviation:
    if element_type is None:
        return EXACT
    float_type = FloatType.of(element_type)
    return Deviation(float_type.after(1), constant=float_type.smallest_normal)


def _rounded(constant: Constant, rounding: Deviation) -> Constant:
    """With this rounding of its own. Where a run overflows, the noise is infinite."""
    if not np.isfinite(constant.values + constant.error).all():
        raise ModelError("its constants overflow float64")
    size = np.abs(constant.values) + constant.noise
    noise = total(constant.noise, rounding.at(size, 0.0))
    if constant.element_type is not None:
        fits = size + noise < FloatType.of(constant.element_type).largest
        noise = noise if fits.all() else np.where(fits, noise, np.inf)
    return replace(constant, noise=noise)


def _is_exact(constant: Constant) -> bool:
    """Whether the values have no error, and are zero or normal numbers of their type."""
    typed = constant.values.astype(constant.element_type)
    is_normal = np.isfinite(typed) & (np.abs(typed) >= np.finfo(typed.dtype).smallest_normal)
    is_kept = (typed == constant.values) & (is_normal | (typed == 0))
    return bool(is_kept.all()) and not is_present(total(constant.error, constant.noise))


def _as_array(constant: Constant) -> Array:
    return constant.values.astype(constant.element_type).reshape(constant.shape)

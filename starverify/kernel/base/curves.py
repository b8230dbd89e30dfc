"""Smooth activations. Each rises with a slope of at most 1, convex first and concave after."""

from cython import double
from cython.cimports.libc.math import INFINITY, exp, fabs, log1p, tanh
from cython.cimports.starverify.kernel.base.blocks import rounding_share


def curve_named(name: str) -> Curve:
    return {
        "sigmoid": Curve.SIGMOID,
        "tanh": Curve.TANH,
        "softplus": Curve.SOFTPLUS,
        "exp": Curve.EXP,
    }[name]


def curve_value(curve: Curve, z: double) -> double:
    if curve == Curve.SIGMOID:
        return 1 / (1 + exp(-z))
    if curve == Curve.TANH:
        return tanh(z)
    if curve == Curve.SOFTPLUS:
        return max(z, 0.0) + log1p(exp(-fabs(z)))
    return exp(z) if z < 0 else 1 + z


def curve_slope(curve: Curve, z: double) -> double:
    if curve == Curve.SOFTPLUS:
        return curve_value(Curve.SIGMOID, z)
    value = curve_value(curve, z)
    if curve == Curve.SIGMOID:
        return value * (1 - value)
    return 1 - value * value if curve == Curve.TANH else min(value, 1.0)


def curve_error(low: double, high: double) -> double:
    """Covers a value or a tangent over this range, if libm errs by a few ulps."""
    return rounding_share(62) * (1 + fabs(low) + fabs(high))


def line_below(curve: Curve, sign: double, low: double, high: double) -> Line:
    """A line under `sign * f(sign * z)` from `low` to `high`. The mirrored curve's is above f."""
    inflection = 0.0 if curve == Curve.SIGMOID or curve == Curve.TANH else sign * INFINITY
    turn = min(max(inflection, low), high)
    first, last = sign * curve_value(curve, sign * low), sign * curve_value(curve, sign * high)

    # Take the tangent nearest to the middle that passes under the far end.
    touch, beyond = low, min(turn, (low + high) / 2)
    trial = beyond
    for _ in range(8 if low < turn else 0):
        rise = curve_slope(curve, sign * trial) * (high - trial)
        if turn == high or sign * curve_value(curve, sign * trial) + rise <= last:
            touch = trial
        else:
            beyond = trial
        if touch == beyond:
            break
        trial = (touch + beyond) / 2
    tangent, height = curve_slope(curve, sign * touch), sign * curve_value(curve, sign * touch)
    slope = tangent
    if touch == low and low < high:
        slope = min(max((last - first) / (high - low), 0.0), 1.0)

    # Any slope is sound: the convex part lies above the tangent, and the concave above its chord.
    offset = min(first - slope * low, last - slope * high)
    if low < turn:
        offset = min(offset, height + tangent * (low - touch) - slope * low)
        offset = min(offset, height + tangent * (turn - touch) - slope * turn)
    return Line(slope=slope, offset=offset - curve_error(low, high))

"""The slopes that an activation with a Lipschitz constant can have between two arguments."""

import numpy as np

from starverify.arithmetic import Matrix
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.smooth import SmoothActivation

# Far above the error of a derivative's formula, and that of its value at a rounded inflection.
_SLOPE_ERROR = 1e-9


def slopes_between(activation: Activation, one: Interval, other: Interval) -> tuple[Matrix, Matrix]:
    """Bounds on the activation's slope between the two ranges' ends."""
    lower, upper = np.minimum(one.lower, other.lower), np.maximum(one.upper, other.upper)
    if not isinstance(activation, SmoothActivation):
        first, last = np.searchsorted(activation.breakpoints, [lower, upper])
        met = [np.take(activation.slopes, np.clip(k, first, last)) for k in range(3)]
        return np.min(met, axis=0), np.max(met, axis=0)
    steepest = np.full_like(lower, activation.lipschitz)
    if activation.period:
        return -steepest, steepest
    # The slope is monotone on each stretch, and may jump between two.
    turns = np.nextafter(activation.stretches[1::2], [[-np.inf], [np.inf]]).ravel()
    points = np.array([lower, upper, *(np.clip(turn, lower, upper) for turn in turns)])
    slopes = activation.derivative(points)
    error = _SLOPE_ERROR * (1 + steepest) * (1 + np.maximum(-lower, upper))
    least, most = slopes.min(axis=0) - error, slopes.max(axis=0) + error
    return np.fmax(least, -steepest), np.fmin(most, steepest)

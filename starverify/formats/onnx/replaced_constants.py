"""Single numbers that onnxruntime's optimiser takes for others that are close to them."""

from dataclasses import replace
from math import pi, sqrt

import numpy as np

from starverify.graph.building.builder import Signal, Tensor, as_constant
from starverify.graph.operators.deviation import scaled, total

# The optimiser fuses steps into an exact GELU if their constants are within `_MOST_GAP` of these.
_OF_GELU = (0.5, 1.0, sqrt(2), sqrt(2 / pi), 0.044715)
# Relative gaps. One below `_LEAST_GAP` is float32's own rounding, which is allowed for already.
_LEAST_GAP, _MOST_GAP = 2.0**-23, 1.5e-5


def with_replacement_noise(operand: Tensor, neutral: float) -> Tensor:
    """An operand of an element-wise step, with the gap to what may replace it as noise.

    The step is dropped if the operand, rounded to float32, is `neutral`.
    """
    if isinstance(operand, Signal) or operand.size != 1:
        return operand
    constant = as_constant(operand)
    [value] = constant.values.tolist()
    targets = [neutral] if np.float32(value) == neutral else []
    if constant.element_type == np.float32:
        targets += [each for each in _OF_GELU if _LEAST_GAP < abs(value / each - 1) < _MOST_GAP]
    if not (gap := max((abs(value - each) for each in targets), default=0.0)):
        return operand
    return replace(constant, noise=total(constant.noise, scaled(1.0, gap)))

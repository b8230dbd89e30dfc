"""PGD for large networks, in float32 on the batched kernel, with a descent in each lane."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.graph.operators.bilinear import Bilinear
from starverify.kernel.batched import LANES, Kind, Singles

# Rounds start short, for easy instances, and double.
_FEWEST_STEPS, _MOST_STEPS = 12, 100
# A descent's first step, as a share of the box, lies between these. Its last is this much shorter.
_SHORTEST_START, _LONGEST_START, _SHRINKING = 0.1, 1.0, 0.02
_MOMENTUM = 0.6

_Factors: TypeAlias = dict[int, list[Matrix]]


class BatchedPGD:
    """It shares `crown` with the proof, and skips the neurons that are proved to be inactive."""

    def __init__(self, crown: Crown) -> None:
        self._crown, self._steps = crown, _FEWEST_STEPS

    def attack(
        self,
        bounds: NeuronBounds,
        alternatives: Sequence[Indices],
        starts: Singles | None,
        random: np.random.Generator,
    ) -> Vector | None:
        """One round. Returns the deepest input that it finds with an alternative's rows all <= 0.

        `starts` has a column for each of the first lanes, in the order of the input's rows.
        """
        crown, inputs = self._crown, self._crown.stages[0]
        crown.load(bounds)
        crown.focus(crown.outputs)
        lower, upper = (ends.astype(np.float32)[:, None] for ends in bounds.of(inputs.span))
        points = lower + (upper - lower) * random.random((len(lower), LANES), np.float32)
        if starts is not None:
            points[:, : starts.shape[1]] = starts
        shares = random.permutation(np.geomspace(_SHORTEST_START, _LONGEST_START, LANES))
        step, direction = (upper - lower) * shares.astype(np.float32), np.zeros_like(points)
        # Each row of an alternative, padded to one length, for each alternative.
        longest = max(map(len, alternatives))
        table = np.array([np.resize(rows, longest) for rows in alternatives])
        steps, self._steps = self._steps, min(2 * self._steps, _MOST_STEPS)
        least, best, lanes = np.inf, points[:, 0], np.arange(LANES)
        # The kernel leaves out the sums of these rows, whose activation is constant.
        offsets = np.where(crown.kinds <= Kind.FLAT, bounds.lower, crown.lines["bias"])
        offsets = offsets.astype(np.float32)[:, None]
        for count in range(steps):
            slopes, factors = self._forward(points, offsets)
            margins = crown.optimiser.values[table]
            largest = margins.max(axis=1)
            if largest.min() < least:
                least, best = largest.min(), points[:, largest.min(axis=0).argmin()]
            elif least <= 0:
                break
            if count == 0:
                # Half of the lanes aim at the nearest alternative, and the rest at any.
                aims = np.where(
                    lanes % 2, random.integers(len(table), size=LANES), largest.argmin(0)
                )
            is_unmet = margins[aims, :, lanes] >= np.minimum(largest[aims, lanes], 0)[:, None]
            gradient = self._backward(table[aims], is_unmet, slopes, factors)
            size = np.maximum(np.abs(gradient).sum(axis=0), np.float32(1e-30))
            direction = _MOMENTUM * direction + gradient / size
            points = np.minimum(np.maximum(points - step * np.sign(direction), lower), upper)
            step *= _SHRINKING ** (1 / steps)
        return best[inputs.rows].astype(np.float64) if least <= 0 else None

    def _forward(self, points: Singles, offsets: Singles) -> tuple[dict[int, Vector], _Factors]:
        """Leaves each neuron's value in the kernel's rows. Returns the activations' slopes, and the
        inputs of each bilinear stage, of which the kernel has only the tangent plane."""
        optimiser, stages, slopes, factors = self._crown.optimiser, self._crown.stages, {}, {}
        values: Any = optimiser.values
        values[:] = offsets
        values[: len(points)] = points
        for index, stage in enumerate(stages):
            if isinstance(stage.linear, Bilinear):
                factors[index] = [values[stages[source].rows].T for source in stage.sources]
                values[stage.rows] = stage.linear.evaluate(*factors[index]).T
            else:
                optimiser.apply(index, False)
            if not stage.activation.is_identity:
                arguments = values[stage.span]
                slopes[index] = stage.activation.derivative(arguments)
                arguments[:] = stage.activation.evaluate(arguments)
        return slopes, factors

    def _backward(
        self, rows: Indices, weights: Singles, slopes: dict[int, Vector], factors: _Factors
    ) -> Singles:
        """The gradient of each lane's sum of these rows, with these weights."""
        optimiser, stages = self._crown.optimiser, self._crown.stages
        values: Any = optimiser.values
        values[:] = 0
        values[rows, np.arange(LANES)[:, None]] = weights
        for index, stage in reversed(list(enumerate(stages))):
            if index in slopes:
                values[stage.span] *= slopes[index]
            if index in factors:
                gradients = stage.linear.gradients(values[stage.rows].T, *factors[index])
                for source, gradient in zip(stage.sources, gradients, strict=True):
                    values[stages[source].rows] += gradient.T
            else:
                optimiser.apply(index, True)
        return optimiser.values[stages[0].span]

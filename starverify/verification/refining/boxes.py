"""Linear bounds on a network's outputs, over each of a batch of input boxes.

They come from CROWN or, where that is better, from a Taylor model of a smooth network.
"""

from itertools import accumulate
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices, Matrix, Vector, rounding_error
from starverify.errors import InternalError
from starverify.graph.layers import LayeredNetwork
from starverify.graph.operators.operator import Interval
from starverify.kernel.bab import new_heuristic, new_subdomain
from starverify.kernel.base import compile_layers
from starverify.kernel.bounds import crown, neuron_bounds, taylor

Marks: TypeAlias = NDArray[np.bool]

# The kernel pads each layer to a multiple of this many neurons.
_BLOCK = 8
# Halves of [-1, 1] down to this width have exact ends.
_NARROWEST = 2.0**-40
# In place of the variable to split, for a box that is not to be split.
NO_VARIABLE = -1


class Bounded(NamedTuple):
    """In box k, output i is at least `least[k, i]`, and `slopes[k, i] @ x + offsets[k, i]`.

    `states` are the kernel's, and hold the range of each neuron.
    """

    boxes: Interval
    states: Matrix
    slopes: Matrix
    offsets: Matrix
    least: Matrix

    @property
    def widths(self) -> Matrix:
        return self.boxes.upper - self.boxes.lower


class BoxBounder:
    """The boxes lie in [-1, 1]. The bounds at x hold for the network's inputs within `pad` of x."""

    def __init__(self, network: LayeredNetwork, pad: Vector) -> None:
        self.network, self.pad, variables = network, pad, network.input_size
        self.subdomain = new_subdomain(network.layers, variables)
        self._heuristic = new_heuristic(self.subdomain)
        # The typed interface would copy each layer's ranges, which takes as long as all the rest.
        ranges = neuron_bounds.NeuronBounds(compile_layers(network.layers, variables))
        self._crown: Any = crown.Crown(ranges)
        is_smooth = not all(layer.activation.slopes for layer in network.layers)
        has_models = is_smooth and variables <= taylor.MAX_VARIABLES
        self._models: Any = taylor.TaylorModels(self._crown) if has_models else None
        *starts, self._neurons = accumulate((w + -w % _BLOCK for w in network.widths), initial=0)
        self._spans = [slice(s, s + w) for s, w in zip(starts, network.widths, strict=True)]
        places = [np.arange(2 * self._neurons).reshape(2, -1)[:, s] for s in self._spans[:-1]]
        self._places = np.concatenate(places, axis=None)
        self._ends = np.empty(len(self._places))
        cuts = 2 * np.cumsum(network.widths[:-2], dtype=np.intp)
        self._known = [each.reshape(2, -1) for each in np.split(self._ends, cuts)]
        first = (layer.weights[0] for layer in network.layers if 0 in layer.weights)
        self._gains = sum((abs(weights).sum(axis=0) for weights in first), np.zeros(variables))
        # After a square or a quotient, the chords say little of what narrows a neuron's range.
        self._trusts_chords = not any(layer.activation.needs_bounds for layer in network.layers)
        ones = np.ones(variables)
        self.subdomain.polytope.assign(np.empty((0, variables)), np.empty(0), -ones, ones)
        # A state is the neurons' lower ends, their upper ends, two counts, and the box.
        self._blank = np.frombuffer(self.subdomain.save())
        ends = np.repeat([-np.inf, np.inf], self._neurons)
        if not np.array_equal(self._blank, [*ends, 0, 0, *[-1, 1] * variables]):
            raise InternalError("the kernel's subdomains have an unknown layout")

    def bound(self, boxes: Interval, outer: Matrix | None = None) -> Bounded:
        """`outer` has the state of a box around each. Where it overflows, a bound is infinite."""
        (count, variables), outputs = boxes.lower.shape, np.arange(self.network.output_size)
        states = np.tile(self._blank, (count, 1)) if outer is None else outer.copy()
        states[:, -2 * variables :: 2] = np.maximum(boxes.lower - self.pad, -1)
        states[:, 1 - 2 * variables :: 2] = np.minimum(boxes.upper + self.pad, 1)
        forms = np.zeros((1 + bool(self._models), count, len(outputs), variables + 1))
        slopes, offsets = forms[..., :-1], forms[..., -1]
        offsets[:] = -np.inf
        for k, state in enumerate(states):
            self.subdomain.load(state.tobytes())
            try:
                if self.subdomain.tighten(0, False) < 0:
                    raise InternalError("a box of inputs has no output")
                state[:] = np.frombuffer(self.subdomain.save())
                self._ends[:] = state[self._places]
                forms[0, k] = self._crown.lower_bounds(self._known, outputs, 1)
                if self._models:
                    forms[1, k] = self._models.lower_bounds()
            except OverflowError:
                continue
        by_intervals = np.where(offsets[0] > -np.inf, states[:, self._spans[-1]], -np.inf)
        sizes = np.abs(slopes)
        # This also pays for evaluating the bound anywhere in the box.
        error = rounding_error(4 * sizes.sum(axis=-1) + np.abs(offsets), variables + 4)
        offsets -= sizes @ self.pad + error
        corners = np.where(slopes > 0, boxes.lower[:, None], boxes.upper[:, None])
        least = (slopes * corners).sum(axis=-1) + offsets
        # The better plane is the one that is higher at the centre.
        heights = (slopes * (boxes.lower + boxes.upper)[:, None] / 2).sum(axis=-1) + offsets
        best = np.where((heights[-1] > heights[0])[..., None], forms[-1], forms[0])
        least = np.fmax(np.fmax(least[0], least[-1]), by_intervals)
        return Bounded(boxes, states, best[..., :-1], best[..., -1], least)

    def ranges(self, bounded: Bounded, layer: int) -> Interval:
        """Of a layer's pre-activations in each box. Layer 0 is the input."""
        span, states = self._spans[layer], bounded.states
        return Interval(states[:, span], states[:, self._neurons :][:, span])

    def choose(
        self, bounded: Bounded, outputs: Marks, influence: Matrix, is_loose: Marks | bool = True
    ) -> Indices:
        """The variable to split in each box, for the sake of the marked outputs.

        Where the relaxation `is_loose`, it is the one that tightens it most. Elsewhere it is the
        one with the most `influence`, or else the one that moves the first neurons most.
        """
        widths = bounded.widths
        can_split = (widths > _NARROWEST) & outputs.any(axis=1, keepdims=True)
        is_tight = ~np.asarray(is_loose & (not self._trusts_chords))[..., None]
        scores = np.where(is_tight, np.nan_to_num(influence), 0) + 1e-30 * self._gains * widths
        scores[~can_split] = -1
        variables = np.where(can_split.any(axis=1), scores.argmax(axis=1), NO_VARIABLE)
        is_finite = np.isfinite(bounded.offsets).all(axis=1)
        for k in np.flatnonzero(
            (variables >= 0) & is_finite & is_loose & self._trusts_chords
        ).tolist():
            self.subdomain.load(bounded.states[k].tobytes())
            if self.subdomain.relax() > 0:
                each = tuple((i,) for i, is_marked in enumerate(outputs[k].tolist()) if is_marked)
                variable = self._heuristic.choose_input(each)[0]
                variables[k] = variable if can_split[k, variable] else variables[k]
        return variables

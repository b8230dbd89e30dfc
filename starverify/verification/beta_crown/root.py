"""Bound every neuron over the whole region, stage by stage, in rounds of growing effort.

The neurons of a stage are bounded in chunks, which the workers share.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import LANES, Kind
from starverify.parallel.work import Gathered, Piece


class Effort(NamedTuple):
    """Gradient steps for each bound, and how many stages back it looks before it takes ranges.

    Only `with_stable` are the stable neurons bounded too, whose sizes decide the noise.
    """

    steps: int
    depth: int
    with_stable: bool


_ALL_THE_WAY = 2**30
_INTERVALS = Effort(0, 0, with_stable=False)
# Looking back all the way takes time quadratic in the depth, so a deep network tries less first.
_DEEP, _SHORT_WAY = 16, 4
_NEURON_STEPS, _MARGIN_STEPS = 10, 20
_LONGEST_CHUNK, _FEWEST_CHUNKS = 8 * LANES, 8


class Chunk(NamedTuple):
    """Some rows of one stage, to be bounded in this round."""

    bounds: NeuronBounds
    round: int
    stage: int
    rows: Indices
    total: int


class RootBounder:
    def __init__(self, crown: Crown, alternatives: Sequence[Indices]) -> None:
        """The alternatives are rows, which must all be at most zero at an unsafe input."""
        self._crown, self._alternatives = crown, alternatives
        is_deep = len(crown.stages) > _DEEP
        self._efforts = [
            _INTERVALS,
            *[Effort(0, _SHORT_WAY, with_stable=True)] * is_deep,
            Effort(0, _ALL_THE_WAY, with_stable=not is_deep),
            Effort(_NEURON_STEPS, _ALL_THE_WAY, with_stable=False),
        ]

    def start(self, inputs: Interval) -> list[Chunk] | NeuronBounds:
        bounds = self._crown.unbounded(inputs)
        for stage in range(1, len(self._crown.stages)):
            self._crown.propagate(bounds, stage)
        return self._chunks_after(bounds, 0, len(self._crown.stages))

    def bound(self, chunk: Chunk) -> Piece:
        crown, rows, effort = self._crown, chunk.rows, self._efforts[chunk.round]
        crown.load(chunk.bounds)
        lower, upper = ranges = chunk.bounds.of(rows)
        first_stage = max(chunk.stage - effort.depth, 0)

        def narrow(places: Indices, signs: Vector, steps: int) -> None:
            found = crown.neuron_bounds(rows[places], signs, steps, first_stage)
            np.fmax.at(lower, places, found.lower)
            np.fmin.at(upper, places, found.upper)

        everything = np.arange(len(rows))
        if self._has_margins(chunk.stage):
            narrow(everything, np.ones(len(rows)), _MARGIN_STEPS)
        elif effort.with_stable:
            # One pass gives both ends, and the tight one is that which may show a ReLU stable.
            signs = np.where(lower + upper > 0, 1.0, -1.0)
            narrow(everything, signs, effort.steps)
            unstable = crown.stages[chunk.stage].activation.unstable(lower, upper)
            narrow(unstable, -signs[unstable], effort.steps)
        else:
            narrow(everything.repeat(2), np.tile([1.0, -1.0], len(rows)), effort.steps)
        return Piece((chunk.round, chunk.stage), chunk.total, (chunk, ranges))

    def gather(self, pieces: Gathered) -> list[Chunk] | NeuronBounds:
        """The next chunks, or else the final bounds."""
        last, _ = pieces.values[0]
        bounds = last.bounds.copy()
        for chunk, ranges in pieces.values:
            bounds.narrow(chunk.rows, *ranges)
        return self._chunks_after(bounds, last.round, last.stage)

    def open_alternatives(self, bounds: NeuronBounds) -> list[Indices]:
        return [rows for rows in self._alternatives if not (bounds.lower[rows] > 0).any()]

    def _chunks_after(
        self, bounds: NeuronBounds, round_: int, stage: int
    ) -> list[Chunk] | NeuronBounds:
        crown = self._crown
        while True:
            stage += 1
            if stage >= len(crown.stages):
                round_, stage = round_ + 1, 1
                if round_ == len(self._efforts) or not self.open_alternatives(bounds):
                    return bounds
            crown.propagate(bounds, stage)
            if len(rows := self._rows_to_bound(bounds, self._efforts[round_], stage)):
                size = min(-(-len(rows) // (_FEWEST_CHUNKS * LANES)) * LANES, _LONGEST_CHUNK)
                starts = range(0, len(rows), size)
                return [
                    Chunk(bounds, round_, stage, rows[i : i + size], len(starts)) for i in starts
                ]

    def _rows_to_bound(self, bounds: NeuronBounds, effort: Effort, index: int) -> Indices:
        stage = self._crown.stages[index]
        if not any(stage.sources):
            # Interval arithmetic is exact on the input.
            return np.zeros(0, np.intp)
        if self._has_margins(index):
            rows = np.unique(np.concatenate([stage.rows[:0], *self.open_alternatives(bounds)]))
            return np.asarray(rows[rows < stage.span.stop])
        rows = np.arange(stage.span.start, stage.span.stop)
        if effort.with_stable:
            self._crown.load(bounds)
            return rows[self._crown.kinds[stage.span] > Kind.FLAT]
        return rows[stage.activation.unstable(*bounds.of(stage.span))]

    def _has_margins(self, stage: int) -> bool:
        return stage == len(self._crown.stages) - 2

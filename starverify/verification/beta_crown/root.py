"""Bound every neuron over the whole region, stage by stage, in rounds of growing effort.

The neurons of a stage are bounded in chunks, which the workers share.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.bounds.stages import Stage
from starverify.graph.operators.bilinear import Bilinear
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import LANES, Kind
from starverify.parallel.work import Gathered, Piece
from starverify.verification.beta_crown.refinement import next_splits, refined_leaves
from starverify.verification.beta_crown.subdomains import Batch, Relaxation, Subdomain

_NEURON_STEPS, _MARGIN_STEPS = 10, 20
_MOST_ROUNDS = 6
# As a share of what all the relaxations cost.
_NEGLIGIBLE_COST = 0.05
# A worker stops splitting for a stage's neurons if its first chunks shrink by less than this share.
_TRIAL_CHUNKS, _LEAST_GAIN = 2, 0.03
# Passing every neuron back to the input takes time quadratic in the depth. So a deep network has
# checkpoints, and the stages between them first look back only to the last one.
_DEEP, _SPACING = 16, 6
_LONGEST_CHUNK, _FEWEST_CHUNKS = 8 * LANES, 8


class Round(NamedTuple):
    """In round 0 each bound is one pass back. Later ones take gradient steps, and give each bound
    `splits` of its own. `gap` is how far the hardest margin's bound was below zero before that."""

    number: int
    splits: int = 0
    gap: float = np.inf
    # The stages that are not bounded again.
    skipped: frozenset[int] = frozenset()


class Chunk(NamedTuple):
    """Some rows of one stage, to be bounded in this round. The stage has `total` chunks.

    `bound` is proved for the largest margin of each alternative.
    """

    bounds: NeuronBounds
    round: Round
    stage: int
    rows: Indices
    total: int
    bound: float


class RootBounder:
    def __init__(
        self, crown: Crown, alternatives: Sequence[Indices], rounds: int = _MOST_ROUNDS
    ) -> None:
        """The alternatives are rows, which must all be at most zero at an unsafe input."""
        self._crown, self._alternatives, self._rounds = crown, alternatives, rounds
        self._checkpoints = _checkpoints(crown.stages)
        self._bilinear = [stage for stage in crown.stages if isinstance(stage.linear, Bilinear)]
        # Their ranges multiply each other, so those from a checkpoint would be too wide.
        self._factors = {source for stage in self._bilinear for source in stage.sources}
        self._gains: defaultdict[tuple[Round, int], list[float]] = defaultdict(list)

    def start(self, inputs: Interval) -> list[Chunk] | NeuronBounds:
        """The first chunks, or else the final bounds."""
        bounds = self._crown.unbounded(inputs)
        for stage in range(1, len(self._crown.stages)):
            self._crown.propagate(bounds, stage)
        return self._chunks_after(bounds, Round(-1), len(self._crown.stages))

    def bound(self, chunk: Chunk) -> Piece:
        crown, rows = self._crown, chunk.rows
        crown.load(chunk.bounds)
        lower, upper = ranges = chunk.bounds.of(rows)
        activation, everything = crown.stages[chunk.stage].activation, np.arange(len(rows))

        def narrow(places: Indices, signs: Vector, steps: int = 0, first_stage: int = 0) -> None:
            if steps:
                found = self._optimised(chunk.bounds, rows[places], signs, steps)
            else:
                found = crown.neuron_bounds(rows[places], signs, 0, first_stage)
            np.fmax.at(lower, places, found.lower)
            np.fmin.at(upper, places, found.upper)

        if self._has_margins(chunk.stage):
            narrow(everything, np.ones(len(rows)), _MARGIN_STEPS)
        elif chunk.round.number:
            narrow(everything.repeat(2), np.tile([1.0, -1.0], len(rows)), _NEURON_STEPS)
            self._refine(chunk, ranges)
        else:
            # One pass gives both ends, and the tight one is that which may show a ReLU stable.
            signs = np.where(lower + upper > 0, 1.0, -1.0)
            first_stage = self._first_stage(chunk.stage)
            narrow(everything, signs, first_stage=first_stage)
            for sign in (1, -1) if first_stage else (-1,):
                unstable = activation.unstable(lower, upper)
                narrow(unstable, sign * signs[unstable])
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

    def is_defined(self, bounds: NeuronBounds) -> bool:
        """Whether no function may leave its domain or overflow, even where no margin shows it."""
        stages = (stage for stage in self._crown.stages if stage.activation.needs_bounds)
        sizes = [stage.activation.band(*bounds.of(stage.rows)).upper for stage in stages]
        sizes += [bounds.noise[stage.span] for stage in self._bilinear]
        return all(np.isfinite(each).all() for each in sizes)

    def _propagate(self, bounds: NeuronBounds, stage: int) -> None:
        self._crown.propagate(bounds, stage)

    def _optimised(
        self, bounds: NeuronBounds, rows: Indices, signs: Vector, steps: int
    ) -> Interval:
        """Bounds on the rows' z, by gradient steps. `bounds` have been loaded."""
        return self._crown.neuron_bounds(rows, signs, steps, 0)

    def _refined(self, relaxation: Relaxation, rows: Indices, signs: Vector, splits: int) -> Vector:
        """Lower bounds on `signs * z`, by a branch and bound for each."""
        return np.array([each[0].bound for each in refined_leaves(relaxation, rows, signs, splits)])

    def _first_stage(self, stage: int) -> int:
        """The first round takes the stages before this one by their ranges, where that will do."""
        earlier = [each + 1 for each in self._checkpoints if each < stage]
        return (
            0 if stage in self._checkpoints or stage in self._factors else max(earlier, default=0)
        )

    def _refine(self, chunk: Chunk, ranges: Interval) -> None:
        gains, (lower, upper) = self._gains[chunk.round, chunk.stage], ranges
        places = self._crown.stages[chunk.stage].activation.unstable(lower, upper)
        is_futile = len(gains) >= _TRIAL_CHUNKS and np.mean(gains) < _LEAST_GAIN
        if is_futile or not (chunk.round.splits and len(places)):
            return
        rows, signs = chunk.rows[places].repeat(2), np.tile([1.0, -1.0], len(places))
        relaxation, widths = Relaxation(self._crown, chunk.bounds, rows), (upper - lower)[places]
        found = self._refined(relaxation, rows, signs, chunk.round.splits)
        lower[places] = np.maximum(lower[places], found[::2])
        upper[places] = np.minimum(upper[places], -found[1::2])
        gains.append(1 - (upper - lower)[places].sum() / widths.sum())

    def _chunks_after(
        self, bounds: NeuronBounds, round_: Round, stage: int
    ) -> list[Chunk] | NeuronBounds:
        while True:
            stage += 1
            if stage >= len(self._crown.stages):
                if not (following := self._round_after(round_, bounds)):
                    return bounds
                round_, stage = following, 1
            self._propagate(bounds, stage)
            if len(rows := self._rows_to_bound(bounds, round_, stage)):
                size = min(-(-len(rows) // (_FEWEST_CHUNKS * LANES)) * LANES, _LONGEST_CHUNK)
                size = LANES // 2 if round_.splits else size
                parts = np.split(rows, range(size, len(rows), size))
                least = min(
                    (self._bound_on(each, bounds) for each in self._alternatives), default=0
                )
                return [Chunk(bounds, round_, stage, part, len(parts), least) for part in parts]

    def _round_after(self, last: Round, bounds: NeuronBounds) -> Round | None:
        if last.number + 1 == self._rounds:
            return None
        alternatives, is_defined = self.open_alternatives(bounds), self.is_defined(bounds)
        if last.number == 0 and alternatives and is_defined and self._bilinear:
            # Attention has thousands of smooth neurons, and each counts as unstable.
            return Round(1, skipped=_nearly_linear(*self._hardest(bounds, alternatives)))
        if last.number < 1 and (alternatives or not is_defined):
            return Round(last.number + 1)
        if not (alternatives and is_defined):
            return None
        relaxation, hardest = self._hardest(bounds, alternatives)
        splits = next_splits(relaxation, hardest, last.splits, last.gap)
        return Round(last.number + 1, splits, -hardest.bound, last.skipped) if splits else None

    def _hardest(
        self, bounds: NeuronBounds, alternatives: Sequence[Indices]
    ) -> tuple[Relaxation, Subdomain]:
        relaxation = Relaxation(self._crown, bounds, self._crown.outputs)
        wholes = (relaxation.whole(rows, 1.0) for rows in alternatives)
        return relaxation, min(wholes, key=lambda each: each.bound)

    def _rows_to_bound(self, bounds: NeuronBounds, round_: Round, index: int) -> Indices:
        stage = self._crown.stages[index]
        rows = np.arange(stage.span.start, stage.span.stop)
        if not any(stage.sources):
            # Interval arithmetic is exact on the input.
            return rows[:0]
        if self._has_margins(index):
            return rows[np.isin(rows, np.concatenate([rows[:0], *self.open_alternatives(bounds)]))]
        if index in round_.skipped:
            return rows[:0]
        if round_.number:
            return rows[stage.activation.unstable(*bounds.of(stage.span))]
        # Stable neurons count too, since their sizes decide the noise of the next stage.
        self._crown.load(bounds)
        return rows[self._crown.kinds[stage.span] > Kind.FLAT]

    def _bound_on(self, alternative: Indices, bounds: NeuronBounds) -> float:
        margins = alternative[alternative < self._crown.stages[-2].span.stop]
        return float(bounds.lower[margins].max(initial=-np.inf))

    def _has_margins(self, stage: int) -> bool:
        return stage == len(self._crown.stages) - 2


def _nearly_linear(relaxation: Relaxation, subdomain: Subdomain) -> frozenset[int]:
    """The smooth stages whose relaxations cost this subdomain's bound little."""
    crown, rows, batch = relaxation.crown, relaxation.rows, Batch.of(relaxation, [subdomain])
    batch.bound(1, 0, 0)
    costs = np.zeros(crown.size)
    costs[rows] = np.abs(batch.unsplit_coefficients(0)) * crown.lines["radius"][rows]
    limit = _NEGLIGIBLE_COST * costs.sum()
    smooth = (index for index, stage in enumerate(crown.stages) if not stage.activation.slopes)
    return frozenset(index for index in smooth if costs[crown.stages[index].span].sum() < limit)


def _checkpoints(stages: Sequence[Stage]) -> list[int]:
    """In a deep network, some stages that no connection skips."""
    chosen = [0]
    for index in range(len(stages) - 2 if len(stages) > _DEEP else 0):
        later = (source for stage in stages[index + 1 : -2] for source in stage.sources)
        if index >= chosen[-1] + _SPACING and min(later, default=index) >= index:
            chosen.append(index)
    return chosen[1:]

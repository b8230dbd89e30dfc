"""The rounds of root bounds of a large network, with a step of the proof for each."""

from collections.abc import Sequence

import numpy as np

from starverify.arithmetic import Indices, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.graph.operators.operator import Interval
from starverify.kernel.batched import LANES
from starverify.verification.beta_crown.refinement import Leaf, refined_leaves
from starverify.verification.beta_crown.root import Chunk, RootBounder, Round
from starverify.verification.beta_crown.subdomains import LOWER, NEURON, SCALE, Batch, Relaxation
from starverify.verification.proofs.derivations import SLACK, Deriver, Proposal
from starverify.verification.proofs.root import first_bounds, sweep_root
from starverify.verification.proofs.steps import ROOT

_ALPHA_RATE = 0.4
# A smaller share of a neuron's range is not worth the room in the proof.
_LEAST_GAIN, _LEAST_GAIN_OF_TREE = 0.001, 0.01


class ProvedRoot(RootBounder):
    """Its bounds on the checker's neurons are at all times those that the checker has."""

    def __init__(self, crown: Crown, alternatives: Sequence[Indices], deriver: Deriver) -> None:
        super().__init__(crown, alternatives)
        self._deriver = deriver

    def start(self, inputs: Interval) -> list[Chunk] | NeuronBounds:
        bounds, deriver = self._crown.unbounded(inputs), self._deriver
        deriver.copy_back(first_bounds(deriver.region, deriver.log), bounds)
        for stage in range(len(self._crown.stages)):
            if stage not in deriver.layer_stages:
                self._crown.propagate(bounds, stage)
        return self._chunks_after(bounds, Round(0), len(self._crown.stages))

    def _propagate(self, bounds: NeuronBounds, stage: int) -> None:
        if stage in self._deriver.layer_stages:
            sweep_root(root := self._deriver.subdomain(bounds), self._deriver.log)
            self._deriver.copy_back(root, bounds)
        else:
            super()._propagate(bounds, stage)

    def _optimised(
        self, bounds: NeuronBounds, rows: Indices, signs: Vector, steps: int
    ) -> Interval:
        relaxation = Relaxation(self._crown, bounds, rows)
        known, widths = _known(bounds, rows, signs)
        no_splits, places, proposals = np.zeros((0, SCALE + 1)), [], []
        for start in range(0, len(rows), LANES):
            some = np.arange(start, min(start + LANES, len(rows)))
            whole = [no_splits] * len(some), [relaxation.first_alphas()] * len(some)
            batch = Batch(relaxation, rows[some], signs[some], *whole)
            found = batch.bound(steps, _ALPHA_RATE, 0, self._crown.goals(rows[some]))
            is_gain = (
                found > np.fmin(known + _LEAST_GAIN * widths, np.where(known < 0, 0, np.inf))[some]
            )
            for place, alphas in zip(some[is_gain], batch.alphas()[is_gain], strict=True):
                places.append(place)
                proposals.append(Proposal(rows[place], signs[place], no_splits, alphas))
        derivations = self._deriver.derive(relaxation, proposals)
        self._deriver.write([ROOT] * len(derivations), derivations)
        known[places] = [each.bound for each in derivations]
        return Interval(np.where(signs > 0, known, -np.inf), np.where(signs > 0, np.inf, -known))

    def _refined(self, relaxation: Relaxation, rows: Indices, signs: Vector, splits: int) -> Vector:
        known, widths = _known(relaxation.bounds, rows, signs)
        for place, leaves in enumerate(refined_leaves(relaxation, rows, signs, splits)):
            if (
                len(leaves) > 1
                and leaves[0].bound > known[place] + _LEAST_GAIN_OF_TREE * widths[place]
            ):
                slack = SLACK * widths[place]
                known[place] = self._prove(relaxation, rows[place], signs[place], leaves, slack)
        return known

    def _prove(
        self, relaxation: Relaxation, row: int, sign: float, leaves: list[Leaf], slack: float
    ) -> float:
        """Split the root just below the leaves' least bound, and refute the part below that."""
        deriver, log = self._deriver, self._deriver.log
        proposals = [Proposal(row, sign, leaf.splits, leaf.alphas) for leaf in leaves]
        derivations = deriver.derive(relaxation, proposals)
        if not np.isfinite(bound := min(each.bound for each in derivations) - slack):
            return -np.inf
        names, below = [0] * len(leaves), log.new_name()
        splits = [(ROOT, deriver.end(row, -sign), -bound, below)]
        # A leaf's splits are its path, so the leaves below one node agree up to its depth.
        stack = [(below, 0, list(range(len(leaves))))]
        while stack:
            name, depth, group = stack.pop()
            if len(group) == 1:
                names[group[0]] = name
                continue
            starts = [leaves[each].splits[depth, LOWER] for each in group]
            split_row = relaxation.rows[int(leaves[group[0]].splits[depth, NEURON])]
            point, above = max(starts), log.new_name()
            splits.append((name, deriver.end(split_row, 1), point, above))
            for half, is_above in ((name, False), (above, True)):
                own = [k for k, at in zip(group, starts, strict=True) if (at == point) == is_above]
                stack.append((half, depth + 1, own))
        log.split(splits)
        deriver.write(names, derivations)
        log.close(names)
        return bound


def _known(bounds: NeuronBounds, rows: Indices, signs: Vector) -> tuple[Vector, Vector]:
    """The present lower bounds on `signs * z`, and the widths of the ranges."""
    lower, upper = bounds.of(rows)
    return np.where(signs > 0, lower, -upper), upper - lower

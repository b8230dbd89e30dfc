"""The tree of neuron splits of a large network, with a step of the proof for each change."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.verification.beta_crown.subdomains import (
    LOWER,
    NEURON,
    Batch,
    Relaxation,
    Subdomain,
)
from starverify.verification.beta_crown.tightening import LEAST_GAIN, Tightener
from starverify.verification.beta_crown.tree import Tree
from starverify.verification.proofs.derivations import SLACK, Derivation, Deriver, Proposal


class ProvedTree(Tree):
    """It makes no multi-neuron cuts, which the checker does not know."""

    # A proof has no search with LPs to fall back on.
    _MOST_RETRIES = 5

    def __init__(self, relaxation: Relaxation, deriver: Deriver) -> None:
        super().__init__(relaxation, _ProvedTightener(relaxation, deriver))
        self._deriver = deriver
        self._splits: list[tuple[int, int, float, int]] = []

    def expand(self, subdomains: Sequence[Subdomain]) -> tuple[list[Subdomain], list[Vector]]:
        self._splits = []
        expanded = super().expand(subdomains)
        self._deriver.log.split(self._splits)
        return expanded

    def _bound(self, batch: Batch, subdomains: Sequence[Subdomain]) -> Vector:
        bounds = super()._bound(batch, subdomains)
        lanes, names, closing = np.flatnonzero(bounds > 0), [], []
        for lane, derivation in zip(lanes, _derive(self._deriver, batch, lanes), strict=True):
            lower, upper = self.relaxation.bounds.of(batch.objectives[lane])
            bounds[lane] = derivation.bound - SLACK * (upper - lower)
            if bounds[lane] > 0:
                names.append(subdomains[int(lane)].name)
                closing.append(derivation)
        self._deriver.write(names, closing)
        self._deriver.log.close(names)
        return bounds

    def _children(self, parent: Subdomain, halves: Matrix) -> list[Subdomain]:
        below, above = super()._children(parent, halves)
        end = self._deriver.end(self.relaxation.rows[int(halves[1, NEURON])], 1)
        name = self._deriver.log.new_name()
        self._splits.append((parent.name, end, halves[1, LOWER], name))
        return [below, above._replace(name=name)]

    def _to_cut(
        self, batch: Batch, subdomains: Sequence[Subdomain], is_deep: NDArray[np.bool_]
    ) -> dict[int, Vector]:
        return {}


class _ProvedTightener(Tightener):
    def __init__(self, relaxation: Relaxation, deriver: Deriver) -> None:
        super().__init__(relaxation)
        self._deriver = deriver

    def tighten(self, subdomain: Subdomain, neurons: Indices, scales: Vector) -> Subdomain | None:
        if (tight := super().tighten(subdomain, neurons, scales)) is None:
            self._deriver.log.close([subdomain.name])
        return tight

    def _bound(self, batch: Batch, subdomain: Subdomain, low: Vector, high: Vector) -> Vector:
        """Only the bounds that the subdomain will keep, since the checker keeps all it gets."""
        known = np.stack([low, -high], axis=1).ravel()
        enough = known + 1.01 * LEAST_GAIN * (high - low).repeat(2)
        lanes = np.flatnonzero(super()._bound(batch, subdomain, low, high) > enough)
        pairs = zip(lanes, _derive(self._deriver, batch, lanes), strict=True)
        kept = {lane: each for lane, each in pairs if each.bound > enough[lane]}
        self._deriver.write([subdomain.name] * len(kept), list(kept.values()))
        known[list(kept)] = [each.bound for each in kept.values()]
        return known


def _derive(deriver: Deriver, batch: Batch, lanes: Indices) -> list[Derivation]:
    alphas = batch.alphas()
    proposals = [
        Proposal(batch.objectives[lane], batch.signs[lane], batch.splits_of(lane), alphas[lane])
        for lane in lanes
    ]
    return deriver.derive(batch.relaxation, proposals)

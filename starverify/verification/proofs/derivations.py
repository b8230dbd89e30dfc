"""Turn the slopes and multipliers that the batched optimiser proposes into the checker's bounds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.bounds.crown import Crown, NeuronBounds
from starverify.graph.operators.piecewise_linear import RELU
from starverify.verification.beta_crown.subdomains import BETA, LOWER, NEURON, UPPER, Relaxation
from starverify.verification.proofs.mirror import STORED
from starverify.verification.proofs.steps import StepLog
from starverify_checker.maps import Array
from starverify_checker.question import Region
from starverify_checker.subdomains import STEEPEST, Multipliers, Subdomains

# Another machine adds in another order. So a bound that closes a leaf must have this share of its
# neuron's range to spare.
SLACK = 2.0**-32
_WIDEST_BATCH = 32


class Proposal(NamedTuple):
    """For a bound on `sign * z` in one row, under some splits with their multipliers."""

    row: int
    sign: float
    splits: Matrix
    alphas: Array


class Derivation(NamedTuple):
    """A proposal as the proof states it, and the bound that the checker gets from it."""

    goal: int
    slopes: Array
    ends: Indices
    values: Vector
    bound: float


class Deriver:
    """Relates the rows of the bound engine to the checker's neurons."""

    def __init__(self, region: Region, crown: Crown, log: StepLog) -> None:
        self.region, self.log, self._count = region, log, region.network.neurons
        self.layer_stages = [
            index
            for index, stage in enumerate(crown.stages)
            if index == 0 or stage.activation in (RELU, STORED)
        ]
        self.rows = np.concatenate([crown.stages[index].rows for index in self.layer_stages])
        self.neurons = np.zeros(crown.size, np.intp)
        self.neurons[self.rows] = np.arange(self._count)

    def subdomain(self, bounds: NeuronBounds) -> Subdomains:
        lower, upper, noise = (each[self.rows] for each in bounds.arrays)
        return Subdomains(self.region, np.concatenate([lower, -upper, noise])[:, None])

    def copy_back(self, subdomain: Subdomains, bounds: NeuronBounds) -> None:
        for target, source in zip(bounds.arrays, (*subdomain.ranges, subdomain.noise), strict=True):
            target[self.rows] = source[:, 0]

    def end(self, row: int, sign: float) -> int:
        return int(self.neurons[row] + self._count * (sign < 0))

    def derive(self, relaxation: Relaxation, proposals: Sequence[Proposal]) -> list[Derivation]:
        root, unstable = self.subdomain(relaxation.bounds).state, self.neurons[relaxation.rows]
        derivations = []
        for start in range(0, len(proposals), _WIDEST_BATCH):
            batch = proposals[start : start + _WIDEST_BATCH]
            state = root.repeat(len(batch), axis=1)
            stated = [self._state(each, unstable, state[:, k]) for k, each in enumerate(batch)]
            bounds = Subdomains(self.region, state).derive(*_joined(stated)).tolist()
            derivations += [d._replace(bound=b) for d, b in zip(stated, bounds, strict=True)]
        return derivations

    def write(self, names: Sequence[int], derivations: Sequence[Derivation]) -> None:
        for start in range(0, len(names), _WIDEST_BATCH):
            part = slice(start, start + _WIDEST_BATCH)
            self.log.narrow(names[part], *_joined(derivations[part]))

    def _state(self, proposal: Proposal, unstable: Indices, column: Vector) -> Derivation:
        """Also narrows the column to the proposal's splits."""
        row, sign, splits, alphas = proposal
        neurons = unstable[splits[:, NEURON].astype(np.intp)]
        np.maximum.at(column, neurons, splits[:, LOWER])
        np.maximum.at(column, self._count + neurons, -splits[:, UPPER])
        slopes = np.zeros(self._count, np.uint8)
        slopes[unstable] = np.rint(np.nan_to_num(alphas).clip(0, 1) * STEEPEST)
        # A positive beta enforces the upper end. A neuron that was split twice has one beta.
        betas = np.nan_to_num(splits[:, BETA].astype(np.float32))
        ends, places = np.unique((neurons + self._count * (betas > 0))[betas != 0], True)
        values = np.abs(betas[betas != 0][places]).astype(float)
        return Derivation(self.end(row, sign), slopes, ends, values, -np.inf)


def _joined(derivations: Sequence[Derivation]) -> tuple[Array, Array, Multipliers]:
    goals, slopes, ends, values, _ = zip(*derivations, strict=True)
    of_goal = np.arange(len(goals)).repeat([len(each) for each in ends])
    multipliers = Multipliers(of_goal, np.concatenate(ends), np.concatenate(values))
    return np.array(goals), np.stack(slopes, axis=1), multipliers

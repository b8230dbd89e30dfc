"""The search for the proof of one region."""

from functools import cached_property
from math import fsum
from typing import Any

import numpy as np

from starverify.frozen import frozen
from starverify.graph.passes.lower import unrolled_size
from starverify.parallel.work import Budget
from starverify.verification.proofs.input_splits import InputSplitter, free_inputs
from starverify.verification.proofs.mirror import graph_of
from starverify.verification.proofs.neuron_splits import NeuronSplitter
from starverify.verification.proofs.steps import StepLog, Steps
from starverify_checker.question import Region

# Bisection needs few inputs, and its kernel needs the network as explicit matrices.
_FEW_INPUTS, _MOST_UNROLLED = 16, 20_000_000


@frozen
class ProofSearch:
    """Its findings are `Steps`. They must be written in the order in which they come."""

    number: int
    region: Region

    def roots(self) -> list[None]:
        return [None]

    def advance(self, nodes: list[Any], budget: Budget) -> tuple[Steps, list[Any]]:
        share, (log, splitter) = _share_of(nodes), self._worker
        try:
            # The optimiser works in float32, where anything may overflow.
            with np.errstate(all="ignore"):
                left = splitter.advance(list(nodes), budget)
        except OverflowError:
            left = None
        except TimeoutError:
            log.take()
            return Steps(b"", 0.0, has_given_up=False), nodes
        return Steps(log.take(), share - _share_of(left or []), left is None), left or []

    @cached_property
    def _worker(self) -> tuple[StepLog, InputSplitter | NeuronSplitter]:
        region, log = self.region, StepLog(self.number, self.region)
        has_few = len(free_inputs(region)) <= _FEW_INPUTS
        is_small = has_few and unrolled_size(graph_of(region)) <= _MOST_UNROLLED
        return log, (InputSplitter if is_small else NeuronSplitter)(region, log)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process compiles the network for itself.
        return type(self), (self.number, self.region)


def _share_of(nodes: list[Any]) -> float:
    """Their part of the whole tree. The nodes of a step of the root share all of it."""
    return fsum(getattr(node, "share", 1 / getattr(node, "total", 1)) for node in nodes)

"""A proof by splitting neurons, for networks with many inputs."""

from time import monotonic
from typing import Any

import numpy as np

from starverify.bounds.crown import Crown, NeuronBounds
from starverify.bounds.stages import stages_of
from starverify.graph.operators.linear import Linear, zeros
from starverify.graph.operators.operator import Interval
from starverify.graph.passes.merge import merge_linear
from starverify.kernel.batched import LANES
from starverify.parallel.work import Budget, Gathered
from starverify.verification.beta_crown.root import Chunk
from starverify.verification.beta_crown.subdomains import Relaxation, Subdomain
from starverify.verification.proofs.derivations import Deriver
from starverify.verification.proofs.mirror import graph_of
from starverify.verification.proofs.proved_root import ProvedRoot
from starverify.verification.proofs.proved_tree import ProvedTree
from starverify.verification.proofs.root import open_alternatives
from starverify.verification.proofs.steps import StepLog
from starverify_checker.question import Region


class NeuronSplitter:
    """The search of `beta_crown`, in which the checker's code derives each bound that counts."""

    def __init__(self, region: Region, log: StepLog) -> None:
        self._region, self._log = region, log
        self._crown = Crown(stages_of(merge_linear(graph_of(region)), Linear((), zeros(0))))
        self._deriver = Deriver(region, self._crown, log)
        alternatives = [np.unique(self._deriver.rows[each]) for each in region.alternatives]
        self._root = ProvedRoot(self._crown, alternatives, self._deriver)
        self._tree: ProvedTree | None = None

    def advance(self, stack: list[Any], budget: Budget) -> list[Any] | None:
        """The unfinished nodes, or None if no proof is found. Raises TimeoutError."""
        if not all(map(len, self._region.alternatives)):
            return None
        self._crown.optimiser.deadline, pieces = budget.deadline, []
        while stack:
            if isinstance(node := stack[-1], Subdomain):
                batch = [each for each in stack[-LANES:] if isinstance(each, Subdomain)]
                stack[-len(batch) :], given_up = self._tree_over(node.bounds).expand(batch)
                if given_up:
                    return None
            elif isinstance(node, Chunk):
                pieces.append(self._root.bound(stack.pop()))
            else:
                stack[-1:] = self._after_root_step(node)
                if len(stack) > 1:
                    # The other workers are waiting for their share of these.
                    break
            if monotonic() > budget.until:
                break
        return stack + pieces

    def _after_root_step(self, node: Gathered | None) -> list[Chunk] | list[Subdomain]:
        box = Interval(self._region.lower, self._region.upper)
        result = self._root.start(box) if node is None else self._root.gather(node)
        if not isinstance(result, NeuronBounds):
            return result
        left, wholes = open_alternatives(self._deriver.subdomain(result), self._log), []
        for name, margins in left:
            rows = np.unique(self._deriver.rows[margins])
            whole = self._tree_over(result).relaxation.whole(rows, 1 / len(left))
            wholes.append(whole._replace(name=name))
        return wholes

    def _tree_over(self, bounds: NeuronBounds) -> ProvedTree:
        if self._tree is None or self._tree.relaxation.bounds.token != bounds.token:
            relaxation = Relaxation(self._crown, bounds, self._crown.outputs)
            self._tree = ProvedTree(relaxation, self._deriver)
        return self._tree

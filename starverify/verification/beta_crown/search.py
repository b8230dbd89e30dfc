"""The search itself: the root's bounds, then the tree, and by turns the attack."""

from collections.abc import Callable
from dataclasses import fields
from functools import cached_property
from time import monotonic
from typing import Any, TypeAlias

import numpy as np

from starverify.arithmetic import Vector
from starverify.bounds.crown import NeuronBounds
from starverify.frozen import frozen
from starverify.kernel.batched import LANES, Optimiser, Plan, new_optimiser
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget, Gathered, Piece
from starverify.verification.attack.batched import BatchedPGD
from starverify.verification.beta_crown.problems import crown_for
from starverify.verification.beta_crown.root import Chunk, RootBounder
from starverify.verification.beta_crown.subdomains import Batch, Relaxation, Subdomain
from starverify.verification.beta_crown.tree import Tree

# None is the root.
Node: TypeAlias = Chunk | Piece | Gathered | Subdomain | None

# The attack's time as a share of the proof's: more at first, since most violations are easy.
_EARLY_SHARE, _EARLY_SECONDS, _LATE_SHARE = 0.15, 5.0, 0.06
# Each level of the tree leaves a batch of subdomains waiting. So below this share, where a proof is
# unlikely, they are taken one at a time to save memory, and the attack gets half of the time.
_LEAST_SHARE = 2.0**-128
# With no more unstable neurons than this, the search with LPs is a real alternative.
_FEW_FOR_LPS = 500


@frozen
class BetaCrown:
    """Bound the neurons once, and then split neurons, bounding 16 subdomains at a time.

    Needs: activations, linear or bilinear operators, and a margin in each alternative.
    Sound: yes, whatever the `optimiser` proposes. Complete: no. It gives up a subdomain that has
    nothing left to split, if gradient steps do not refute it. If it `has_fallback`, a search with
    LPs that starts anew, and the unstable neurons are few, it then gives up the rest too.
    Paper: Wang et al., "Beta-CROWN: Efficient Bound Propagation with Per-neuron Split Constraints
    for Neural Network Robustness Verification".
    """

    problem: Problem
    falsify: bool = True
    seed: int = 0
    has_fallback: bool = True
    optimiser: Callable[[Plan], Optimiser] = new_optimiser

    def roots(self) -> list[Node]:
        return [None]

    def advance(self, nodes: list[Node], budget: Budget) -> tuple[Findings, list[Node]]:
        # The search works in float32, where anything may overflow. The certificate checks for that.
        with np.errstate(all="ignore"):
            return self._worker.advance(nodes, budget)

    @cached_property
    def _worker(self) -> "_Worker":
        return _Worker(self)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process builds the kernel's tables for itself.
        return type(self), tuple(getattr(self, each.name) for each in fields(self))


class _Tally:
    """What one slice has found."""

    def __init__(self) -> None:
        self.subdomains = 0
        self.candidates: list[Vector] = []
        self.pieces: list[Piece] = []


class _Worker:
    """What one process keeps between slices. Its results are all in the slices' findings."""

    def __init__(self, search: BetaCrown) -> None:
        problem = search.problem
        self._crown = crown_for(problem, search.optimiser)
        *_, margins, inside = self._crown.stages
        alternatives = dict.fromkeys(tuple(np.unique(rows)) for rows in problem.alternatives)
        self._root = RootBounder(
            self._crown, [np.append(margins.rows[list(rows)], inside.rows) for rows in alternatives]
        )
        self._search, self._pgd = search, BatchedPGD(self._crown)
        self._tree: Tree | None = None
        self._proof_seconds = self._attack_seconds = 0.0
        self._rounds, self._has_given_up = 0, False

    def advance(self, stack: list[Node], budget: Budget) -> tuple[Findings, list[Node]]:
        start = now = monotonic()
        share, tally = _share_of(stack), _Tally()
        self._crown.optimiser.deadline = budget.deadline
        try:
            while stack and not tally.candidates and (now == start or now < budget.until):
                node, before = stack[-1], now
                if isinstance(node, Chunk | Subdomain) and self._is_attack_due(node):
                    tally.candidates.extend(self._attack(node))
                    self._attack_seconds += (now := monotonic()) - before
                else:
                    self._work_on(stack, tally)
                    self._proof_seconds += (now := monotonic()) - before
                if len(stack) > 1 and not isinstance(node, Chunk | Subdomain):
                    # The other workers are waiting for their share of these.
                    break
        except TimeoutError:
            # The stack is as it was before that step, but the tree's plan may not be.
            self._tree = None
        findings = Findings(
            stars=tally.subdomains,
            settled=max(share - _share_of([*stack, *tally.pieces]), 0),
            seconds=monotonic() - start,
            undecided=self._has_given_up,
            candidates=tuple(tally.candidates),
        )
        return findings, [*stack, *tally.pieces]

    def _work_on(self, stack: list[Node], tally: _Tally) -> None:
        """Replace the last node, or the last batch of subdomains, by what is left of it."""
        node = stack[-1]
        if self._leaves_all_to_lps():
            stack.clear()
        elif isinstance(node, Subdomain):
            width = 1 if _is_lost(node) else LANES
            batch = [each for each in stack[-width:] if isinstance(each, Subdomain)]
            stack[-len(batch) :], given_up = self._tree_over(node.bounds).expand(batch)
            tally.subdomains += len(batch)
            tally.candidates += given_up
            self._has_given_up |= bool(given_up)
        elif isinstance(node, Chunk):
            tally.pieces.append(self._root.bound(node))
            stack.pop()
        else:
            assert not isinstance(node, Piece)
            stack[-1:] = self._after_root_step(node)
            tally.subdomains += node is None

    def _after_root_step(self, node: Gathered | None) -> list[Node]:
        root, problem = self._root, self._search.problem
        result = root.start(problem.outer_box) if node is None else root.gather(node)
        if not isinstance(result, NeuronBounds):
            return [*result]
        if not root.is_defined(result):
            self._has_given_up = True
            return []
        alternatives = root.open_alternatives(result)
        if not alternatives:
            return []
        relaxation = self._tree_over(result).relaxation
        wholes = [relaxation.whole(rows, 1 / len(alternatives)) for rows in alternatives]
        return [*sorted(wholes, key=lambda each: -each.bound)]

    def _tree_over(self, bounds: NeuronBounds) -> Tree:
        if self._tree is None or self._tree.relaxation.bounds.token != bounds.token:
            self._tree = Tree(Relaxation(self._crown, bounds, self._crown.outputs))
        return self._tree

    def _leaves_all_to_lps(self) -> bool:
        has_few = self._tree is not None and len(self._tree.relaxation.rows) <= _FEW_FOR_LPS
        return self._has_given_up and self._search.has_fallback and has_few

    def _is_attack_due(self, node: Chunk | Subdomain) -> bool:
        proof, late_share = self._proof_seconds, 1.0 if _is_lost(node) else _LATE_SHARE
        allowance = late_share * proof + _EARLY_SHARE * min(proof, _EARLY_SECONDS)
        return self._search.falsify and self._attack_seconds < allowance

    def _attack(self, node: Chunk | Subdomain) -> list[Vector]:
        """Half of the descents start where the last batch's relaxations were worst."""
        self._rounds += 1
        # The node tells the processes' streams apart.
        place = node.rows[0] if isinstance(node, Chunk) else node.splits[:, 0].sum()
        random = np.random.default_rng([self._search.seed, self._rounds, int(place)])
        alternatives = self._root.open_alternatives(node.bounds)
        tree = self._tree
        if not tree and isinstance(node, Chunk) and node.round.splits:
            # These rounds are long, so the attack does not wait for the tree's corners.
            tree = Tree(Relaxation(self._crown, node.bounds, self._crown.outputs))
            chosen = random.integers(len(alternatives), size=LANES // 2)
            wholes = [tree.relaxation.whole(alternatives[index], 1.0) for index in chosen]
            Batch.of(tree.relaxation, wholes).bound(int(random.integers(1, 20)), 0.3, 0.3)
        starts = tree.worst_inputs()[:, : LANES // 2] if tree else None
        found = self._pgd.attack(node.bounds, alternatives, starts, random)
        return [] if found is None else [found]


def _is_lost(node: Node) -> bool:
    return isinstance(node, Subdomain) and node.share < _LEAST_SHARE


def _share_of(nodes: list[Node]) -> float:
    """Their part of the whole tree. The nodes of a step of the root share all of it."""
    total = 0.0
    for node in nodes:
        if isinstance(node, Subdomain):
            total += node.share
        else:
            total += 1 / node.total if isinstance(node, Chunk | Piece) else 1
    return total

"""The search itself: which node comes next, and when the falsifier has its turn."""

from functools import cached_property
from math import inf
from time import monotonic
from typing import Any
from zlib import crc32

from starverify.frozen import frozen
from starverify.kernel.bab import PGD, new_pgd, new_subdomain
from starverify.methods.problem import Findings, Problem
from starverify.parallel.work import Budget
from starverify.sets.convex import Box
from starverify.verification.bab.nodes import QUICK, Effort, Node, Tally
from starverify.verification.bab.star_lp import StarBounder
from starverify.verification.bab.subdomains import SubdomainBounder
from starverify.verification.bab.variables import ScaledProblem

# The falsifier's time as a share of the proof's: more at first, since most violations are easy.
_EARLY_SHARE, _EARLY_SECONDS, _LATE_SHARE = 0.05, 5.0, 0.05


@frozen
class BranchAndBound:
    """Bound each subdomain, and split an input or a neuron only where it is undecided.

    Needs: any activations.
    Sound: yes. Complete: yes, up to rounding.
    Paper: none. It prunes the exact star method's tree with the approximate star.
    """

    problem: Problem
    falsify: bool = True
    seed: int = 0

    def roots(self) -> list[Node | None]:
        # The root is made where the work is done, since it needs the compiled network.
        return [None]

    def advance(self, nodes: list[Node | None], budget: Budget) -> tuple[Findings, list[Node]]:
        start, explorer = monotonic(), self._explorer
        stack = [node or explorer.root for node in nodes]
        share = sum(node.share for node in stack)
        tally = explorer.explore(stack, budget.after_setup(start, monotonic()))
        # The one variable of a region that is a point moves no input.
        has_box = tally.doubts and self.problem.inputs.predicate.variables
        findings = Findings(
            stars=tally.stars,
            lps=tally.lps,
            settled=max(share - sum(node.share for node in stack), 0),
            seconds=monotonic() - start,
            undecided=bool(tally.doubts),
            candidates=tuple(map(explorer.scaled.input_at, tally.candidates)),
            doubtful=Box.around(tally.doubts) if has_box else None,
        )
        return findings, stack

    @cached_property
    def _explorer(self) -> "_Explorer":
        return _Explorer(ScaledProblem.of(self.problem), self.falsify, self.seed)

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process compiles the network for itself.
        return type(self), (self.problem, self.falsify, self.seed)


class _Explorer:
    """What one process keeps between slices of work: caches and hints, but no results."""

    def __init__(self, scaled: ScaledProblem, falsify: bool, seed: int) -> None:
        self.scaled, self._seed = scaled, seed
        self._subdomain = subdomain = new_subdomain(
            scaled.network.layers, scaled.network.input_size
        )
        predicate = scaled.predicate
        subdomain.polytope.assign(
            predicate.matrix, predicate.bound, predicate.box.lower, predicate.box.upper
        )
        self.root = Node(subdomain.save(), scaled.alternatives, QUICK, 1.0, -inf, 0)
        self._subdomains = SubdomainBounder(scaled, subdomain, falsify)
        self._stars = StarBounder(scaled, subdomain, falsify)
        self._falsifies = falsify and all(scaled.alternatives)
        self._proof_seconds = self._attack_seconds = 0.0
        self._rounds = 0

    def explore(self, stack: list[Node], budget: Budget) -> Tally:
        """Process the stack until the time is up or there is a candidate."""
        tally, lps = Tally(), self._subdomain.count_lps()
        self._subdomain.deadline = budget.deadline
        start = now = monotonic()
        while stack and not tally.candidates and (now == start or now < budget.until):
            node, before = stack[-1], now
            if self._falsifies and self._attack_seconds < self._attack_allowance():
                self._attack(node, tally)
                now = monotonic()
                self._attack_seconds += now - before
            else:
                bounder = self._subdomains if isinstance(node.task, Effort) else self._stars
                try:
                    stack[-1:] = bounder.expand(node, tally)
                except OverflowError:
                    # Some smooth function may be undefined here, or too large to bound.
                    tally.doubts.append(Box(*self._subdomain.box()))
                    stack.pop()
                now = monotonic()
                self._proof_seconds += now - before
        tally.lps += self._subdomain.count_lps() - lps
        return tally

    def _attack_allowance(self) -> float:
        proof = self._proof_seconds
        return _LATE_SHARE * proof + _EARLY_SHARE * min(proof, _EARLY_SECONDS)

    def _attack(self, node: Node, tally: Tally) -> None:
        """Run PGD, alternately in the whole region and in the next node's subdomain."""
        self._rounds += 1
        target = self.root if self._rounds % 2 else node
        self._subdomain.load(target.state)
        # The node's checksum gives each process a different stream.
        seed = hash((self._seed, self._rounds, crc32(node.state)))
        found = self._falsifier.attack(target.alternatives, self._stars.latest_point, seed)
        if found is not None:
            tally.candidates.append(found)

    @cached_property
    def _falsifier(self) -> PGD:
        return new_pgd(self._subdomain)

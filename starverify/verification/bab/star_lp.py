"""Bound one alternative by the LP of a subdomain's relaxed star, and split its neurons."""

from time import monotonic

from starverify.arithmetic import Vector
from starverify.kernel.bab import (
    Alternatives,
    RelaxedStar,
    Subdomain,
    new_relaxed_star,
    new_strong_branching,
)
from starverify.sets.convex import Box
from starverify.verification.bab.clause_learning import (
    DecisionPath,
    LearnedClauses,
    is_empty,
    is_same,
)
from starverify.verification.bab.nodes import AFTER_SPLIT, Node, Tally
from starverify.verification.bab.variables import ScaledProblem

# With no more unstable neurons than this, new ranges are not worth rebuilding the LP.
_SMALL_STAR = 8
# A warm LP is far cheaper than a fresh one, so a large star is split several times over.
_NEURONS_A_SPLIT = 40
_MOST_SPLITS = 6
# Meanwhile the falsifier and the other workers wait, so slow LPs get fewer splits.
_LONGEST_DESCENT = 2.0
# A point whose margin is this many times the LP's resolution is safe by more than rounding.
_CLEARLY_SAFE = 1000
# The LP's rows carry rounding too, so a bound pays for about this many times the objective's.
_NOISE_FACTOR = 2
# The rounding is in proportion to the neurons' values, which shrink little after this many splits.
_SMALL_SHARE = 2.0**-12


class StarBounder:
    """`latest_point` is the optimum of the last fresh LP, which is a good place to attack."""

    def __init__(self, scaled: ScaledProblem, subdomain: Subdomain, tries_points: bool) -> None:
        self._scaled, self._subdomain, self._tries_points = scaled, subdomain, tries_points
        self._has_smooth_neurons = scaled.has_smooth_neurons
        self._branching = new_strong_branching(subdomain)
        self._warm: tuple[bytes, Alternatives, RelaxedStar] | None = None
        self._clauses: LearnedClauses | None = None
        self._descend_until = 0.0
        self.latest_point: Vector | None = None

    def expand(self, node: Node, tally: Tally) -> list[Node]:
        """The children that are still undecided, the most promising last."""
        star = self._star_of(node)
        if star is None:
            return []
        if isinstance(node.task, DecisionPath):
            return self._follow(star, node, node.task, tally)
        splits = min(1 + star.count // _NEURONS_A_SPLIT, _MOST_SPLITS)
        self._descend_until = monotonic() + _LONGEST_DESCENT
        return self._descend(star, node, splits, tally)

    def _star_of(self, node: Node) -> RelaxedStar | None:
        if self._warm is None or self._warm[:2] != (node.state, node.alternatives):
            self._warm = self._clauses = None
            self._subdomain.load(node.state)
            if self._subdomain.relax() < 0:
                return None
            star = new_relaxed_star(self._subdomain, *node.alternatives)
            self._warm = node.state, node.alternatives, star
        return self._warm[2]

    def _descend(self, star: RelaxedStar, node: Node, splits: int, tally: Tally) -> list[Node]:
        """Solve the node, and split it this many times in the warm LP before bounding it afresh."""
        assert isinstance(node.task, bytes)
        tally.lps += 1
        tally.stars += bool(node.task)
        ranges = node.task or star.whole
        bound = star.solve(ranges, self._subdomain.deadline)
        if bound > 0:
            return []
        node = node._replace(bound=max(node.bound, bound))
        if monotonic() > self._subdomain.deadline:
            return [node]
        if self._tries_points and not node.task:
            self.latest_point = star.point()
            self._scaled.offer(self.latest_point, tally)
        if self._is_within_noise(star, node):
            return self._give_up(star, node, tally)
        # At a bound of zero, only an infeasible LP closes a node, so clause learning takes over.
        noise = 0 if self._has_smooth_neurons else _NOISE_FACTOR * star.noise
        if bound > -star.resolution() - noise:
            return [node._replace(task=DecisionPath(ranges, node.share))]
        if splits == 0 or (ranges != star.whole and monotonic() > self._descend_until):
            return [self._as_subdomain(star, node)]
        halves = self._split(star, node, tally, is_flat=False)
        if _repeats(ranges, halves):
            return self._give_up(star, node, tally)
        children = [node._replace(task=half, share=node.share / 2) for half in halves]
        # A warm LP keeps its rows' slopes, and only new ones fit a smooth function closely.
        if star.count <= _SMALL_STAR and not self._has_smooth_neurons:
            return children
        below = [self._descend(star, child, splits - 1, tally) for child in children]
        return sorted((each for nodes in below for each in nodes), key=lambda each: -each.bound)

    def _is_within_noise(self, star: RelaxedStar, node: Node) -> bool:
        """A smooth neuron can be split without end, but no split removes the rounding of a run."""
        if not (self._has_smooth_neurons and node.share < _SMALL_SHARE):
            return False
        return self._scaled.margin_at(star.point()) <= _NOISE_FACTOR * star.noise

    def _follow(
        self, star: RelaxedStar, node: Node, path: DecisionPath, tally: Tally
    ) -> list[Node]:
        """One step down the path, or one jump back."""

        def is_refuted(task: bytes) -> bool:
            tally.lps += 1
            deadline = self._subdomain.deadline
            return is_empty(task) or (monotonic() <= deadline and star.solve(task, deadline) > 0)

        tally.stars += 1
        if self._clauses is None or self._clauses.start != path.start:
            self._clauses = LearnedClauses(path.start)
        path, needed = self._clauses.apply(path)
        if needed is None:
            if is_refuted(path.node()):
                needed = path.needed_steps(is_refuted)
                self._clauses.learn(path.steps[place] for place in needed)
            elif monotonic() > self._subdomain.deadline:
                return [node]
            elif halves := self._split(star, node, tally, is_flat=True):
                if _repeats(path.node(), halves):
                    # The rest of the path is undecidable too, and has a leaf for every float.
                    return self._give_up(star, node, tally)
                return [node._replace(task=path.down_to(halves[-1]))]
            elif star.noise > star.resolution():
                # The path's other leaves are likely to lie within the rounding of a run too.
                return []
            else:
                # This node is given up and not refuted, so no clause is learned.
                after = path.jump_back(range(len(path.steps)))
                return [node._replace(task=after)] if after else []
        after = path.jump_back(needed)
        if after is None:
            return []
        last = after.steps[-1]
        clause = [last._replace(end=last.end ^ 1), *(after.steps[i] for i in last.reasons or ())]
        self._clauses.learn(clause)
        involved = [*clause, *(path.steps[place] for place in needed)]
        self._branching.give_credit(star, list({step.end // 2 for step in involved}))
        share = min(node.share, after.share_left())
        return [node._replace(task=after.restart_if_due(), share=share)]

    def _split(
        self, star: RelaxedStar, node: Node, tally: Tally, *, is_flat: bool
    ) -> tuple[bytes, ...]:
        halves = self._branching.split(star, is_flat, False)
        if not halves and self._scaled.margin_at(star.point()) > _CLEARLY_SAFE * star.resolution():
            halves = self._branching.split(star, is_flat, True)
        if not halves:
            # The relaxation is exact at its optimum, so no split can refute this node.
            self._give_up(star, node, tally)
        return halves

    def _give_up(self, star: RelaxedStar, node: Node, tally: Tally) -> list[Node]:
        """Mark the whole subdomain undecided, since the search goes on without this node."""
        tally.candidates.append(star.point())
        self._subdomain.load(node.state)
        tally.doubts.append(Box(*self._subdomain.box()))
        return []

    def _as_subdomain(self, star: RelaxedStar, node: Node) -> Node:
        self._subdomain.load(node.state)
        self._subdomain.relax()
        star.impose(self._subdomain)
        return node._replace(state=self._subdomain.save(), task=AFTER_SPLIT)


def _repeats(ranges: bytes, halves: tuple[bytes, ...]) -> bool:
    """A smooth neuron is unstable on any range, even one with no float between its ends."""
    return any(is_same(half, ranges) for half in halves)

"""Bound one alternative by the LP of a part's relaxed star, and split its neurons."""

from time import monotonic

from starverify.arithmetic import Vector
from starverify.kernel.parts import Alternatives, Part, RelaxedStar, new_brancher, new_relaxed_star
from starverify.sets.box import Box
from starverify.verification.bab.clause_learning import Lessons, Trail, is_empty, is_same
from starverify.verification.bab.nodes import AFTER_SPLIT, Node, Tally
from starverify.verification.bab.variables import OverVariables

# With no more bent neurons than this, fresh ranges are not worth a fresh LP.
_SMALL_STAR = 8
# A warm LP is far cheaper than a fresh one, so a large star is split several times over.
_NEURONS_A_SPLIT = 40
_MOST_SPLITS = 6
# Meanwhile the falsifier and the other workers wait, so slow LPs get fewer splits.
_LONGEST_DESCENT = 2.0
# A point whose margin is this many times the LP's resolution is safe by more than rounding.
_CLEARLY_SAFE = 1000


class StarBounder:
    """`latest_point` is the optimum of the last fresh LP, which is a good place to attack."""

    def __init__(self, subject: OverVariables, part: Part, tries_points: bool) -> None:
        self._subject, self._part, self._tries_points = subject, part, tries_points
        self._has_curves = subject.has_curves
        self._brancher = new_brancher(part)
        self._warm: tuple[bytes, Alternatives, RelaxedStar] | None = None
        self._lessons: Lessons | None = None
        self._descend_until = 0.0
        self.latest_point: Vector | None = None

    def expand(self, node: Node, tally: Tally) -> list[Node]:
        """The children that are still in doubt, the most promising last."""
        star = self._star_of(node)
        if star is None:
            return []
        if isinstance(node.task, Trail):
            return self._follow(star, node, node.task, tally)
        splits = min(1 + star.count // _NEURONS_A_SPLIT, _MOST_SPLITS)
        self._descend_until = monotonic() + _LONGEST_DESCENT
        return self._descend(star, node, splits, tally)

    def _star_of(self, node: Node) -> RelaxedStar | None:
        if self._warm is None or self._warm[:2] != (node.state, node.alternatives):
            self._warm = self._lessons = None
            self._part.load(node.state)
            if self._part.relax() < 0:
                return None
            star = new_relaxed_star(self._part, *node.alternatives)
            self._warm = node.state, node.alternatives, star
        return self._warm[2]

    def _descend(self, star: RelaxedStar, node: Node, splits: int, tally: Tally) -> list[Node]:
        """Solve the node, and split it this many times in the warm LP before bounding it afresh."""
        assert isinstance(node.task, bytes)
        tally.lps += 1
        tally.stars += bool(node.task)
        ranges = node.task or star.whole
        bound = star.solve(ranges, self._part.deadline)
        if bound > 0:
            return []
        node = node._replace(bound=max(node.bound, bound))
        if monotonic() > self._part.deadline:
            return [node]
        if self._tries_points and not node.task:
            self.latest_point = star.point()
            self._subject.offer(self.latest_point, tally)
        # Where there is no gap to close, only an empty LP ends a node, and ranges do not help.
        if bound > -star.resolution():
            return [node._replace(task=Trail(ranges, node.share))]
        if splits == 0 or (ranges != star.whole and monotonic() > self._descend_until):
            return [self._as_part(star, node)]
        halves = self._split(star, node, tally, is_level=False)
        if _repeats(ranges, halves):
            return self._give_up(star, node, tally)
        children = [node._replace(task=half, share=node.share / 2) for half in halves]
        # A warm LP keeps its rows' slopes, and only fresh ones follow a curve closely.
        if star.count <= _SMALL_STAR and not self._has_curves:
            return children
        below = [self._descend(star, child, splits - 1, tally) for child in children]
        return sorted((each for nodes in below for each in nodes), key=lambda each: -each.bound)

    def _follow(self, star: RelaxedStar, node: Node, trail: Trail, tally: Tally) -> list[Node]:
        """One step down the trail, or one jump back."""

        def is_refuted(task: bytes) -> bool:
            tally.lps += 1
            deadline = self._part.deadline
            return is_empty(task) or (monotonic() <= deadline and star.solve(task, deadline) > 0)

        tally.stars += 1
        if self._lessons is None or self._lessons.start != trail.start:
            self._lessons = Lessons(trail.start)
        trail, needed = self._lessons.apply(trail)
        if needed is None:
            if is_refuted(trail.node()):
                needed = trail.needed_steps(is_refuted)
                self._lessons.learn(trail.steps[place] for place in needed)
            elif monotonic() > self._part.deadline:
                return [node]
            elif halves := self._split(star, node, tally, is_level=True):
                if _repeats(trail.node(), halves):
                    # The rest of the trail is in the same doubt, and has a leaf for every float.
                    return self._give_up(star, node, tally)
                return [node._replace(task=trail.down_to(halves[-1]))]
            else:
                # This node is given up and not refuted, so it teaches nothing.
                after = trail.jump_back(range(len(trail.steps)))
                return [node._replace(task=after)] if after else []
        after = trail.jump_back(needed)
        if after is None:
            return []
        last = after.steps[-1]
        lesson = [last._replace(end=last.end ^ 1), *(after.steps[i] for i in last.reasons or ())]
        self._lessons.learn(lesson)
        involved = [*lesson, *(trail.steps[place] for place in needed)]
        self._brancher.give_credit(star, list({step.end // 2 for step in involved}))
        share = min(node.share, after.share_left())
        return [node._replace(task=after.start_over_if_due(), share=share)]

    def _split(
        self, star: RelaxedStar, node: Node, tally: Tally, *, is_level: bool
    ) -> tuple[bytes, ...]:
        halves = self._brancher.split(star, is_level, False)
        if not halves and self._subject.margin_at(star.point()) > _CLEARLY_SAFE * star.resolution():
            halves = self._brancher.split(star, is_level, True)
        if not halves:
            # The relaxation is exact at its optimum, so no split can refute this node.
            self._give_up(star, node, tally)
        return halves

    def _give_up(self, star: RelaxedStar, node: Node, tally: Tally) -> list[Node]:
        """Doubt the whole part, since a trail goes on as if this node had been refuted."""
        tally.candidates.append(star.point())
        self._part.load(node.state)
        tally.doubts.append(Box(*self._part.box()))
        return []

    def _as_part(self, star: RelaxedStar, node: Node) -> Node:
        self._part.load(node.state)
        self._part.relax()
        star.impose(self._part)
        return node._replace(state=self._part.save(), task=AFTER_SPLIT)


def _repeats(ranges: bytes, halves: tuple[bytes, ...]) -> bool:
    """A curve is bent on any range, even on one that has no float between its ends."""
    return any(is_same(half, ranges) for half in halves)

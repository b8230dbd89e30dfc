"""Bound one alternative by the LP of a part's relaxed star, and split its neurons."""

from time import monotonic

from starverify.arithmetic import Vector
from starverify.kernel.parts import Alternatives, Part, RelaxedStar, new_brancher, new_relaxed_star
from starverify.search.auto.nodes import AFTER_SPLIT, Node, Tally
from starverify.search.auto.variables import OverVariables

# With no more bent neurons than this, fresh ranges are not worth a fresh LP.
_SMALL_STAR = 8
# A warm LP is far cheaper than a fresh one, so a large star is split several times over.
_NEURONS_A_SPLIT = 150
_MOST_SPLITS = 3
# A point whose margin is this many times the LP's resolution is safe by more than rounding.
_CLEARLY_SAFE = 1000


class StarBounder:
    """`latest_point` is the optimum of the last fresh LP, which is a good place to attack."""

    def __init__(self, subject: OverVariables, part: Part, tries_points: bool) -> None:
        self._subject, self._part, self._tries_points = subject, part, tries_points
        self._brancher = new_brancher(part)
        self._warm: tuple[bytes, Alternatives, RelaxedStar] | None = None
        self.latest_point: Vector | None = None

    def expand(self, node: Node, tally: Tally) -> list[Node]:
        """The children that are still in doubt, the most promising last."""
        star = self._star_of(node)
        if star is None:
            return []
        splits = min(1 + star.count // _NEURONS_A_SPLIT, _MOST_SPLITS)
        return self._descend(star, node, splits, tally)

    def _star_of(self, node: Node) -> RelaxedStar | None:
        if self._warm is None or self._warm[:2] != (node.state, node.alternatives):
            self._warm = None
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
        bound = star.solve(node.task or star.whole, self._part.deadline)
        if bound > 0:
            self._brancher.give_credit(star)
            return []
        node = node._replace(bound=max(node.bound, bound))
        if monotonic() > self._part.deadline:
            return [node]
        if self._tries_points and not node.task:
            self.latest_point = star.point()
            self._subject.offer(self.latest_point, tally)
        # Where there is no gap to close, only an empty LP ends a node, and ranges do not help.
        is_level = bound > -star.resolution()
        if splits == 0 and not is_level:
            return [self._as_part(star, node)]
        children = self._split(star, node, is_level, tally)
        if is_level or star.count <= _SMALL_STAR:
            return children
        below = [self._descend(star, child, splits - 1, tally) for child in children]
        return sorted((each for nodes in below for each in nodes), key=lambda each: -each.bound)

    def _split(self, star: RelaxedStar, node: Node, is_level: bool, tally: Tally) -> list[Node]:
        halves = self._brancher.split(star, is_level, False)
        if not halves and self._subject.margin_at(star.point()) > _CLEARLY_SAFE * star.resolution():
            halves = self._brancher.split(star, is_level, True)
        if not halves:
            # The relaxation is exact at its optimum, so no split can refute this node.
            tally.candidates.append(star.point())
            tally.undecided = True
        return [node._replace(task=half, share=node.share / 2) for half in halves]

    def _as_part(self, star: RelaxedStar, node: Node) -> Node:
        self._part.load(node.state)
        self._part.relax()
        star.impose(self._part)
        return node._replace(state=self._part.save(), task=AFTER_SPLIT)

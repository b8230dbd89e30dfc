"""Follow the steps of a proof of SAFE.

The invariant is that every unsafe input, with the z that the real function or a run gives each
neuron, lies in some open subdomain. So if none is open at the end, no input is unsafe.
"""

from collections.abc import Iterable

import numpy as np

from starverify_checker.errors import require
from starverify_checker.maps import Array
from starverify_checker.proof_file import Assume, Close, Narrow, Split, Step, Sweep
from starverify_checker.question import Question, Region
from starverify_checker.subdomains import Multipliers, Subdomains

# The most subdomains times neurons in one step of several, and in all that are open at once.
LARGEST_STEP, _MOST_OPEN = 2**20, 2**26
# An open subdomain counts as at least this many neurons, for the memory that its name takes.
_LEAST_SIZE = 64


def check_steps(question: Question, arithmetic: str, steps: Iterable[tuple[int, Step]]) -> int:
    """Returns the number of leaves."""
    unproved, leaves = set(range(len(question.boxes))), 0
    trees: dict[int, Tree] = {}
    for number, step in steps:
        require(number in unproved, "a step is for no region that is still open")
        if number not in trees:
            trees[number] = Tree(question.region(number, arithmetic))
        tree, load = trees[number], sum(len(each.open) * each.size for each in trees.values())
        added = len(step.children) if isinstance(step, Split | Assume) else 0
        require(load + added * tree.size <= _MOST_OPEN, "too much is open")
        tree.follow(step)
        leaves += len(step.names) * isinstance(step, Close)
        if not tree.open:
            unproved.remove(number)
            del trees[number]
    require(not unproved, "its leaves do not cover the region")
    return leaves


class Tree:
    """The open subdomains of one region, by name. At first there is the whole box, named 0."""

    def __init__(self, region: Region) -> None:
        self.region, self._neurons = region, region.network.neurons
        self.open = {0: Subdomains.whole(region).state[:, 0]}
        self.size, self._may_overflow = max(self._neurons, _LEAST_SIZE), True

    def follow(self, step: Step) -> None:
        names = step.names.tolist()
        require(0 < len(names) <= max(LARGEST_STEP // self._neurons, 1), "a step has a wrong size")
        if self._may_overflow and not isinstance(step, Sweep):
            # So far nothing has been assumed, so this shows that no run in the box overflows.
            require(np.isfinite(self.open[0]).all(), "a run may overflow")
            self._may_overflow = False
        match step:
            case Sweep():
                batch = self._batch(names)
                batch.sweep(self._table(step.slopes, names), self._table(step.flags, names))
                self.open.update(zip(names, map(np.array, batch.state.T), strict=True))
            case Narrow():
                self._narrow(names, step)
            case Split():
                self._split(names, step)
            case Assume():
                self._assume(names, step.children.tolist())
            case Close():
                for name, is_empty in zip(names, self._batch(names).are_empty(), strict=True):
                    require(is_empty, "a leaf is not shown to be empty")
                    require(self.open.pop(name, None) is not None, "a leaf is closed twice")

    def _narrow(self, names: list[int], step: Narrow) -> None:
        """Bound the end `goals[k]` in the subdomain `names[k]`."""
        _, goals, slopes, of_goal, ends, values = step
        is_even = len(goals) == len(names) and len(of_goal) == len(ends) == len(values)
        require(is_even and (of_goal < len(goals)).all(), "a step has a wrong size")
        require((np.append(goals, ends) < 2 * self._neurons).all(), "a step names no neuron")
        require((np.isfinite(values) & (values >= 0)).all(), "a multiplier is not in [0, inf)")
        # Each comes once, so that no sum has more terms than its rounding allows for.
        require((np.diff(of_goal * 2 * self._neurons + ends) > 0).all(), "multipliers are unsorted")
        multipliers = Multipliers(of_goal, ends, values.astype(float))
        bounds = self._batch(names).derive(goals, self._table(slopes, names), multipliers)
        for name, goal, bound in zip(names, goals.tolist(), bounds.tolist(), strict=True):
            self.open[name][goal] = max(self.open[name][goal], bound)

    def _split(self, names: list[int], step: Split) -> None:
        """A child takes the part where the end is at least the point. The rest keeps its name."""
        require(len({len(each) for each in step}) == 1, "a step has a wrong size")
        require((step.ends < 2 * self._neurons).all(), "a step names no neuron")
        require(np.isfinite(step.points).all(), "a split is at no number")
        for name, end, point, child in zip(*(each.tolist() for each in step), strict=True):
            rest, opposite = self._state(name), (end + self._neurons) % (2 * self._neurons)
            part = self._add(child, rest)
            part[end], rest[opposite] = max(part[end], point), max(rest[opposite], -point)

    def _assume(self, names: list[int], children: list[int]) -> None:
        """Replace one subdomain by a child for each alternative, in which that one is met."""
        alternatives = self.region.alternatives
        require(len(names) == 1 and len(children) == len(alternatives), "an alternative is missing")
        whole = self._state(names[0])
        del self.open[names[0]]
        for child, margins in zip(children, alternatives, strict=True):
            part, ends = self._add(child, whole), self._neurons + margins
            part[ends] = np.maximum(part[ends], 0)

    def _add(self, name: int, state: Array) -> Array:
        require(name not in self.open, "two subdomains have one name")
        self.open[name] = state.copy()
        return self.open[name]

    def _state(self, name: int) -> Array:
        require(name in self.open, "a step is for no subdomain that is open")
        return self.open[name]

    def _batch(self, names: list[int]) -> Subdomains:
        return Subdomains(self.region, np.stack([self._state(name) for name in names], axis=1))

    def _table(self, entries: Array, names: list[int]) -> Array:
        """Slopes and flags are [neuron, subdomain]."""
        require(len(entries) == self._neurons * len(names), "a step has a wrong size")
        return entries.reshape(self._neurons, len(names))

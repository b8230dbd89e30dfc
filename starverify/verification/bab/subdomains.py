"""Bound a subdomain by CROWN, and split an input or a neuron if it is still undecided."""

from starverify.kernel.bab import Alternatives, Subdomain, new_heuristic
from starverify.verification.bab.nodes import AFTER_SPLIT, QUICK, THOROUGH, Effort, Node, Tally
from starverify.verification.bab.variables import ScaledProblem

# With more variables, halving one gains too little, and shrinking the box takes too many LPs.
_FEW_VARIABLES = 16
# So few neurons are settled sooner by splitting them all than by bisecting around them.
_FEW_NEURONS = 4
# An input this narrow straddles a breakpoint, which only a split of the neuron resolves.
_NARROWEST = 2.0**-20
# The entries of the largest tableau. Past them, one LP takes as long as hundreds of CROWN passes.
MAX_LP_ENTRIES = 4_000_000
_MOST_QUEUES = 8


class SubdomainBounder:
    def __init__(self, scaled: ScaledProblem, subdomain: Subdomain, tries_points: bool) -> None:
        self._scaled, self._subdomain, self._tries_points = scaled, subdomain, tries_points
        self._heuristic = new_heuristic(subdomain)
        self._has_failed = False
        self._variables = scaled.network.input_size
        self._has_few_variables = self._variables <= _FEW_VARIABLES
        # The more variables there are, the more bisections it takes to narrow a neuron's range.
        few_neurons = self._variables**2 // 3 if self._has_few_variables else 0
        self._few_neurons = 0 if scaled.has_smooth_neurons else max(few_neurons, _FEW_NEURONS)

    def expand(self, node: Node, tally: Tally) -> list[Node]:
        """The children that are still undecided, the most promising last."""
        assert isinstance(node.task, Effort)
        subdomain, (neuron_steps, margin_steps, by_lp) = self._subdomain, node.task
        tally.stars += 1
        subdomain.load(node.state)
        try:
            unstable = subdomain.tighten(neuron_steps, by_lp)
        except OverflowError:
            if narrower := self._with_narrower_ranges(node):
                return narrower
            raise
        if unstable < 0:
            return []
        alternatives = subdomain.refute(node.alternatives, margin_steps, self._has_few_variables)
        if not alternatives:
            return []
        if self._tries_points and self._heuristic.try_points(alternatives) <= 0:
            self._scaled.offer(self._heuristic.point(), tally)
        bound = max(node.bound, subdomain.bound(alternatives))
        node = Node(b"", alternatives, node.task, node.share, bound, node.queue)
        if unstable > self._few_neurons and not self._is_bisecting_in_vain(node, unstable):
            if self._has_few_variables:
                if halves := self._bisect(node):
                    return halves
            elif node.task == QUICK:
                return [node._replace(state=subdomain.save(), task=THOROUGH)]
        if 2 * unstable * (unstable + self._variables) <= MAX_LP_ENTRIES or not unstable:
            return self._for_each_alternative(node._replace(state=subdomain.save(), task=b""))
        if len(alternatives) > 1:
            return self._for_each_alternative(
                node._replace(state=subdomain.save(), task=AFTER_SPLIT)
            )
        states = subdomain.split(*self._heuristic.choose_neuron(alternatives))
        return [
            Node(state, alternatives, AFTER_SPLIT, node.share / 2, bound, node.queue)
            for state in states
        ]

    def _with_narrower_ranges(self, node: Node) -> list[Node]:
        """For ranges that leave a function's domain, which the arguments themselves may not."""
        if node.task == QUICK and not self._has_few_variables:
            return [node._replace(task=THOROUGH)]
        self._subdomain.load(node.state)
        lower, upper = self._subdomain.box()
        variable = int((upper - lower).argmax())
        # After one failure there is no proof to be had, and all along a pole it would recur.
        self._has_failed |= upper[variable] - lower[variable] < _NARROWEST or node.share < 2.0**-99
        halves = () if self._has_failed else self._subdomain.bisect(variable)
        return [node._replace(state=half, share=node.share / 2) for half in halves]

    def _is_bisecting_in_vain(self, node: Node, unstable: int) -> bool:
        """Whether bisection has gone deeper than splitting all the neurons would."""
        can_split_all = self._has_few_variables and self._few_neurons > 0
        return can_split_all and unstable <= _FEW_VARIABLES and node.share <= 0.5**unstable

    def _bisect(self, node: Node) -> list[Node]:
        _, alternatives, _, share, bound, queue = node
        variable, width, is_above = self._heuristic.choose_input(alternatives)
        if width < _NARROWEST:
            return []
        first, last = self._subdomain.bisect(variable)
        if not is_above:
            first, last = last, first
        # The first few halves get queues of their own, so that no corner waits for all the others.
        other_queue = queue + int(share * _MOST_QUEUES / 2)
        return [
            Node(first, alternatives, QUICK, share / 2, bound, other_queue),
            Node(last, alternatives, QUICK, share / 2, bound, queue),
        ]

    def _for_each_alternative(self, node: Node) -> list[Node]:
        """Each in another queue, so that a hard one does not keep the others waiting."""
        singles: list[Alternatives] = [(alternative,) for alternative in node.alternatives]
        queues = _MOST_QUEUES if node.share == 1 else 1
        children = [
            node._replace(
                alternatives=single,
                share=node.share / len(singles),
                bound=max(node.bound, self._subdomain.bound(single)),
                queue=node.queue + index % queues,
            )
            for index, single in enumerate(singles)
        ]
        return sorted(children, key=lambda child: -child.bound)

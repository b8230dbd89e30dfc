"""The nodes of the tree, and the tally of one slice of work on them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from starverify.arithmetic import Vector
from starverify.kernel.bab import Alternatives
from starverify.sets.convex import Box
from starverify.verification.bab.clause_learning import DecisionPath


class Effort(NamedTuple):
    """Gradient steps on the slopes for the neurons and for the margins, and whether LPs help."""

    neuron_steps: int
    margin_steps: int
    by_lp: bool


QUICK = Effort(0, 2, by_lp=False)
THOROUGH = Effort(10, 20, by_lp=True)
AFTER_SPLIT = Effort(3, 5, by_lp=True)


class Node(NamedTuple):
    """A subdomain in which `alternatives` are not yet refuted.

    `task` is the effort with which to bound it, a node of its relaxed star, or a decision path.
    `share` is the node's weight in the whole tree, and `bound` is a proved lower bound on the
    largest margin of each alternative. Nodes in different queues take turns.
    """

    state: bytes
    alternatives: Alternatives
    task: Effort | bytes | DecisionPath
    share: float
    bound: float
    queue: int


@dataclass(repr=False, eq=False)
class Tally:
    """`candidates` are values of the variables at which the network seems to be unsafe.

    `doubts` are the boxes of the subdomains that were given up.
    """

    stars: int = 0
    lps: int = 0
    doubts: list[Box] = field(default_factory=list)
    candidates: list[Vector] = field(default_factory=list)

"""Turn expressions into a graph, with one node for all the atoms of one depth and function."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from starverify.arithmetic import EPSILON
from starverify.graph.graph import Graph, Input, Node
from starverify.graph.loop.expressions import Algebra, Expression
from starverify.graph.operators.deviation import Deviation
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import Dense
from starverify.graph.operators.operator import Operator


class ExpressionGraph:
    """A graph that is being built, whose input is these variables."""

    def __init__(self, algebra: Algebra, variables: Sequence[str]) -> None:
        self._algebra = algebra
        self._nodes = [Node(Input(), (), (len(variables),))]
        # For each atom that has a value so far, its node and its element there.
        self._places: dict[int, tuple[int, int]] = {}
        self._name(0, variables)

    def add(self, expressions: Sequence[Expression]) -> None:
        """Make these the last node."""
        atoms = self._algebra.atoms
        depths = dict.fromkeys(self._places, 0)
        layers: defaultdict[int, defaultdict[Operator, list[int]]]
        layers = defaultdict(lambda: defaultdict(list))
        for atom in self._algebra.needed_by(expressions):
            if atom not in depths:
                function, arguments = atoms[atom]
                assert isinstance(function, Operator)
                below = (depths[each] for argument in arguments for each, _ in argument.terms)
                depths[atom] = 1 + max(below, default=0)
                layers[depths[atom]][function].append(atom)
        for depth in sorted(layers):
            for operator, members in layers[depth].items():
                operands = zip(*(atoms[atom].arguments for atom in members), strict=True)
                node = self._append(operator, list(map(self._linear, operands)), len(members))
                self._places |= {atom: (node, k) for k, atom in enumerate(members)}
        self._linear(expressions)

    def add_network(self, network: Graph, outputs: Sequence[str]) -> None:
        """Feed the last node to a network, whose outputs become these variables."""
        first = len(self._nodes) - 1
        for node in network.nodes[1:]:
            self._nodes.append(replace(node, inputs=tuple(first + each for each in node.inputs)))
        self._name(len(self._nodes) - 1, outputs)

    def add_error(self, error: Deviation) -> None:
        """Let the last node be off by this much."""
        size = self._nodes[-1].size
        noise = Linear((Dense(np.eye(size)),), np.zeros(size), error)
        self._append(noise, [len(self._nodes) - 1], size)

    def finish(self) -> Graph:
        return Graph(tuple(self._nodes))

    def _name(self, node: int, variables: Sequence[str]) -> None:
        for element, name in enumerate(variables):
            [(atom, _)] = self._algebra.variable(name).terms
            self._places[atom] = node, element

    def _linear(self, expressions: Sequence[Expression]) -> int:
        used = {self._places[atom][0] for each in expressions for atom, _ in each.terms} or {0}
        matrices = {n: np.zeros((len(expressions), self._nodes[n].size)) for n in sorted(used)}
        for row, expression in enumerate(expressions):
            for atom, factor in expression.terms:
                node, element = self._places[atom]
                matrices[node][row, element] = factor
        bias = np.array([each.constant for each in expressions], np.float64)
        # The fractions have been rounded to floats.
        error = Deviation(EPSILON, constant=EPSILON * np.abs(bias))
        linear = Linear(tuple(map(Dense, matrices.values())), bias, error)
        return self._append(linear, list(matrices), len(expressions))

    def _append(self, operator: Operator, inputs: list[int], size: int) -> int:
        self._nodes.append(Node(operator, tuple(inputs), (size,)))
        return len(self._nodes) - 1


def graph_of(
    algebra: Algebra, variables: Sequence[str], expressions: Sequence[Expression]
) -> Graph:
    graph = ExpressionGraph(algebra, variables)
    graph.add(expressions)
    return graph.finish()

"""A network as a graph of operators on flat tensors."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import field, replace
from functools import wraps
from math import prod
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

import numpy as np

from starverify.arithmetic import Matrix
from starverify.frozen import frozen
from starverify.graph.limits import Shape
from starverify.graph.operators.operator import Interval, Operator, Primitive

Value = TypeVar("Value")
Arguments = ParamSpec("Arguments")


class Input(Operator):
    name = "input"

    def evaluate(self, *inputs: Matrix) -> Matrix:
        raise TypeError("the input is given, and not computed")


@frozen
class Node:
    """An operator, and the indices of the earlier nodes that it reads.

    A runtime computes it in `element_type`. A node with none is not rounded. `origin` names the
    file's node in messages.
    """

    operator: Operator
    inputs: tuple[int, ...]
    shape: Shape
    element_type: np.dtype[Any] | None = None
    origin: str = ""

    @property
    def size(self) -> int:
        return prod(self.shape)


@frozen
class Graph:
    """Nodes in the order of evaluation. The first is the flat input, and the last the output."""

    nodes: tuple[Node, ...]
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False)

    def __reduce__(self) -> tuple[Any, ...]:
        return Graph, (self.nodes,)

    @classmethod
    def ending_at(cls, nodes: Sequence[Node], last: int) -> "Graph":
        """The graph of the nodes that this one needs."""
        needed = {0, last}
        for index in range(last, 0, -1):
            if index in needed:
                needed.update(nodes[index].inputs)
        if len(needed) == last + 1:
            return cls(tuple(nodes[: last + 1]))
        numbers = {index: number for number, index in enumerate(sorted(needed))}
        kept = (nodes[index] for index in numbers)
        return cls(tuple(replace(n, inputs=tuple(numbers[i] for i in n.inputs)) for n in kept))

    @property
    def input_size(self) -> int:
        return self.nodes[0].size

    @property
    def output_size(self) -> int:
        return self.nodes[-1].size

    @property
    def partial_nodes(self) -> list[Node]:
        """Those whose function is undefined for some arguments."""
        return [node for node in self.nodes if node.operator.is_partial]

    def walk(
        self, start: Value, rule: Callable[[Node, list[Value]], Value]
    ) -> Iterator[tuple[int, Value]]:
        """Each value, by `rule` from those of its inputs. It is dropped after its last use."""
        last_reader = {source: i for i, node in enumerate(self.nodes) for source in node.inputs}
        values = {0: start}
        yield 0, start
        for index, node in enumerate(self.nodes[1:], start=1):
            values[index] = rule(node, [values[source] for source in node.inputs])
            for source in node.inputs:
                if last_reader[source] == index:
                    values.pop(source, None)
            yield index, values[index]

    def output(self, start: Value, rule: Callable[[Node, list[Value]], Value]) -> Value:
        """The last value of `walk`."""
        last = len(self.nodes) - 1
        return next(value for index, value in self.walk(start, rule) if index == last)

    def evaluate(self, points: Matrix) -> Matrix:
        """The float64 output for one point, or for a point in each row."""
        rows = points.reshape(-1, self.input_size)
        outputs = np.broadcast_to(self.output(rows, evaluate_node), (len(rows), self.output_size))
        return outputs.reshape(*points.shape[:-1], self.output_size).copy()


def evaluate_node(node: Node, inputs: list[Matrix]) -> Matrix:
    return node.operator.evaluate(*inputs)


def bound_node(node: Node, inputs: list[Interval]) -> Interval:
    """The rule of interval bound propagation, for a graph of primitives."""
    assert isinstance(node.operator, Primitive)
    return node.operator.interval(*inputs)


def once_per_graph(
    function: Callable[Concatenate[Graph, Arguments], Value],
) -> Callable[Concatenate[Graph, Arguments], Value]:
    """Keep the result with the graph, which many regions and properties may share."""

    @wraps(function)
    def cached(graph: Graph, /, *arguments: Arguments.args, **options: Arguments.kwargs) -> Value:
        key = function, arguments, *options.items()
        if key not in graph._derived:
            result = function(graph, *arguments, **options)
            # A graph that referred to itself would outlive its use, until the next collection.
            graph._derived[key] = None if result is graph else result
        return cast(Value, graph if graph._derived[key] is None else graph._derived[key])

    return cached

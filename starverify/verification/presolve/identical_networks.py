"""Two copies of one network on the same input, whose outputs are equal without any search."""

from dataclasses import fields, replace

import numpy as np

from starverify.graph.graph import Node
from starverify.graph.network import Network
from starverify.graph.operators.linear import Linear
from starverify.graph.operators.maps import LinearMap
from starverify.graph.passes.merge import merge_linear
from starverify.graph.property import Case, Constraint, collected
from starverify.verification.presolve.equal_inputs import EqualInputs


def merge_identical_networks(network: Network, case: Case, *, in_floats: bool = False) -> Case:
    """The same question, in which the first of some identical networks stands for them all.

    With `in_floats`, they must also run the same steps, and so round alike.
    """
    if not network.parts:
        return case
    originals = _original_outputs(network, EqualInputs(case.region).originals, in_floats)

    def merged(constraint: Constraint) -> Constraint:
        outputs = collected((originals[i], factor) for i, factor in constraint.outputs)
        return replace(constraint, outputs=outputs)

    alternatives = []
    for alternative in case.alternatives:
        constraints = list(map(merged, alternative))
        if all(each.inputs or each.outputs or each.holds((), (), ()) for each in constraints):
            alternatives.append(tuple(each for each in constraints if each.inputs or each.outputs))
    return replace(case, alternatives=tuple(alternatives))


def _original_outputs(network: Network, inputs: list[int], in_floats: bool) -> list[int]:
    """For each output, the first that is equal to it. `inputs` says the same of the inputs."""
    seen: list[tuple[Network, list[int], int]] = []
    originals: list[int] = []
    for part in network.parts:
        own, inputs = inputs[: part.input_size], inputs[part.input_size :]
        seen.append((part, own, len(originals)))
        start = next(
            at for other, given, at in seen if given == own and _is_same(other, part, in_floats)
        )
        originals += range(start, start + part.output_size)
    return originals


def _is_same(first: Network, second: Network, in_floats: bool) -> bool:
    if first is second or (first.runtime is not None and first.runtime == second.runtime):
        return True
    if in_floats and (first.runtime or second.runtime):
        return False
    graphs = merge_linear(first.graph), merge_linear(second.graph)
    return len(graphs[0].nodes) == len(graphs[1].nodes) and all(
        map(_is_same_node, *(graph.nodes[1:] for graph in graphs))
    )


def _is_same_node(first: Node, second: Node) -> bool:
    left, right = first.operator, second.operator
    if first.inputs != second.inputs or not (
        isinstance(left, Linear) and isinstance(right, Linear)
    ):
        return first.inputs == second.inputs and left == right
    # Weights that have been rounded may be equal where those of the two files are not.
    is_exact = not (left.error or right.error)
    return (
        is_exact
        and np.array_equal(left.bias, right.bias)
        and all(map(_is_same_map, left.maps, right.maps))
    )


def _is_same_map(first: LinearMap, second: LinearMap) -> bool:
    return type(first) is type(second) and all(
        np.array_equal(getattr(first, each.name), getattr(second, each.name))
        for each in fields(first)  # type: ignore[arg-type]
    )

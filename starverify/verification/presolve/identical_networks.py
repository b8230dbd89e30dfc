"""Two copies of one network on the same input, whose outputs are equal without any search."""

from dataclasses import replace

import numpy as np

from starverify.graph.network import Layer, Network
from starverify.graph.property import Case, Constraint, collected
from starverify.verification.presolve.equal_inputs import EqualInputs


def merge_identical_networks(network: Network, case: Case) -> Case:
    """The same question, in which the first of some twins stands for them all."""
    if not network.parts:
        return case
    originals = _original_outputs(network, EqualInputs(case.region).originals)

    def merged(constraint: Constraint) -> Constraint:
        outputs = collected((originals[i], factor) for i, factor in constraint.outputs)
        return replace(constraint, outputs=outputs)

    alternatives = []
    for alternative in case.alternatives:
        constraints = list(map(merged, alternative))
        if all(each.inputs or each.outputs or each.holds((), (), ()) for each in constraints):
            alternatives.append(tuple(each for each in constraints if each.inputs or each.outputs))
    return replace(case, alternatives=tuple(alternatives))


def _original_outputs(network: Network, inputs: list[int]) -> list[int]:
    """For each output, the first that is equal to it. `inputs` says the same of the inputs."""
    seen: list[tuple[Network, list[int], int]] = []
    originals: list[int] = []
    for part in network.parts:
        own, inputs = inputs[: part.input_size], inputs[part.input_size :]
        seen.append((part, own, len(originals)))
        start = next(at for other, given, at in seen if given == own and _is_same(other, part))
        originals += range(start, start + part.output_size)
    return originals


def _is_same(first: Network, second: Network) -> bool:
    return first is second or (
        first.widths == second.widths and all(map(_is_same_layer, first.layers, second.layers))
    )


def _is_same_layer(first: Layer, second: Layer) -> bool:
    """Weights that a merge has rounded may be equal where those of the two files are not."""
    return (
        first.is_exact
        and second.is_exact
        and first.activation == second.activation
        and np.array_equal(first.bias, second.bias)
        and first.weights.keys() == second.weights.keys()
        and not any((each != second.weights[s]).sum() for s, each in first.weights.items())
    )

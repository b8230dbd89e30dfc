"""The methods that suit a network and an attack."""

from collections.abc import Callable
from typing import Any

import numpy as np

from starverify.analysis.robustness.attacks import Attack, Ball
from starverify.analysis.robustness.dataset import ImageDataset
from starverify.errors import InputError
from starverify.graph.network import Network
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.deviation import FloatType
from starverify.graph.passes.expand import expand_composites
from starverify.graph.passes.lower import unrolled_size
from starverify.graph.passes.merge import merge_linear
from starverify.methods.ball_crown import BallCrown
from starverify.methods.problem import Problem
from starverify.options import Method, Options
from starverify.parallel.work import Search
from starverify.verification.dispatch import search_for

# The paper's methods hold a dense matrix of neurons by variables, and convolutions as matrices.
_MOST_ENTRIES = 5_000_000


def default_methods(network: Network, attack: Attack) -> tuple[Method, ...]:
    """The paper's three approximate methods where they fit in memory, and otherwise `auto`."""
    if method := only_method(attack):
        return (method,)
    graph = expand_composites(merge_linear(network.graph))
    neurons = sum(node.size for node in graph.nodes if isinstance(node.operator, Activation))
    widest = max(node.size for node in graph.nodes)
    entries = max(neurons, widest) * (graph.input_size + neurons)
    if max(entries, unrolled_size(graph)) > _MOST_ENTRIES:
        return (Method.AUTO,)
    return Method.APPROX, Method.ABSTRACT_DOMAIN, Method.ZONOTOPE


def only_method(attack: Attack) -> Method | None:
    """Only back-substitution bounds a ball. Any other method would search the box around it."""
    return Method.ABSTRACT_DOMAIN if isinstance(attack, Ball) else None


def check_method(attack: Attack, method: Method) -> None:
    if (only := only_method(attack)) not in (None, method):
        raise InputError(f"the {attack.name} attack has one method, {only}, and not {method}")


def search_within(dataset: ImageDataset, index: int, attack: Attack) -> Callable[..., Search]:
    """Makes the search for a problem over the attack's box around this image."""
    if not isinstance(attack, Ball):
        return search_for
    center, runtime = dataset.scaling.inputs(dataset.images.pixels[index]), dataset.network.runtime

    def search(problem: Problem, options: Options, **_: Any) -> Search:
        is_run = options.arithmetic != "real"
        kind = FloatType.of(runtime.input_type if runtime and is_run else np.dtype(np.float64))
        # This also covers the rounding of the centre to float64.
        drift = kind.after(6) * (problem.box.magnitude + abs(center)) + kind.smallest_normal
        radius = float(np.nextafter(float(attack.delta), np.inf))
        return BallCrown(problem, center, radius, attack.norm, drift)

    return search

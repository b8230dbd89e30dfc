"""Checks on the arrays and activations that a user builds a network from."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import Matrix, Vector
from starverify.errors import InputError
from starverify.graph.operators.activation import Activation
from starverify.graph.operators.piecewise_linear import IDENTITY, RELU, SATLIN, SATLINS
from starverify.graph.operators.smooth import SIGMOID, TANH

_ACTIVATIONS: dict[str, Activation] = {
    "identity": IDENTITY,
    "relu": RELU,
    "satlin": SATLIN,
    "satlins": SATLINS,
    "sigmoid": SIGMOID,
    "tanh": TANH,
}


def named(activation: Activation | str) -> Activation:
    if isinstance(activation, Activation):
        return activation
    if isinstance(activation, str) and activation.lower() in _ACTIVATIONS:
        return _ACTIVATIONS[activation.lower()]
    raise InputError(f"the activation must be one of {', '.join(_ACTIVATIONS)}, not {activation!r}")


def checked_layers(
    weights: Sequence[ArrayLike], biases: Sequence[ArrayLike]
) -> list[tuple[Matrix, Vector]]:
    """Copies in float64, so that a later change to the user's arrays changes no network."""
    if not 0 < len(weights) == len(biases):
        counts = f"there are {len(weights)} and {len(biases)}"
        raise InputError(f"a network needs layers, each with a matrix and a bias, but {counts}")
    layers: list[tuple[Matrix, Vector]] = []
    for index, (given_matrix, given_bias) in enumerate(zip(weights, biases, strict=True)):
        matrix = _copied(given_matrix, f"weights[{index}]", rank=2)
        bias = _copied(given_bias, f"biases[{index}]", rank=1)
        expected = (len(bias), len(layers[-1][1]) if layers else matrix.shape[1])
        if matrix.shape != expected:
            raise InputError(
                f"weights[{index}] has the shape {matrix.shape}, but needs a row for each of "
                f"its {len(bias)} biases and a column for each of its inputs"
            )
        layers.append((matrix, bias))
    return layers


def _copied(values: ArrayLike, name: str, rank: int) -> Matrix:
    try:
        array = np.asarray(values).astype(np.float64, order="C", casting="safe")
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array of real numbers: {error}") from None
    if array.ndim != rank or not array.size:
        kind = "matrix" if rank == 2 else "vector"
        raise InputError(f"{name} must be a {kind} with some elements, not of shape {array.shape}")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is NaN or infinite")
    return array

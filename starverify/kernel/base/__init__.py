"""What all the kernel shares: vector arithmetic, and its own copy of a network's layers."""

from collections.abc import Mapping, Sequence
from dataclasses import field
from typing import Any, Protocol

import numpy as np

from starverify.arithmetic import DenseOrSparse, Matrix, Vector
from starverify.frozen import frozen
from starverify.kernel.base import layers


class Activation(Protocol):
    """A smooth one has no slopes, but the `formula` and the other fields of its table row."""

    @property
    def max_slope(self) -> float: ...
    @property
    def breakpoints(self) -> tuple[float, ...]: ...
    @property
    def slopes(self) -> tuple[float, ...]: ...
    @property
    def intercepts(self) -> tuple[float, ...]: ...


class Layer(Protocol):
    @property
    def weights(self) -> Mapping[int, DenseOrSparse]: ...
    @property
    def bias(self) -> Vector: ...
    @property
    def activation(self) -> Activation: ...
    @property
    def weight_error(self) -> Vector: ...
    @property
    def bias_error(self) -> Vector: ...
    @property
    def relative_error(self) -> float: ...
    @property
    def summation(self) -> tuple[int, float] | None: ...


class Inputs(Protocol):
    @property
    def center(self) -> Vector: ...
    @property
    def basis(self) -> Matrix: ...
    @property
    def error(self) -> Vector: ...


@frozen(eq=True)
class _Identity:
    max_slope: float = 1.0
    breakpoints: tuple[float, ...] = ()
    slopes: tuple[float, ...] = (1.0,)
    intercepts: tuple[float, ...] = (0.0,)


@frozen(eq=True)
class _InputLayer:
    bias: Vector
    weight_error: Vector
    bias_error: Vector
    relative_error: float = 0.0
    summation: None = None
    weights: Mapping[int, DenseOrSparse] = field(default_factory=dict)
    activation: Activation = field(default_factory=_Identity)


def compile_layers(network: Sequence[Layer], inputs: int) -> list[Any]:
    """The kernel's copy of the layers, after one for the inputs."""
    zeros = np.zeros(inputs)
    compiled: list[Any] = []
    for layer in (_InputLayer(zeros, zeros, zeros), *network):
        compiled.append(layers.Layer(layer, compiled))
    return compiled


def flat(array: Matrix) -> Vector:
    return np.ascontiguousarray(array, np.float64).ravel()

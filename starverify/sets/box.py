"""Axis-aligned boxes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from starverify.arithmetic import LinearMap, Matrix, Vector, rounding_error

if TYPE_CHECKING:
    from starverify.sets.star import Star


@dataclass(frozen=True, eq=False)
class Box:
    """The points x with `lower <= x <= upper`.

    >>> Box(np.array([0.0, 0.0]), np.array([1.0, 2.0])).contains(np.array([1.0, 1.5]))
    True
    """

    lower: Vector
    upper: Vector

    def __post_init__(self) -> None:
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape:
            raise ValueError("a box needs two vectors of one size")

    @property
    def dimension(self) -> int:
        return len(self.lower)

    @property
    def center(self) -> Vector:
        return self.lower / 2 + self.upper / 2

    @property
    def radius(self) -> Vector:
        return self.upper / 2 - self.lower / 2

    @property
    def magnitude(self) -> Vector:
        return np.maximum(np.abs(self.lower), np.abs(self.upper))

    def is_empty(self) -> bool:
        return bool(np.any(self.lower > self.upper))

    def contains(self, point: Vector) -> bool:
        return bool(np.all((self.lower <= point) & (point <= self.upper)))

    def ranges(self) -> "Box":
        return self

    def affine_map(self, matrix: LinearMap, offset: Vector) -> "Box":
        """The smallest box around the image, rounded outward."""
        absolute = abs(matrix)
        center = matrix @ self.center + offset
        error = rounding_error(absolute @ self.magnitude + np.abs(offset), self.dimension + 2)
        radius = absolute @ self.radius + error
        return Box(center - radius, center + radius)

    def intersect_halfspaces(self, normals: Matrix, offsets: Vector) -> "Star":
        """The part where `normals @ x <= offsets`, which is a star."""
        from starverify.sets.zonotope import Zonotope

        return Zonotope.from_box(self).intersect_halfspaces(normals, offsets)

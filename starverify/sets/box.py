"""Axis-aligned boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
from numpy.typing import ArrayLike

from starverify.arithmetic import DenseOrSparse, Vector, floats, rounding_error
from starverify.errors import ShapeError
from starverify.sets.operands import checked_map, checked_point

if TYPE_CHECKING:
    from starverify.sets.star import Star


@dataclass(frozen=True, eq=False)
class Box:
    """The points x with `lower <= x <= upper`.

    >>> Box([0, 0], [1, 2]).contains([1, 1.5])
    True
    """

    lower: Vector
    upper: Vector

    def __init__(self, lower: ArrayLike, upper: ArrayLike) -> None:
        vars(self).update(lower=floats(lower), upper=floats(upper))
        if self.lower.ndim != 1 or self.lower.shape != self.upper.shape:
            raise ShapeError("a box needs two vectors of one size")

    @classmethod
    def around(cls, boxes: Sequence["Box"]) -> Self:
        lowers, uppers = [box.lower for box in boxes], [box.upper for box in boxes]
        return cls(np.min(lowers, axis=0), np.max(uppers, axis=0))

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

    def contains(self, point: ArrayLike) -> bool:
        point = checked_point(point, self.dimension)
        return bool(np.all((self.lower <= point) & (point <= self.upper)))

    def ranges(self) -> "Box":
        return self

    def affine_map(self, matrix: "ArrayLike | DenseOrSparse", offset: ArrayLike) -> "Box":
        """The smallest box around the image, rounded outward."""
        matrix, offset = checked_map(matrix, offset, self.dimension)
        absolute = abs(matrix)
        center = matrix @ self.center + offset
        error = rounding_error(absolute @ self.magnitude + np.abs(offset), self.dimension + 2)
        radius = absolute @ self.radius + error
        return Box(center - radius, center + radius)

    def intersect_halfspaces(self, normals: ArrayLike, offsets: ArrayLike) -> "Star":
        """The part where `normals @ x <= offsets`, which is a star."""
        from starverify.sets.zonotope import Zonotope

        return Zonotope.from_box(self).intersect_halfspaces(normals, offsets)

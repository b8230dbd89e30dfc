"""Batches of zonotopes, and affine enclosures of functions on them. Axis 0 is the batch."""

from typing import NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from starverify.arithmetic import Matrix, rounding_error
from starverify.verification.loop.generators import diagonal, extent, times
from starverify.verification.loop.reduction import reduced

Mask: TypeAlias = NDArray[np.bool_]

# A set that grows past this is lost. Below it, no underflow is magnified past its allowance.
LARGEST = 1e60


class Zonotopes(NamedTuple):
    """The sets `center + a @ generators`, for all `a` in [-1, 1]. A set that is lost has NaN."""

    center: Matrix
    generators: Matrix

    def select(self, kept: Mask) -> Self:
        return type(self)(self.center[kept], self.generators[kept])

    def first(self, size: int) -> Self:
        """The projection onto the first coordinates."""
        return type(self)(self.center[:, :size], self.generators[:, :, :size])

    def joined(self, other: "Zonotopes") -> Self:
        """With more coordinates, which share the generators that both have."""
        (batch, count, size), more = self.generators.shape, other.generators.shape
        generators = np.zeros((batch, max(count, more[1]), size + more[2]))
        generators[:, :count, :size] = self.generators
        generators[:, : more[1], size:] = other.generators
        return type(self)(np.hstack([self.center, other.center]), generators)

    def widened(self, *generators: Matrix) -> Self:
        """With more generators, each of which moves as many coordinates as it has."""
        batch, count, size = self.generators.shape
        every = np.zeros((batch, count + sum(each.shape[1] for each in generators), size))
        every[:, :count] = self.generators
        for each in generators:
            every[:, count : count + each.shape[1], : each.shape[2]] = each
            count += each.shape[1]
        return type(self)(self.center, every)


class Affine(NamedTuple):
    """A function's value at z is within `error` of `value + (z - origin) @ jacobian + a @ noise`,
    for some `a` in [-1, 1]."""

    origin: Matrix
    value: Matrix
    jacobian: Matrix
    noise: Matrix
    error: Matrix

    def image(self, sets: Zonotopes) -> Zonotopes:
        """The first generators of the result are the images of those of `sets`, in order."""
        shift, size = sets.center - self.origin, self.value.shape[1]
        reach = np.abs(shift) + extent(sets.generators)
        magnitude = np.abs(self.value) + times(reach, np.abs(self.jacobian)) + self.error
        error = self.error + rounding_error(magnitude, shift.shape[1] + 2)
        noise = np.concatenate([self.noise, diagonal(error)], axis=1)
        if self.noise.shape[1]:
            noise = reduced(noise, 3 * (size - 1), extent(noise))
        center = self.value + times(shift, self.jacobian)
        center[~(magnitude < LARGEST).all(axis=1)] = np.nan
        return Zonotopes(center, np.concatenate([sets.generators @ self.jacobian, noise], axis=1))

    def bounds(self, sets: Zonotopes, margin: Matrix | None = None) -> tuple[Matrix, Matrix]:
        """Lower and upper bounds over the sets, each of which may be widened by a box."""
        shift, sizes = sets.center - self.origin, np.abs(self.jacobian)
        radius = extent(sets.generators @ self.jacobian) + extent(self.noise) + self.error
        if margin is not None:
            radius += times(margin, sizes)
        reach = np.abs(shift) + extent(sets.generators)
        magnitude = np.abs(self.value) + times(reach, sizes) + radius
        radius += rounding_error(magnitude, shift.shape[1] + 5)
        center = self.value + times(shift, self.jacobian)
        center[~(magnitude < LARGEST)] = np.nan
        return center - radius, center + radius

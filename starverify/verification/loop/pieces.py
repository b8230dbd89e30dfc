"""A node of the search: pieces of the initial set that are worked on together."""

from dataclasses import replace

import numpy as np

from starverify.arithmetic import Indices, Matrix, Vector
from starverify.frozen import frozen


@frozen
class Pieces:
    """Boxes within [-1, 1] for each free state, each proved before its time in `reached`.

    A period takes `2**level` steps, and the controller is enclosed on `2**cuts` cells. `retries`
    counts the levels added since even a single run could not be proved, and is None once that has
    been given up.
    """

    center: Matrix
    radius: Matrix
    reached: Vector
    level: int
    depth: int = 0
    retries: int | None = 0
    cuts: int = 0

    @property
    def queue(self) -> tuple[int | None, ...]:
        return self.depth, self.level, self.retries, self.cuts

    @property
    def bound(self) -> float:
        return float(self.reached.min())

    def __len__(self) -> int:
        return len(self.center)

    def __getitem__(self, rows: Indices | slice) -> "Pieces":
        center, radius, reached = self.center[rows], self.radius[rows], self.reached[rows]
        return replace(self, center=center, radius=radius, reached=reached)

    def __add__(self, other: "Pieces") -> "Pieces":
        arrays = ("center", "radius", "reached")
        both = {name: np.concatenate([vars(self)[name], vars(other)[name]]) for name in arrays}
        return replace(self, **both)  # type: ignore[arg-type]

    def halved(self, states: Indices) -> "Pieces":
        """The lower halves along each piece's own state, and then the upper ones."""
        shift = self.radius * np.eye(self.radius.shape[1])[states] / 2
        lower = replace(self, center=self.center - shift, radius=self.radius - shift)
        return lower + replace(lower, center=self.center + shift)

"""Order reduction: fewer generators, for a zonotope that holds the given one.

See Kopetzki, Schürmann and Althoff, "Methods for order reduction of zonotopes".
"""

import numpy as np

from starverify.arithmetic import Matrix, rounding_error
from starverify.verification.loop.generators import diagonal, extent, times

# The cosine above which two generators count as nearly parallel.
_PARALLEL = 0.9


def reduced(generators: Matrix, count: int, scale: Matrix, *, absorbs: bool = False) -> Matrix:
    """The `count` largest generators in units of `scale`, and a few that enclose the others.

    `absorbs` suits the many nearly parallel generators of a disturbance. On a thin set it harms,
    since it moves width into the thin directions.
    """
    size = generators.shape[2]
    if generators.shape[1] <= count + 2 * size:
        return generators
    if size == 1:
        return extent(generators)[:, None]
    norms = np.square(generators / scale[:, None]) @ np.ones(size)
    ranked = generators[np.arange(len(norms))[:, None], np.argsort(-norms, axis=1)]
    kept, rest = ranked[:, :count], ranked[:, count:]
    kept, rest, error = _absorbed(kept, rest, scale) if absorbs else (kept, rest, np.zeros(1))
    box, residual = principal_box(rest)
    return np.concatenate([kept, box, diagonal(residual + error)], axis=1)


def _absorbed(kept: Matrix, rest: Matrix, scale: Matrix) -> tuple[Matrix, Matrix, Matrix]:
    """Lengthen the kept generators by the parts of the rest that lie along them.

    Returns them, what is left of the rest, and the radius of a box that holds the rounding.
    """
    long, short = kept / scale[:, None], rest / scale[:, None]
    lengths = np.linalg.norm(long, axis=2)[:, None] + 1e-100
    along = short @ long.mT / lengths
    nearest = np.abs(along).argmax(axis=2, keepdims=True)
    is_parallel = np.abs(along) > _PARALLEL * np.linalg.norm(short, axis=2, keepdims=True)
    factors = along / lengths * (is_parallel & (nearest == np.arange(kept.shape[1])))
    longer = kept * (1 + extent(factors))[:, :, None]
    return longer, rest - factors @ kept, rounding_error(extent(longer) + extent(rest), terms=4)


def principal_box(generators: Matrix) -> tuple[Matrix, Matrix]:
    """A box along their principal axes, or along the coordinates if that is smaller.

    Returns its generators, and the radius of a box that holds the rounding.
    """
    size, box = generators.shape[2], extent(generators)
    scaled = np.nan_to_num(generators / box[:, None])
    axes = np.linalg.eigh(scaled.mT @ scaled).eigenvectors
    axes[extent(scaled @ axes).prod(axis=1) > 1] = np.eye(size)
    # `generators = places @ basis + residual`, however inexact the axes are.
    places, basis = scaled @ axes, axes.mT * box[:, None]
    radii, residual = extent(places), extent(generators - places @ basis)
    residual += rounding_error(box + times(radii, np.abs(basis)), size + 3)
    return radii[:, :, None] * basis, residual

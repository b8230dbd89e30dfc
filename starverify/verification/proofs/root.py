"""The first bounds on a region's neurons. The checker's own code finds them, so that it agrees."""

import numpy as np

from starverify.verification.proofs.steps import ROOT, StepLog
from starverify_checker.maps import Array
from starverify_checker.question import Region
from starverify_checker.subdomains import (
    BY_CROWN_ABOVE,
    BY_CROWN_BELOW,
    BY_INTERVALS,
    STEEPEST,
    Subdomains,
)

# Intervals are as tight as CROWN on most first layers, so a wider one gets nothing else.
_WIDE_LAYER = 1000


def first_bounds(region: Region, log: StepLog) -> Subdomains:
    """Raises OverflowError if a run may overflow."""
    root = Subdomains.whole(region)
    sweep_root(root, log)
    _, *hidden, margins = region.layers.values()
    for layer in (*hidden, margins):
        flags = np.zeros((root.neurons, 1), np.uint8)
        is_unstable = (root.lower[layer.span] < 0) & (root.negated_upper[layer.span] < 0)
        if layer is margins:
            flags[layer.span] = BY_CROWN_BELOW
        elif layer is not hidden[0] or len(is_unstable) < _WIDE_LAYER:
            flags[layer.span] = (BY_CROWN_BELOW | BY_CROWN_ABOVE) * (
                is_unstable | (not layer.is_relu)
            )
        if flags.any():
            sweep_root(root, log, flags)
    if not np.isfinite(root.state).all():
        raise OverflowError
    return root


def sweep_root(root: Subdomains, log: StepLog, flags: Array | int = 0) -> None:
    """By intervals, and by CROWN where the flags say so."""
    slopes = np.uint8(STEEPEST) * (root.negated_upper < root.lower)
    every = np.full(slopes.shape, BY_INTERVALS, np.uint8) | flags
    root.sweep(slopes, every)
    log.sweep([ROOT], slopes, every)


def open_alternatives(root: Subdomains, log: StepLog) -> list[tuple[int, Array]]:
    """Replace the root by its alternatives. Returns the name and margins of those not refuted."""
    named = list(zip(log.assume(), root.region.alternatives, strict=True))
    log.close([name for name, margins in named if (root.lower[margins] > 0).any()])
    return [(name, margins) for name, margins in named if not (root.lower[margins] > 0).any()]

"""What the verification of a closed loop answers."""

from starverify.arithmetic import Matrix, Vector
from starverify.frozen import frozen
from starverify.options import Arithmetic
from starverify.verification.result import Reason, Seconds, Verdict


@frozen(eq=True)
class Trajectory:
    """The run from `initial` is near `state` at `time`, where it fails `requirement` by at least
    `excess`. Each of `disturbances` has its value in each period until then."""

    initial: dict[str, float]
    time: float
    state: dict[str, float]
    requirement: str
    excess: float
    disturbances: dict[str, list[float]]


@frozen
class Tube:
    """From `start[i]` to `end[i]`, the quantity `names[k]` is in `[lower[i, k], upper[i, k]]`.

    The bounds are infinite from where the enclosure was lost.
    """

    names: tuple[str, ...]
    start: Vector
    end: Vector
    lower: Matrix
    upper: Matrix


@frozen
class LoopResult:
    """The requirements are proved before the time `proved_until` for the whole initial set, and
    at all times for the share `settled` of it. `pieces` counts the flowpipes that were computed."""

    verdict: Verdict
    reason: Reason | None
    seconds: Seconds
    arithmetic: Arithmetic
    pieces: int = 0
    settled: float = 0.0
    proved_until: float = 0.0
    counterexample: Trajectory | None = None
    warnings: tuple[str, ...] = ()
    tube: Tube | None = None

"""What a verification answers."""

from enum import StrEnum

from starverify.frozen import frozen
from starverify.graph.property import DeclaredTensor
from starverify.options import Arithmetic, Method
from starverify.parallel.job import Ending

EMPTY_REGION = "the input region is empty, so any network is safe on it"


class Verdict(StrEnum):
    SAFE = "SAFE"
    UNSAFE = "UNSAFE"
    UNKNOWN = "UNKNOWN"


class Reason(StrEnum):
    """Why a verdict is UNKNOWN."""

    TIMEOUT = "timeout"
    IMPRECISE = "imprecise"
    NUMERICAL = "numerical"
    ROUNDING = "rounding"
    MEMORY = "memory"
    INTERRUPTED = "interrupted"


def reason_for(ending: Ending | None) -> Reason:
    """Why work that ended like this is unfinished."""
    return Reason.MEMORY if ending is Ending.MEMORY else Reason.TIMEOUT


@frozen(eq=True)
class Counterexample:
    """An input of the region that violates the property, and the file's output for it.

    The file was run on the input rounded to its own type. Some values may be `LongDecimal`s.
    """

    input: tuple[float, ...]
    output: tuple[float, ...]


@frozen(eq=True)
class Miss:
    """A `condition` that does not hold, and `by` how much, in the user's names and units."""

    condition: str
    by: float


@frozen(eq=True)
class Value:
    """A `variable` such as X_0, with the user's `name` for it and its `value` in their units."""

    variable: str
    name: str
    value: float


@frozen(eq=True)
class Failure:
    """One of the `conditions` had to hold. `values` has their variables, and all that are named.

    For a classifier, the output `label` had to win, and `became` beats it or ties with it.
    """

    conditions: tuple[Miss, ...]
    values: tuple[Value, ...]
    label: int | None = None
    became: int | None = None


@frozen(eq=True)
class Rounding:
    """At the input nearest to failing that was found: its `margin` over the real numbers, and the
    `error` that a run may have there. That is infinite if a run may overflow."""

    margin: float
    error: float


@frozen(eq=True)
class Seconds:
    """Wall-clock time: the paper's RT, ST and VT."""

    reach: float
    check: float

    @property
    def total(self) -> float:
        return self.reach + self.check


@frozen(eq=True)
class Statistics:
    """The work that went into an answer. `settled` is the share of the region that it covered."""

    stars: int
    lps: int
    seconds: Seconds
    settled: float


@frozen(eq=True)
class Progress:
    """How far a verification has come. `settled` is a share of the whole, from 0 to 1."""

    settled: float
    stars: int
    lps: int


@frozen(eq=True)
class Proof:
    """The `file` that a proof was written to, or else why it is `missing`."""

    file: str | None
    missing: str | None
    seconds: float


@frozen(eq=True)
class Result:
    """After a timeout, `bound` is the best lower bound on the margin, which is safe above zero.

    `arithmetic` says what a SAFE covers. If `only_in_run`, the function over the real numbers does
    not fail at the counterexample. `rounding` explains the reason of that name.
    """

    method: Method
    verdict: Verdict
    reason: Reason | None
    stars: int
    lps: int
    seconds: Seconds
    settled: float
    counterexample: Counterexample | None = None
    warnings: tuple[str, ...] = ()
    # What a query in VNN-LIB 2.0 calls the parts of the counterexample.
    tensors: tuple[DeclaredTensor, ...] = ()
    bound: float | None = None
    arithmetic: Arithmetic = "real"
    only_in_run: bool = False
    rounding: Rounding | None = None
    failure: Failure | None = None
    proof: Proof | None = None

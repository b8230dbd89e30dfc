"""The one rule that turns findings into a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from starverify.errors import InputError
from starverify.graph.property import DeclaredTensor
from starverify.options import Arithmetic
from starverify.parallel.job import Ending
from starverify.verification.cases import CaseProof
from starverify.verification.result import Reason, Verdict, reason_for

if TYPE_CHECKING:
    from starverify.verification.counterexample.replay import Violation


@dataclass(repr=False, eq=False)
class Evidence:
    """What is known about one property.

    `cases` holds those that need a search. `gap` is set if anything outside the searches was
    skipped, and `error` if the user's file could not be run on a candidate.
    """

    tensors: tuple[DeclaredTensor, ...]
    arithmetic: Arithmetic
    cases: list[CaseProof] = field(default_factory=list)
    has_inputs: bool = False
    violation: "Violation | None" = None
    gap: Reason | None = None
    error: InputError | None = None

    def verdict(self, ending: Ending | None) -> tuple[Verdict, Reason | None]:
        """UNSAFE needs a confirmed counterexample. SAFE needs every search to have answered all
        of its nodes, and nothing to be left unproved. Anything else is UNKNOWN."""
        if self.error:
            raise self.error
        if self.violation:
            return Verdict.UNSAFE, None
        reason = self.doubt if ending is Ending.EXHAUSTED else reason_for(ending)
        return (Verdict.UNKNOWN, reason) if reason else (Verdict.SAFE, None)

    @property
    def doubt(self) -> Reason | None:
        """Why the work that has been done leaves something unproved, if it does."""
        # `rounding` says that the property holds over the real numbers, so any other comes first.
        doubts = filter(None, [self.gap, *(case.doubt for case in self.cases)])
        return min(doubts, key=lambda reason: reason is Reason.ROUNDING, default=None)

    @property
    def is_final(self) -> bool:
        """Whether no further finding can change the verdict."""
        return bool(self.violation or self.error)

    @contextmanager
    def recording_gaps(self) -> Iterator[None]:
        """If the block cannot be finished, the work goes on, but can no longer give SAFE."""
        try:
            yield
        except OverflowError:
            self.gap = Reason.NUMERICAL
        except MemoryError:
            self.gap = Reason.MEMORY
        except TimeoutError:
            self.gap = Reason.TIMEOUT

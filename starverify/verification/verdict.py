"""The one rule that turns findings into a verdict."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from starverify.errors import InputError
from starverify.graph.property import DeclaredTensor
from starverify.parallel.job import Ending
from starverify.verification.cases import CaseProof
from starverify.verification.result import Counterexample, Reason, Verdict, reason_for


@dataclass(eq=False)
class Evidence:
    """What is known about one property.

    `cases` holds those that need a search. `gap` is set if anything outside the searches was
    skipped, and `error` if the user's file could not be run on a candidate.
    """

    tensors: tuple[DeclaredTensor, ...]
    cases: list[CaseProof] = field(default_factory=list)
    has_inputs: bool = False
    counterexample: Counterexample | None = None
    gap: Reason | None = None
    error: InputError | None = None

    def verdict(self, ending: Ending | None) -> tuple[Verdict, Reason | None]:
        """UNSAFE needs a confirmed counterexample. SAFE needs every search to have answered all
        of its nodes, and nothing to be left unproved. Anything else is UNKNOWN."""
        if self.error:
            raise self.error
        if self.counterexample:
            return Verdict.UNSAFE, None
        reason = self.doubt if ending is Ending.EXHAUSTED else reason_for(ending)
        return (Verdict.UNKNOWN, reason) if reason else (Verdict.SAFE, None)

    @property
    def doubt(self) -> Reason | None:
        """Why the work that has been done leaves something unproved, if it does."""
        return self.gap or next((case.doubt for case in self.cases if case.doubt), None)

    @property
    def is_final(self) -> bool:
        """Whether no further finding can change the verdict."""
        return bool(self.counterexample or self.error)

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

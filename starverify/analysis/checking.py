"""Put proofs before the checker, side by side."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from time import monotonic

from starverify.errors import InputError
from starverify.formats.queries import or_packed
from starverify.frozen import frozen
from starverify.parallel.calls import call_all
from starverify.parallel.resources import Resources
from starverify.verification.result import Verdict
from starverify_checker.check import check
from starverify_checker.errors import BadInputError, InvalidProofError


@frozen(eq=True)
class ProofFiles:
    network: Path
    property: Path
    proof: Path


@frozen(eq=True)
class ProofCheck:
    """A valid proof shows a `verdict` in an `arithmetic`. `reason` says in words where that holds,
    or else why the proof is not valid."""

    is_valid: bool
    reason: str
    verdict: Verdict | None = None
    arithmetic: str | None = None
    leaves: int = 0
    seconds: float = 0.0


def check_one(files: ProofFiles) -> ProofCheck | InputError:
    start = monotonic()
    try:
        found = check(or_packed(files.network), or_packed(files.property), files.proof)
    except BadInputError as error:
        return InputError(str(error))
    except InvalidProofError as error:
        return ProofCheck(False, str(error), seconds=monotonic() - start)
    seconds = monotonic() - start
    return ProofCheck(
        True, found.where, Verdict(found.verdict), found.arithmetic, found.leaves, seconds
    )


def check_all(
    proofs: Sequence[ProofFiles], resources: Resources
) -> Generator[ProofCheck | InputError, None, None]:
    """In order. Raises OutOfMemoryError."""
    with closing(call_all([partial(check_one, each) for each in proofs], resources)) as checks:
        yield from checks

"""What the checker says of proofs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, fields

from starverify.analysis.checking import ProofCheck, ProofFiles
from starverify.errors import InputError, printable
from starverify.formats.json_text import json_text
from starverify.formats.results.cells import ERROR
from starverify.report.wording import seconds_text

_VALID, _INVALID = "VALID", "INVALID"


def check_line(files: ProofFiles, check: ProofCheck) -> str:
    shown = f"{check.verdict} {check.reason}" if check.is_valid else check.reason
    effort = f"leaves {check.leaves}, " * bool(check.leaves) + f"{seconds_text(check.seconds)} s"
    return f"{_word(check)}  {printable(str(files.proof))}: {shown} ({effort})"


def check_summary(outcomes: Sequence[ProofCheck | InputError]) -> str:
    counts = Counter(map(_word, outcomes))
    tally = ", ".join(f"{counts[word]} {word}" for word in (_VALID, _INVALID, ERROR))
    return f"\nTotal {counts.total()}: {tally}"


def check_json(files: ProofFiles, outcome: ProofCheck | InputError) -> str:
    names = {role: str(path) for role, path in asdict(files).items()}
    if isinstance(outcome, InputError):
        unknown = dict.fromkeys(each.name for each in fields(ProofCheck))
        return json_text(names | unknown | {"reason": str(outcome)})
    return json_text(names | asdict(outcome))


def _word(outcome: ProofCheck | InputError) -> str:
    return ERROR if isinstance(outcome, InputError) else _VALID if outcome.is_valid else _INVALID

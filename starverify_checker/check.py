"""Check a proof, from the three files to a statement of what it shows."""

from pathlib import Path
from typing import NamedTuple

from starverify_checker.counterexample import check_counterexample
from starverify_checker.errors import named, require
from starverify_checker.proof_file import read_header, read_steps
from starverify_checker.question import Question
from starverify_checker.tree import check_steps

_COVERED = {"float": "and in every run of the file", "real": "only"}


class Checked(NamedTuple):
    """What a valid proof shows: a `verdict`, and `where` it holds."""

    verdict: str
    arithmetic: str
    where: str
    leaves: int


def check(network: Path, property: Path, proof: Path) -> Checked:
    """Raises InvalidProofError, or BadInputError."""
    return check_answer(Question.read(network, property), proof)


def check_answer(question: Question, proof: Path) -> Checked:
    with named(proof), proof.open("rb") as file:
        header = read_header(file)
        # The hashes only catch a mix-up early. Nothing below relies on them.
        for role, read in (("network", question.model), ("property", question.property)):
            require(header.get(f"{role}_sha256") == read.sha256, f"it is for another {role}")
        verdict, arithmetic = str(header.get("verdict")), str(header.get("arithmetic"))
        require(verdict in ("SAFE", "UNSAFE") and arithmetic in _COVERED, "it claims nothing")
        if verdict == "SAFE":
            leaves = check_steps(question, arithmetic, read_steps(file))
            where = f"over the real numbers {_COVERED[arithmetic]}"
            return Checked(verdict, arithmetic, where, leaves)
        require(not any(read_steps(file)), "a counterexample has steps")
        where = check_counterexample(question, arithmetic, header.get("input"))
        return Checked(verdict, arithmetic, where, 0)

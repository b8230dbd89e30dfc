"""The result file of VNN-COMP: `sat` and a witness, `unsat`, `unknown`, `timeout` or `error`."""

from pathlib import Path

from starverify.formats.output_files import VNNCOMP_RESULT, replacing, revoke
from starverify.report.machine.assignments import assignment_lines
from starverify.verification.result import Counterexample, Reason, Result, Verdict

_ANSWERS = {Verdict.SAFE: "unsat", Verdict.UNSAFE: "sat", Verdict.UNKNOWN: "unknown"}
_NO_ANSWER = "error\n"


def answer_word(result: Result, *, for_timeout: str) -> str:
    """VNN-COMP and the VNN-LIB standard differ only in their word for a timeout."""
    return for_timeout if result.reason is Reason.TIMEOUT else _ANSWERS[result.verdict]


def start_result_file(path: Path) -> None:
    """Write `error`, which stands unless a result replaces it."""
    _replace(path, _NO_ANSWER)


def revoke_result_file(path: Path) -> None:
    revoke(path, VNNCOMP_RESULT, _NO_ANSWER.encode())


def write_result_file(path: Path, result: Result) -> None:
    lines = [answer_word(result, for_timeout="timeout")]
    if found := result.counterexample:
        lines += assignment_lines(result.tensors, found) if result.tensors else [_pairs(found)]
    _replace(path, "\n".join(lines) + "\n")


def _pairs(counterexample: Counterexample) -> str:
    """The witness of a query in VNN-LIB 1.0."""
    pairs = "\n ".join(
        f"({name}_{index} {value})"
        for name, values in (("X", counterexample.input), ("Y", counterexample.output))
        for index, value in enumerate(values)
    )
    return f"({pairs})"


def _replace(path: Path, text: str) -> None:
    with replacing(path, VNNCOMP_RESULT) as file:
        file.write(text.encode("ascii"))

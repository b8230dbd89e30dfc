"""The result file of VNN-COMP: `sat` and a witness, `unsat`, `unknown`, `timeout` or `error`."""

from pathlib import Path

from starverify.formats.output_files import replacing
from starverify.search.result import Counterexample, Reason, Result, Verdict

_ANSWERS = {Verdict.SAFE: "unsat", Verdict.UNSAFE: "sat", Verdict.UNKNOWN: "unknown"}


def answer_word(result: Result, *, for_timeout: str) -> str:
    """VNN-COMP and the VNN-LIB standard differ only in their word for a timeout."""
    return for_timeout if result.reason is Reason.TIMEOUT else _ANSWERS[result.verdict]


def start_result_file(path: Path) -> None:
    """Write `error`, which stands unless a result replaces it.

    This shows early that the path can be written, and no older answer outlives a crash.
    """
    _replace(path, "error\n")


def write_result_file(path: Path, result: Result) -> None:
    answer = answer_word(result, for_timeout="timeout")
    witness = _witness(result.counterexample) if result.counterexample else ""
    _replace(path, f"{answer}\n{witness}")


def _witness(counterexample: Counterexample) -> str:
    pairs = "\n ".join(
        f"({name}_{index} {value})"
        for name, values in (("X", counterexample.input), ("Y", counterexample.output))
        for index, value in enumerate(values)
    )
    return f"({pairs})\n"


def _replace(path: Path, text: str) -> None:
    with replacing(path) as file:
        file.write(text.encode("ascii"))

"""The result file of VNN-COMP: `sat` and a witness, `unsat`, `unknown`, `timeout` or `error`."""

import os
from pathlib import Path

from starverify.errors import InputError
from starverify.search.result import Counterexample, Reason, Result, Verdict

_ANSWERS = {Verdict.SAFE: "unsat", Verdict.UNSAFE: "sat", Verdict.UNKNOWN: "unknown"}


def start_result_file(path: Path) -> None:
    """Write `error`, which stands unless a result replaces it.

    This shows early that the path can be written, and no older answer outlives a crash.
    """
    _replace(path, "error\n")


def write_result_file(path: Path, result: Result) -> None:
    answer = "timeout" if result.reason is Reason.TIMEOUT else _ANSWERS[result.verdict]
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
    """Put the whole text in place by one rename, so that no reader sees a part of it."""
    try:
        if path.exists() and not path.is_file():
            raise InputError.in_file(path, "cannot be written: not a regular file")
        target = path.resolve()
        draft = target.with_name(f".starverify-{os.getpid()}.tmp")
        try:
            draft.write_text(text, encoding="ascii")
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError.in_file(path, f"cannot be written: {error.strerror}") from None

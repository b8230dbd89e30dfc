"""`--report`: gather the evidence while a command works, and write the page however it ends."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from starverify.cli.exits import Status, worker_pipe_failures
from starverify.cli.messages import warn
from starverify.cli.reporting_command import typed_command
from starverify.errors import InputError, OutOfMemoryError
from starverify.formats.output_files import HTML_REPORT, check_outputs, replacing
from starverify.parallel.resources import Resources

if TYPE_CHECKING:
    from starverify.analysis.batch.tasks import Task
    from starverify.analysis.evidence.record import Evidence


def check_page(path: Path | None, others: Iterable[str | Path | None]) -> None:
    """Raise InputError unless it may be written. `others` are the command's other files."""
    if path and path.suffix.lower() not in (".html", ".htm"):
        raise InputError.in_file(path, "the name of a report must end in .html")
    check_outputs([(path, HTML_REPORT)], filter(None, others))


@contextmanager
def reported(
    path: Path | None,
    tasks: Sequence["Task"],
    resources: Resources,
    inputs: Mapping[str, Path | None],
    *,
    are_loops: bool = False,
) -> Iterator["Evidence | None"]:
    """The block adds its outcomes to the evidence. Without a `path`, there is none."""
    if path is None:
        yield None
        return
    from starverify.analysis.evidence.record import Evidence
    from starverify.report.page.rendering import render_page

    evidence = Evidence(tasks, resources, inputs, are_loops=are_loops)
    check_page(path, evidence.files)

    def write(stopped: str | None) -> None:
        with replacing(path, HTML_REPORT) as file:
            file.write(render_page(evidence, typed_command(), stopped))

    try:
        yield evidence
        _check_proofs(evidence)
    except BaseException as error:
        try:
            write(_cause(error, evidence))
        except InputError as failure:
            warn(str(failure))
        raise
    write(None)


def unless_unchecked(status: Status, evidence: "Evidence | None") -> Status:
    """A proof that the checker has not accepted counts as one that is missing."""
    proofs = evidence.proofs if evidence else []
    return status or (Status.OK if all(each.acceptance for each in proofs) else Status.UNKNOWN)


def _check_proofs(evidence: "Evidence") -> None:
    try:
        with worker_pipe_failures():
            evidence.check_proofs()
    except OutOfMemoryError as error:
        warn(f"not all the proofs were checked: {error}")
    for proof in evidence.proofs:
        if proof.objection:
            warn(f"the checker rejects {proof.file.path}: {proof.objection}")


def _cause(error: BaseException, evidence: "Evidence") -> str | None:
    """None if the error is an instance's own outcome."""
    if any(entry.outcome is error for entry in evidence.entries):
        return None
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return "it was interrupted"
    return str(error) or type(error).__name__

"""The evidence of one command, which is gathered before, during and after its work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import TypeAlias

from starverify.analysis.batch.tasks import Row, Task
from starverify.analysis.budget import ResourceBudget
from starverify.analysis.checking import ProofCheck, ProofFiles, check_all
from starverify.analysis.evidence.files import HashedFile, external_data, is_regular, is_stream
from starverify.analysis.evidence.statements import (
    LoopStatement,
    PropertyStatement,
    state_loop,
    state_property,
)
from starverify.errors import InputError, LimitError
from starverify.formats.loop.reader import controller_of
from starverify.formats.queries import or_packed
from starverify.formats.results.cells import locate_networks
from starverify.frozen import frozen
from starverify.graph.limits import ModelError
from starverify.parallel.resources import Resources
from starverify.verification.loop.result import LoopResult
from starverify.verification.result import Result

Outcome: TypeAlias = Result | LoopResult | InputError
# A text says why the question cannot be put in words.
Statement: TypeAlias = PropertyStatement | LoopStatement | str

# A limit that is too short for the search should still leave the question on record.
_LEAST_SECONDS_TO_READ = 10.0


@frozen
class ProofRecord:
    """`objection` says why the checker did not accept it. Until that has run, there is neither
    an objection nor an `acceptance`."""

    files: ProofFiles
    file: HashedFile
    acceptance: ProofCheck | None = None
    objection: str | None = None


class Entry:
    """One instance. It has no `outcome` until it has ended."""

    def __init__(self, task: Task, is_loop: bool, files: list[HashedFile]) -> None:
        self.task, self.is_loop, self.files = task, is_loop, files
        self.outcome: Outcome | None = None
        self.is_kept = False
        self.proof: ProofRecord | None = None


class Evidence:
    """The inputs are hashed and described at once. So a later change to one is seen, and a report
    can be written at any moment without reading them.

    `inputs` has the files that are not those of a task, by their role. With `are_loops`, each task
    names a closed loop's problem file, whatever its suffix.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        resources: Resources,
        inputs: Mapping[str, Path | None],
        *,
        are_loops: bool = False,
    ) -> None:
        self.started, self.resources = datetime.now().astimezone(), resources
        self.files: dict[Path, HashedFile] = {}
        self.statements: dict[str, Statement] = {}
        # How the verdicts differ from the expected ones, if any are expected.
        self.comparison: list[str] = []
        self.plot: Path | None = None
        self._data_of: dict[Path, list[Path]] = {}
        shared = [self._hashed(path, role) for role, path in inputs.items() if path]
        self.entries = [
            self._entry(task, are_loops or task.names_a_loop(), shared) for task in tasks
        ]

    @property
    def proofs(self) -> list[ProofRecord]:
        return [entry.proof for entry in self.entries if entry.proof]

    def add(self, index: int, row: Row) -> None:
        entry, outcome = self.entries[index], row.outcome
        entry.outcome, entry.is_kept = outcome, row.is_kept
        if isinstance(outcome, Result) and outcome.proof and outcome.proof.file:
            task, path = entry.task, Path(outcome.proof.file)
            files = ProofFiles(task.folder / task.network, task.folder / task.property, path)
            entry.proof = _unchecked(files)

    def check_proofs(self) -> None:
        """Put each proof before the checker. Raises OutOfMemoryError."""
        # A list may repeat an instance, whose later proof has then replaced the first.
        proofs = [(each, _unchecked(each.proof.files)) for each in self.entries if each.proof]
        checks = check_all([proof.files for _, proof in proofs], self.resources) if proofs else ()
        for (entry, proof), check in zip(proofs, checks, strict=True):
            entry.proof = _judged(proof, check, entry.outcome)

    def _entry(self, task: Task, is_loop: bool, shared: list[HashedFile]) -> Entry:
        question, files = task.folder / task.property, []
        for network in map(or_packed, _networks(task, is_loop)):
            files.append(self._hashed(network, "controller" if is_loop else "network"))
            if network not in self._data_of:
                self._data_of[network] = external_data(network)
            files += [self._hashed(each, "external data") for each in self._data_of[network]]
        question = question if is_loop else or_packed(question)
        files.append(self._hashed(question, "closed loop" if is_loop else "property"))
        if task.property not in self.statements:
            read = files if is_loop else files[-1:]
            self.statements[task.property] = self._statement(task, is_loop, read)
        return Entry(task, is_loop, [*files, *shared])

    def _hashed(self, path: Path, role: str) -> HashedFile:
        if path not in self.files:
            self.files[path] = HashedFile.of(path, role)
        return self.files[path]

    def _statement(self, task: Task, is_loop: bool, files: list[HashedFile]) -> Statement:
        """The last of the `files` that it reads is the question's own."""
        if stream := next((each.path for each in files if is_stream(each.path)), None):
            return f"{stream} is a pipe, which can be read only once"

        def state() -> Statement:
            return (state_loop if is_loop else state_property)(files[-1].path, task.options)

        seconds = task.timeout and max(task.timeout, _LEAST_SECONDS_TO_READ)
        try:
            return ResourceBudget(seconds, self.resources).spend(state)
        except (InputError, ModelError, LimitError, OverflowError) as error:
            return str(error)


def _networks(task: Task, is_loop: bool) -> list[Path]:
    """None if they cannot be told, which the verification then reports."""
    with suppress(InputError):
        if is_loop:
            problem = task.folder / task.property
            return [controller_of(problem)] if is_regular(problem) else []
        files = locate_networks(task.network, task.folder)
        return [files] if isinstance(files, Path) else list(files.values())
    return []


def _unchecked(files: ProofFiles) -> ProofRecord:
    return ProofRecord(files, HashedFile.of(files.proof, "proof"))


def _judged(
    proof: ProofRecord, check: ProofCheck | InputError, result: Outcome | None
) -> ProofRecord:
    """A valid proof counts only if it is the file that was hashed, and shows this very verdict."""
    assert isinstance(result, Result)
    if isinstance(check, InputError):
        objection = str(check)
    elif not check.is_valid:
        objection = check.reason
    elif (check.verdict, check.arithmetic) != (result.verdict, result.arithmetic):
        objection = f"it shows {check.verdict} in the arithmetic {check.arithmetic}"
    elif proof.file.has_changed:
        objection = "it changed before the check had ended"
    else:
        return ProofRecord(proof.files, proof.file, acceptance=check)
    return ProofRecord(proof.files, proof.file, objection=objection)

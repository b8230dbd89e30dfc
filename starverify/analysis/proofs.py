"""An instance whose verdict gets a proof."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from time import monotonic

from starverify.analysis.instance import Instance, Settings
from starverify.errors import InputError
from starverify.formats.files import format_suffix
from starverify.formats.proofs import ProofDraft
from starverify.formats.queries import Networks, PropertySource, or_packed
from starverify.graph.network import Network
from starverify.graph.property import Property
from starverify.options import Options
from starverify.parallel.job import Ending, Job
from starverify.verification.proofs.search import ProofSearch
from starverify.verification.proofs.steps import Steps
from starverify.verification.result import Progress, Proof, Result, Verdict
from starverify_checker.counterexample import check_counterexample
from starverify_checker.errors import BadInputError, InvalidProofError
from starverify_checker.question import Question

_WHY_MISSING = {
    Ending.TIMEOUT: "the time ran out",
    Ending.MEMORY: "the memory ran out",
    Ending.STOPPED: "the margin is too small for the checker's bounds",
}


class ProvedInstance(Instance):
    """The verdict is found as ever. After SAFE, a second job searches for the proof."""

    def __init__(
        self, settings: Settings, files: Callable[[], tuple[Networks, PropertySource]], target: Path
    ) -> None:
        def read_twice() -> tuple[Network, Property]:
            # The verifier's readers come first, since they explain a mistake better.
            query = settings.read()
            self._question = _read_question(*files(), settings.options)
            return query

        super().__init__(settings._replace(read=read_twice))
        self._target = target
        self._draft: ProofDraft | None = None
        self._job: Job | None = None
        self._failure: InputError | None = None
        self._on_progress: Callable[[Progress], None] | None = None
        self._settled = 0.0

    def start(
        self, *, whole_set: bool = False, on_progress: Callable[[Progress], None] | None = None
    ) -> Job:
        self._on_progress = on_progress
        return super().start(whole_set=whole_set, on_progress=on_progress)

    def job_after(self, ended: Job) -> Job | None:
        if self._job:
            return None
        try:
            self._verdict = result = super().result()
            if result.verdict is not Verdict.SAFE:
                return None
            self._draft = ProofDraft(self._target)
        except InputError:
            # `result` meets the same error, and reports it.
            return None
        numbers = range(len(self._question.boxes))
        searches = [ProofSearch(k, self._question.region(k, result.arithmetic)) for k in numbers]
        self._job = Job(searches, self._record, self._budget.seconds_left - ended.seconds)
        return self._job

    def result(self) -> Result:
        result = super().result()
        if result.verdict is Verdict.UNKNOWN:
            return result
        start = monotonic()
        with closing(self._draft or ProofDraft(self._target)) as draft:
            if self._failure:
                raise self._failure
            if not (missing := self._why_missing(result)):
                draft.finish(self._header(result))
        seconds = monotonic() - start + (self._job.seconds if self._job else 0)
        return replace(
            result, proof=Proof(None if missing else str(self._target), missing, seconds)
        )

    def _record(self, index: int, steps: Steps) -> bool:
        """Returns whether to stop the job."""
        assert self._draft
        try:
            self._draft.add(steps.blocks)
        except InputError as error:
            self._failure = error
        self._settled += steps.settled / len(self._question.boxes)
        if self._on_progress:
            self._on_progress(Progress(self._settled, self._verdict.stars, self._verdict.lps))
        return steps.has_given_up or bool(self._failure)

    def _why_missing(self, result: Result) -> str | None:
        if result.verdict is Verdict.SAFE:
            ending = self._job.ending if self._job else Ending.STOPPED
            return _WHY_MISSING.get(ending or Ending.TIMEOUT)
        try:
            check_counterexample(self._question, result.arithmetic, self._header(result)["input"])
        except InvalidProofError:
            return "the input fails in onnxruntime, but the checker cannot confirm that run"
        return None

    def _header(self, result: Result) -> dict[str, object]:
        found = result.counterexample
        return {
            "verdict": result.verdict,
            "arithmetic": result.arithmetic,
            "network_sha256": self._question.model.sha256,
            "property_sha256": self._question.property.sha256,
            **({"input": list(map(repr, found.input))} if found else {}),
        }


def _read_question(network: Networks, unsafe: PropertySource, options: Options) -> Question:
    refusal = "no proof can be written: "
    if not (isinstance(network, str | Path) and isinstance(unsafe, str | Path)):
        raise InputError(f"{refusal}the checker reads one ONNX file and one VNN-LIB file")
    files = or_packed(Path(network)), or_packed(Path(unsafe))
    if format_suffix(files[0]) == ".nnet":
        raise InputError(f"{refusal}{network}: the checker reads ONNX, and not NNet")
    if options.outputs:
        raise InputError(f"{refusal}the checker takes all the outputs, and no --output-tensor")
    if pipe := next((file for file in files if not file.is_file()), None):
        raise InputError(f"{refusal}{pipe}: the checker reads it again, so it must be a file")
    try:
        return Question.read(*files)
    except BadInputError as error:
        raise InputError(f"{refusal}{error}") from None

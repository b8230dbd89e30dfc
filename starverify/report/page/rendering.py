"""Fill the page's templates from the evidence."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from starverify.analysis.evidence.files import is_stream
from starverify.analysis.evidence.record import Evidence
from starverify.analysis.evidence.statements import LoopStatement
from starverify.formats.results.cells import ERROR
from starverify.report.page.environment import machine, shell_word, versions
from starverify.report.page.findings import UNFINISHED, Finding, ProofStatus
from starverify.report.wording import seconds_text
from starverify.verification.result import Verdict

# The headline is the first of these that any instance has.
_BY_PRIORITY = Verdict.UNSAFE, ERROR, UNFINISHED, Verdict.UNKNOWN, Verdict.SAFE
_IMAGE_TYPES = {".png": "image/png", ".svg": "image/svg+xml"}


def render_page(evidence: Evidence, command: Sequence[str], stopped: str | None = None) -> bytes:
    """`stopped` says why the command ended before its work did."""
    findings = [
        Finding(number, entry, evidence.statements[entry.task.property])
        for number, entry in enumerate(evidence.entries, 1)
    ]
    by_question: dict[str, list[Finding]] = {name: [] for name in evidence.statements}
    for finding in findings:
        by_question[finding.entry.task.property].append(finding)
    counts = Counter(each.verdict for each in findings)
    results = [each.result for each in findings if each.result]
    page = _environment().get_template("page.html")
    return page.render(
        evidence=evidence,
        findings=findings,
        by_question=by_question,
        overall=next(word for word in _BY_PRIORITY if counts[word]),
        counts={word: counts[word] for word in (*Verdict, ERROR, UNFINISHED) if counts[word]},
        proof_counts=Counter(each.proof_status for each in findings),
        arithmetics={each.arithmetic for each in results},
        seconds=sum(each.seconds.total for each in results),
        options=evidence.entries[0].task.options,
        stopped=stopped,
        plot=_embedded(evidence.plot) if evidence.plot else None,
        command=command,
        folder=_working_folder(),
        ended=datetime.now().astimezone(),
        machine=machine(),
        versions=versions(),
    ).encode()


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_visible,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["ProofStatus"] = ProofStatus
    environment.filters |= {
        "seconds": seconds_text,
        "grouped": "{:,}".format,
        "moment": _moment,
        "shell_word": shell_word,
    }
    environment.tests |= {"stream": is_stream, "loop": lambda x: isinstance(x, LoopStatement)}
    return environment


def _visible(value: object) -> str:
    """With characters spelled out that cannot be seen, or that reorder the text around them."""
    if isinstance(value, Markup):
        return value
    if (text := str(value)).isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)


def _moment(time: datetime) -> str:
    return time.isoformat(" ", "seconds")


def _embedded(plot: Path) -> str | None:
    """As the source of an image. No browser takes a PDF as one."""
    if kind := _IMAGE_TYPES.get(plot.suffix.lower()):
        with suppress(OSError):
            return f"data:{kind};base64,{b64encode(plot.read_bytes()).decode()}"
    return None


def _working_folder() -> Path | None:
    with suppress(OSError):
        return Path.cwd()
    return None

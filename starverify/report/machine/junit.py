"""A batch as a JUnit report, which CI systems show as tests."""

from collections.abc import Sequence
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement

from starverify.analysis.batch.provenance import InputFiles
from starverify.analysis.batch.stored_results import options_text
from starverify.analysis.batch.tasks import Row
from starverify.formats.results.cells import ERROR
from starverify.report.machine.junit_xml import junit_document, new_case
from starverify.report.text.regression import Mismatch
from starverify.report.text.verdicts import detailed_results
from starverify.report.wording import seconds_text, verdict_word
from starverify.verification.result import Result, Verdict


def junit_report(
    name: str, rows: Sequence[Row], mismatches: Sequence[Mismatch] | None, files: InputFiles
) -> bytes:
    """A test for each instance. `mismatches` is None if nothing is expected: only SAFE passes."""
    messages = {id(each.row): each.message for each in mismatches or ()}
    cases = []
    for row in rows:
        failure = messages.get(id(row))
        if mismatches is None and verdict_word(row.outcome) != Verdict.SAFE:
            failure = verdict_word(row.outcome)
        cases.append(_test_case(row, failure, files))
    for dropped in (each for each in mismatches or () if each.row is None):
        cases.append(new_case(*dropped.names))
        SubElement(cases[-1], "failure", message=dropped.message, type=dropped.kind)
    return junit_document(name, cases)


def _test_case(row: Row, failure: str | None, files: InputFiles) -> Element:
    task, outcome = row.task, row.outcome
    case, details = new_case(task.network, task.property), list(detailed_results([row]))
    if isinstance(outcome, Result):
        case.set("time", seconds_text(outcome.seconds.total))
        if failure:
            SubElement(case, "failure", message=failure, type=outcome.verdict).text = details[0]
    else:
        SubElement(case, "error", message=str(outcome), type=ERROR)
    # The schema that Jenkins checks has no place for a case's properties.
    facts = {"options": options_text(task), "timeout": task.timeout}
    facts |= asdict(files.provenance(task))
    lines = [*details, *(f"{key}: {value}" for key, value in facts.items() if value)]
    SubElement(case, "system-out").text = "\n".join(lines)
    if isinstance(outcome, Result) and outcome.warnings:
        warnings = (f"Warning: {warning}" for warning in outcome.warnings)
        SubElement(case, "system-err").text = "\n".join(warnings)
    return case

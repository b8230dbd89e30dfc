"""A batch as a JUnit report, which CI systems show as tests."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from starverify.analysis.batch.provenance import InputFiles
from starverify.report.machine.results_csv import options_text
from starverify.report.text.regression import Check
from starverify.report.text.verdicts import detailed_results
from starverify.report.wording import ERROR, seconds_text
from starverify.verification.result import Result, Verdict

# XML 1.0 has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def junit_report(name: str, checks: Sequence[Check], files: InputFiles) -> bytes:
    """A test for each instance. If no verdicts are expected, only SAFE passes."""
    is_judged = any(check.expectation for check in checks)
    return _document(name, [_test_case(check, is_judged, files) for check in checks])


def unfinished_report(name: str) -> bytes:
    """What a killed batch leaves, since an earlier run's report would pass for its own."""
    case = Element("testcase", classname=name, name="batch", time="0")
    SubElement(case, "error", message="the batch did not finish", type=ERROR)
    return _document(name, [case])


def _document(name: str, cases: Sequence[Element]) -> bytes:
    suite = Element("testsuite", name=name, tests=str(len(cases)))
    suite.extend(cases)
    for count, tag in {"failures": "failure", "errors": "error", "skipped": "skipped"}.items():
        suite.set(count, str(len(suite.findall(f"testcase/{tag}"))))
    suite.set("time", seconds_text(sum(float(case.attrib["time"]) for case in cases)))
    root = Element("testsuites")
    root.append(suite)
    indent(root)
    text = _FORBIDDEN.sub(lambda found: ascii(found[0])[1:-1], tostring(root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'.encode()


def _test_case(check: Check, is_judged: bool, files: InputFiles) -> Element:
    task, outcome = check.row.task, check.row.outcome
    case = Element("testcase", classname=task.network, name=task.property)
    case.set("time", seconds_text(outcome.seconds.total if isinstance(outcome, Result) else 0))
    details = list(detailed_results([check.row]))
    if not isinstance(outcome, Result):
        SubElement(case, "error", message=str(outcome), type=ERROR)
    elif is_judged and not check.expectation:
        SubElement(case, "skipped", message=f"{outcome.verdict}, with no expected verdict")
    elif check.has_changed if is_judged else outcome.verdict is not Verdict.SAFE:
        message = check.change if is_judged else outcome.verdict
        SubElement(case, "failure", message=message, type=outcome.verdict).text = details[0]
    # The schema that Jenkins checks has no place for a case's properties.
    facts = {"options": options_text(task), "timeout": task.timeout}
    facts |= asdict(files.provenance(task))
    lines = [*details, *(f"{key}: {value}" for key, value in facts.items() if value)]
    SubElement(case, "system-out").text = "\n".join(lines)
    return case

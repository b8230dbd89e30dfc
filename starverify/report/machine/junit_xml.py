"""The XML of a JUnit report. It needs no large library, so it works when those fail to load."""

import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from starverify.formats.output_files import JUNIT_REPORT, revoke
from starverify.formats.results.cells import ERROR
from starverify.report.wording import seconds_text

# XML 1.0 has no way to write these, not even as references.
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def new_case(classname: str, name: str) -> Element:
    return Element("testcase", classname=classname, name=name, time="0")


def unfinished_report() -> bytes:
    """What a failed or killed batch leaves, since an earlier report would pass for its own."""
    case = new_case("starverify", "batch")
    SubElement(case, "error", message="the batch did not finish", type=ERROR)
    return junit_document("starverify", [case])


def revoke_report(path: Path) -> None:
    revoke(path, JUNIT_REPORT, unfinished_report())


def junit_document(name: str, cases: Sequence[Element]) -> bytes:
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

"""The conformance suite of VNN-LIB 2.0, with the solver called in this process to save time."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from starverify.cli.group import starverify

# The suite picks its cases by `supports`, so claiming less would also pass.
LEAST_CLAIMED = 136


def in_this_process(solver, arguments, timeout=None, **_):
    result = CliRunner().invoke(starverify, arguments)
    return subprocess.CompletedProcess(arguments, result.exit_code, result.stdout, result.stderr)


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for module in ("runner", "compliance"):
        monkeypatch.setattr(f"vnntest.core.{module}.run_solver_command", in_this_process)


def test_each_case_that_is_claimed_passes_and_no_answer_is_wrong(suite, monkeypatch):
    from vnntest.cli import run
    from vnntest.core.evaluator import partition_by_support

    claimed = set()

    def note_claims_and_run_all(cases, *claims, **more_claims):
        claimed.update(case.id for case in partition_by_support(cases, *claims, **more_claims)[0])
        return cases, []

    monkeypatch.setattr(run, "partition_by_support", note_claims_and_run_all)
    run.run(solver="starverify", test=None, timeout=5.0, verbose=False)

    results = json.loads(Path(".vnnlib-satisfactory/report.json").read_bytes())["results"]
    failures = {
        case["test_id"]: case["stdout"] + case["stderr"]
        for case in results
        if case["outcome"] == "fail" or (case["test_id"] in claimed and case["outcome"] != "pass")
    }
    assert failures == {}
    assert len(claimed) >= LEAST_CLAIMED


@pytest.mark.parametrize("check", ["opset_versions", "vnnlib_versions", "serialise_assignments"])
def test_the_capabilities_have_the_standard_form(suite, check):
    from vnntest.core import compliance

    passed, message = getattr(compliance, f"check_{check}")("starverify")
    assert passed, message

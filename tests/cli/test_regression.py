import csv
import hashlib
import json
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import onnx
import pytest

from starverify import __version__
from starverify.analysis.batch import tasks as batch
from starverify.analysis.batch.tasks import Row
from starverify.formats.output_files import locked
from starverify.verification.result import Reason
from tests.report.rows import SAFE, TIMED_OUT

RESUME = "batch instances.csv --output out.csv --resume -j 1"


@pytest.fixture(autouse=True)
def project(cli, edge, tmp_path, monkeypatch):
    """A folder whose list has a SAFE instance and an UNSAFE one."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(edge / "pair.onnx", "net.onnx")
    shutil.copy(edge / "nested_or.vnnlib", "holds.vnnlib")
    shutil.copy(edge / "two_ors.vnnlib", "fails.vnnlib")
    Path("instances.csv").write_text("net.onnx,holds.vnnlib\nnet.onnx,fails.vnnlib\n")


@pytest.fixture
def worked_on(monkeypatch):
    """The properties that the latest batch with --output really verified."""
    names = []

    def spy(tasks, **settings):
        names[:] = [task.property for task in tasks]
        return batch.verify_all(tasks, **settings)

    monkeypatch.setattr("starverify.analysis.batch.journal.verify_all", spy)
    return names


def stored(*columns):
    with Path("out.csv").open(encoding="utf-8", newline="") as file:
        return [tuple(row[name] for name in columns) for row in csv.DictReader(file)]


def junit_cases():
    suite = ElementTree.parse("report.xml").find("testsuite")
    tags = [case[0].tag for case in suite]
    counts = [int(suite.get(name)) for name in ("tests", "failures", "errors", "skipped")]
    assert counts == [len(tags), *map(tags.count, ("failure", "error", "skipped"))]
    return [(case.get("name"), case[0].tag, case[0].get("message")) for case in suite]


def test_an_output_is_the_next_expectation_and_a_change_is_named(cli):
    cli("batch instances.csv --output out.csv")
    same = cli("batch instances.csv --expected out.csv")
    assert (same.exit_code, same.stdout.splitlines()[-1]) == (
        0,
        "Verdicts: 2 as expected, 0 changed",
    )

    shutil.copy("fails.vnnlib", "holds.vnnlib")
    changed = cli("batch instances.csv --expected out.csv --junit report.xml")
    assert "CHANGED  net.onnx  holds.vnnlib: expected SAFE, got UNSAFE\n" in changed.stdout
    assert changed.exit_code == 1
    assert junit_cases() == [
        ("holds.vnnlib", "failure", "expected SAFE, got UNSAFE"),
        ("fails.vnnlib", "system-out", None),
    ]


def test_a_lost_proof_fails_and_json_stays_json(cli, engine):
    engine(lambda tasks, **_: (Row(task, TIMED_OUT) for task in tasks))
    Path("want.csv").write_text("net.onnx,holds.vnnlib,unsat\n")
    run = cli("batch instances.csv --expected want.csv --json --junit report.xml")
    assert len([json.loads(line) for line in run.stdout.splitlines()]) == 2
    assert run.stderr.splitlines() == [
        "CHANGED  net.onnx  holds.vnnlib: expected SAFE, got UNKNOWN (timeout)",
        "UNLISTED net.onnx  fails.vnnlib: no expected verdict, got UNKNOWN (timeout)",
        "Verdicts: 0 as expected, 1 changed, 1 with no expected verdict",
    ]
    assert [tag for _, tag, _ in junit_cases()] == ["failure", "failure"]
    assert run.exit_code == 1


def test_an_unreadable_file_never_passes(cli):
    Path("holds.vnnlib").unlink()
    cli("batch instances.csv --output out.csv")
    assert cli("batch instances.csv --expected out.csv").exit_code == 2
    cli("batch instances.csv --junit report.xml")
    assert [tag for _, tag, _ in junit_cases()] == ["error", "failure"]


def test_each_result_says_what_it_came_from(cli):
    run = cli("batch instances.csv --output out.csv --json -m exact --seed 7 --timeout 9")
    hashes = tuple(
        hashlib.sha256(Path(name).read_bytes()).hexdigest() for name in ("net.onnx", "fails.vnnlib")
    )
    keys = "version", "method", "network_sha256", "property_sha256"
    record = json.loads(run.stdout.splitlines()[1])
    assert stored(*keys)[1] == tuple(map(record.get, keys)) == (__version__, "exact", *hashes)
    options, timeout, witness = stored("options", "timeout", "input")[1]
    assert ("seed=7" in options.split(), record["options"]["seed"], timeout) == (True, 7, "9.0")
    assert json.loads(witness) == record["counterexample"]["input"]


def test_a_file_cut_anywhere_is_resumed(cli, worked_on):
    whole = cli(RESUME, "--json").stdout
    content = Path("out.csv").read_bytes()
    header, first, _ = map(len, content.splitlines(keepends=True))
    for length, left in {len(content): 0, len(content) - 9: 1, header + first - 1: 2, 0: 2}.items():
        Path("out.csv").write_bytes(content[:length])
        run = cli(RESUME, "--json")
        assert len(worked_on) == left
        assert stored("property", "verdict") == [
            ("holds.vnnlib", "SAFE"),
            ("fails.vnnlib", "UNSAFE"),
        ]
        for old, new in zip(whole.splitlines(), run.stdout.splitlines(), strict=True):
            assert json.loads(old) | {"seconds": 0} == json.loads(new) | {"seconds": 0}


def test_a_killed_batch_has_stored_its_results(cli, worked_on):
    script = (
        "import time; from starverify.cli import main; import click; "
        "click.echo = lambda *_, **__: time.sleep(60); main()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script, *RESUME.split(), "--junit=report.xml"]
    ) as run:
        while run.poll() is None and not (Path("out.csv").exists() and stored("verdict")):
            time.sleep(0.01)
        run.kill()
    assert run.returncode == -signal.SIGKILL
    assert junit_cases() == [("batch", "error", "the batch did not finish")]
    assert "1 of 2 results are kept" in cli(RESUME).stderr
    assert worked_on == ["fails.vnnlib"]


def test_a_changed_file_or_option_is_noticed(cli, worked_on):
    cli(RESUME)
    shutil.copy("fails.vnnlib", "holds.vnnlib")
    assert "1 to verify again: holds.vnnlib has changed" in cli(RESUME).stderr
    assert (worked_on, stored("verdict")) == (["holds.vnnlib"], [("UNSAFE",)] * 2)
    assert "2 to verify again: verified by -m auto" in cli(RESUME, "-m", "exact").stderr
    assert "seed=0" in cli(RESUME, "-m", "exact", "--seed", 1).stderr
    assert len(worked_on) == 2


def as_the_first_release_wrote_it():
    """Take from out.csv the column and the options that were added later."""
    with Path("out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    with Path("out.csv").open("w", newline="") as file:
        columns = [name for name in rows[0] if name != "max_memory"]
        writer = csv.DictWriter(file, columns, extrasaction="ignore")
        writer.writeheader()
        options = "prefilter=true lp_bounds=false falsify=true seed=0"
        writer.writerows(row | {"options": options} for row in rows)


def test_rows_of_the_first_release_are_kept_unless_their_files_now_read_otherwise(
    cli, edge, worked_on
):
    shutil.copy(edge / "empty_input.vnnlib", "vacuous.vnnlib")
    shutil.copy(edge.parent / "faults" / "units.nnet", "net.nnet")
    shutil.copy(edge.parent / "faults" / "units_b.vnnlib", "units.vnnlib")
    Path("exit.vnnlib").write_text(Path("holds.vnnlib").read_text() + "(exit)")
    with Path("instances.csv").open("a") as file:
        file.write("net.onnx,vacuous.vnnlib\nnet.onnx,exit.vnnlib\nnet.nnet,units.vnnlib\n")
    resume = f"{RESUME} --arithmetic real"
    cli(resume, "--allow-vacuous", "--units", "raw")
    as_the_first_release_wrote_it()
    cli(resume, "--allow-vacuous", "--units", "raw")
    assert worked_on == ["exit.vnnlib", "units.vnnlib"]
    as_the_first_release_wrote_it()
    assert cli(resume).exit_code == 2
    assert worked_on == ["vacuous.vnnlib", "exit.vnnlib", "units.vnnlib"]


@pytest.mark.parametrize(("then", "now"), [("real", "float"), ("float", "real"), (None, "float")])
def test_one_arithmetic_is_not_taken_for_the_other(cli, worked_on, then, now):
    cli(RESUME, "--arithmetic", then or "real")
    everything = list(worked_on)
    if then is None:
        as_the_first_release_wrote_it()
    assert f"arithmetic {now}" in cli(RESUME, "--arithmetic", now).stdout
    assert worked_on == everything != []


def test_external_data_is_part_of_the_network(cli):
    onnx.save(
        onnx.load("net.onnx"),
        "net.onnx",
        save_as_external_data=True,
        location="w",
        size_threshold=0,
    )
    cli(RESUME)
    assert "would overwrite the input" in cli("batch instances.csv --output w").stderr
    Path("w").write_bytes(bytes(Path("w").stat().st_size))
    assert "2 to verify again: net.onnx has changed" in cli(RESUME).stderr


def test_a_file_that_changes_during_the_work_gets_no_hash(cli, monkeypatch):
    def after_a_change(tasks, **settings):
        shutil.copy("fails.vnnlib", "holds.vnnlib")
        return batch.verify_all(tasks, **settings)

    monkeypatch.setattr("starverify.analysis.batch.journal.verify_all", after_a_change)
    cli(RESUME)
    assert [bool(digest) for (digest,) in stored("property_sha256")] == [False, True]


@pytest.fixture
def gives_up(monkeypatch):
    """Make each instance of a batch with --output UNKNOWN, for the given reason."""

    def for_reason(reason):
        def give_up(tasks, on_row, **_):
            for index, task in enumerate(tasks):
                result = replace(TIMED_OUT, method=task.method, reason=reason)
                on_row(index, row := Row(task, result))
                yield row

        monkeypatch.setattr("starverify.analysis.batch.journal.verify_all", give_up)

    return for_reason


def test_only_more_time_repeats_a_timeout(cli, gives_up):
    gives_up(Reason.TIMEOUT)
    assert cli(RESUME, "--timeout", 5).exit_code == 3
    assert "2 of 2 results are kept" in cli(RESUME, "--timeout", 5).stderr
    assert "2 to verify again: timed out" in cli(RESUME, "--timeout", 6).stderr


def test_only_more_memory_or_an_unknown_amount_repeats_a_lack_of_it(cli, gives_up):
    gives_up(Reason.MEMORY)
    cli(RESUME, "--max-memory", "50G")
    assert "2 of 2 results are kept" in cli(RESUME, "--max-memory", "50G").stderr
    for limit in (["--max-memory", "60G"], [], [], ["--max-memory", "50G"]):
        assert "2 to verify again: ran out of memory" in cli(RESUME, *limit).stderr


def test_an_interrupt_loses_no_stored_row_even_without_resume(cli, monkeypatch):
    def interrupted(tasks, **_):
        raise KeyboardInterrupt

    cli(RESUME)
    before = Path("out.csv").read_bytes()
    monkeypatch.setattr("starverify.analysis.batch.journal.verify_all", interrupted)
    assert cli("batch instances.csv --output out.csv").exit_code == 130
    assert Path("out.csv").read_bytes() == before


def test_without_resume_every_row_is_verified_and_replaced(cli, worked_on):
    cli(RESUME)
    Path("out.csv").chmod(0o640)
    cli("batch instances.csv --output out.csv -m exact")
    assert (len(worked_on), stored("method")) == (2, [("exact",)] * 2)
    assert Path("out.csv").stat().st_mode & 0o777 == 0o640


def test_a_second_batch_on_one_file_is_refused(cli):
    cli(RESUME)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    with locked(Path("out.csv")):
        command = [sys.executable, "-m", "starverify", *RESUME.split(), "-m", "exact"]
        second = subprocess.run(command, capture_output=True, text=True)
    assert (second.returncode, "another process is writing it" in second.stderr) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("rows", "line", "test"),
    [
        ("", "UNLISTED net.onnx  fails.vnnlib: no expected verdict, got UNSAFE", "fails.vnnlib"),
        (
            "net.onnx,fails.vnnlib,sat\nnet.onnx,gone.vnnlib,unsat",
            "DROPPED  net.onnx  gone.vnnlib: expected SAFE, but it is not in the list",
            "gone.vnnlib",
        ),
    ],
)
def test_the_list_and_the_expected_rows_must_match(cli, rows, line, test):
    Path("want.csv").write_text(f"net.onnx,holds.vnnlib,unsat\n{rows}")
    run = cli("batch instances.csv --expected want.csv --junit report.xml")
    assert (run.stdout.splitlines()[-2], run.exit_code) == (line, 1)
    assert [name for name, tag, _ in junit_cases() if tag == "failure"] == [test]


def test_warnings_reach_the_junit_report(cli, engine):
    engine(lambda tasks, **_: (Row(task, replace(SAFE, warnings=("odd",))) for task in tasks))
    cli("batch instances.csv --junit report.xml")
    warnings = ElementTree.parse("report.xml").iterfind(".//system-err")
    assert [each.text for each in warnings] == ["Warning: odd"] * 2


@pytest.mark.parametrize(
    "arguments",
    [
        "missing.csv --junit report.xml",
        "--junit=report.xml",
        "instances.csv --no-such-option --junit report.xml",
        "instances.csv --timeout soon --junit report.xml",
        "instances.csv --json=yes --junit report.xml",
        "instances.csv --resume --junit report.xml",
        "instances.csv --scheduler= --junit report.xml",
        "instances.csv --expected missing.csv --junit report.xml",
        "instances.csv --output net.onnx --junit report.xml",
    ],
)
def test_a_green_report_never_survives_a_failed_run(cli, arguments):
    Path("instances.csv").write_text("net.onnx,holds.vnnlib\n")
    cli("batch instances.csv --junit report.xml")
    cli("batch instances.csv --junit report.xml --help")
    assert junit_cases() == [("holds.vnnlib", "system-out", None)]
    assert cli(f"batch {arguments}").exit_code == 2
    assert junit_cases() == [("batch", "error", "the batch did not finish")]


def test_names_stay_text(cli, worked_on):
    names = ["=1+1.vnnlib", "'@a.vnnlib", '<a b="&">,\x01é.vnnlib']
    for name in names:
        shutil.copy("fails.vnnlib", name)
    with Path("instances.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows(("net.onnx", name) for name in names)
    cli(RESUME, "--junit", "report.xml")
    assert stored("property") == [("'=1+1.vnnlib",), ("''@a.vnnlib",), (names[2],)]
    assert [name for name, *_ in junit_cases()] == [*names[:2], r'<a b="&">,\x01é.vnnlib']
    cli(RESUME)
    assert worked_on == []
    assert "3 as expected" in cli("batch instances.csv --expected out.csv").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--resume", "so give that too"),
        ("--output instances.csv", "would overwrite the input"),
        ("--junit net.onnx", "would overwrite the input"),
        ("--expected want.csv --output want.csv", "would overwrite the input"),
        ("--output want.csv --resume", "not the --output of a batch"),
        ("--output want.csv", "not the --output of a batch"),
        ("--junit want.csv", "not a JUnit report"),
        ("--output missing/out.csv", "cannot be written"),
    ],
)
def test_bad_options_change_nothing(cli, options, message):
    Path("want.csv").write_text("net.onnx,holds.vnnlib,unsat\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    run = cli(f"batch instances.csv {options}")
    assert (message in run.stderr, run.exit_code, run.stdout) == (True, 2, "")
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

import csv
import json

import pytest

from starverify.analysis.batch.tasks import Row
from tests.report.rows import SAFE


def test_a_table_for_each_property(cli):
    run = cli("table pair.onnx -p nested_or.vnnlib two_ors.vnnlib -m exact")
    lines = [line.split()[:2] for line in run.stdout.splitlines()]
    assert [line for line in lines if line[:1] in (["pair"], ["SAFE"])] == [
        ["pair", "SAFE"],
        ["SAFE", "1/1"],
        ["pair", "UNSAFE"],
        ["SAFE", "0/1"],
    ]
    assert run.exit_code == 0


def test_an_unreadable_network_spoils_only_its_rows(cli):
    run = cli("table missing.onnx pair.onnx -p two_ors.vnnlib --json")
    records = map(json.loads, run.stdout.splitlines())
    assert [(record["method"], record["verdict"]) for record in records] == [
        ("exact", "ERROR"),
        ("approx", "ERROR"),
        ("zonotope", "ERROR"),
        ("abstract-domain", "ERROR"),
        ("exact", "UNSAFE"),
        ("approx", "UNKNOWN"),
        ("zonotope", "UNKNOWN"),
        ("abstract-domain", "UNKNOWN"),
    ]
    assert (len(run.stderr.splitlines()), run.exit_code) == (1, 2)


@pytest.mark.parametrize(
    "arguments",
    [
        "m.onnx n.onnx -p a.vnnlib -p b.vnnlib -p c.vnnlib.gz",
        "m.onnx n.onnx -p a.vnnlib b.vnnlib c.vnnlib.gz",
        "-p a.vnnlib b.vnnlib c.vnnlib.gz m.onnx n.onnx",
        "m.onnx n.onnx m.onnx --property a.vnnlib b.vnnlib -p a.vnnlib c.vnnlib.gz",
    ],
)
def test_one_call_builds_the_whole_sets_of_all_rows(cli, engine, arguments):
    calls = []

    def record(tasks, *, resources, whole_sets, **others):
        calls.append(
            ([(task.network, task.property) for task in tasks], resources.jobs, whole_sets)
        )
        return (Row(task, SAFE) for task in tasks)

    engine(record)
    assert cli(f"table {arguments} -m approx -j 3").exit_code == 0
    properties = ("a.vnnlib", "b.vnnlib", "c.vnnlib.gz")
    pairs = [(network, name) for name in properties for network in ("m.onnx", "n.onnx")]
    assert calls == [(pairs, 3, True)]


@pytest.mark.parametrize("output", ["--format csv", "--json"])
def test_an_earlier_run_is_a_baseline_that_shows_the_prefilter(cli, tmp_path, output):
    table = "table needle6.onnx -p needle6.vnnlib -m exact -m approx"
    (tmp_path / "old").write_text(cli(f"{table} --no-prefilter {output}").stdout)

    run = cli(f"{table} --format csv --baseline", tmp_path / "old")

    lps = {row["method"]: int(row["lps"]) for row in csv.DictReader(run.stdout.splitlines())}
    assert list(lps) == ["exact (baseline)", "approx (baseline)", "exact", "approx"]
    assert lps["exact"] < lps["exact (baseline)"]
    assert lps["approx"] < lps["approx (baseline)"]


def test_a_baseline_that_contradicts_a_verdict_gets_a_warning(cli, tmp_path):
    (tmp_path / "peer.csv").write_text("pair.onnx,two_ors.vnnlib,unsat,1")
    run = cli("table pair.onnx -p two_ors.vnnlib -m exact --baseline", tmp_path / "peer.csv")
    assert "peer says SAFE, but exact says UNSAFE" in run.stderr
    assert run.exit_code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--baseline missing.csv", "missing.csv: cannot be read"),
        ("--baseline-tool peer", "needs --baseline"),
        ("--json --format csv", "--json prints no table"),
    ],
)
def test_bad_options_are_refused_before_the_work(cli, engine, arguments, message):
    engine(None)
    run = cli(f"table pair.onnx -p two_ors.vnnlib {arguments}")
    assert (message in run.stderr, run.stdout, run.exit_code) == (True, "", 2)

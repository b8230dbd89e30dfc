import json

import pytest

from starverify.analysis.batch import Row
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
        ("exact", "UNSAFE"),
        ("approx", "UNKNOWN"),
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

    def record(tasks, *, jobs, whole_sets, on_progress):
        calls.append(([(task.network, task.property) for task in tasks], jobs, whole_sets))
        return (Row(task, SAFE) for task in tasks)

    engine(record)
    assert cli(f"table {arguments} -m approx -j 3").exit_code == 0
    properties = ("a.vnnlib", "b.vnnlib", "c.vnnlib.gz")
    pairs = [(network, name) for name in properties for network in ("m.onnx", "n.onnx")]
    assert calls == [(pairs, 3, True)]

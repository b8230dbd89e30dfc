import json
import shutil

import pytest

from starverify.analysis.batch.tasks import Row
from tests.report.rows import SAFE


@pytest.fixture
def listing(edge, tmp_path):
    shutil.copy(edge / "pair.onnx", tmp_path / "net.onnx")
    shutil.copy(edge / "two_ors.vnnlib", tmp_path / "prop.vnnlib")
    path = tmp_path / "instances.csv"
    path.write_text("missing.onnx,prop.vnnlib,20\n./net.onnx,prop.vnnlib\n")
    return path


def test_paths_are_relative_to_the_file_and_reported_as_given(cli, listing):
    run = cli("batch --json", listing)
    records = map(json.loads, run.stdout.splitlines())
    assert [(record["network"], record["verdict"]) for record in records] == [
        ("missing.onnx", "ERROR"),
        ("./net.onnx", "UNSAFE"),
    ]
    assert run.exit_code == 2


def test_an_unsafe_row_fails_the_batch(cli, listing):
    listing.write_text("net.onnx,prop.vnnlib\n")
    run = cli("batch", listing)
    assert "Total 1: 0 SAFE, 1 UNSAFE" in run.stdout
    assert run.exit_code == 1
    assert cli("batch -m approx", listing).exit_code == 3


@pytest.mark.parametrize(("option", "timeouts"), [("", [20, None]), ("--timeout 45", [45, 45])])
def test_the_option_overrides_the_timeouts_of_the_file(cli, engine, listing, option, timeouts):
    seen = []

    def record(tasks, **_):
        seen.extend(task.timeout for task in tasks)
        return (Row(task, SAFE) for task in tasks)

    engine(record)
    cli(f"batch {option}", listing)
    assert seen == timeouts


def test_a_malformed_list_gets_one_message(cli, listing):
    listing.write_text("net.onnx,prop.vnnlib,soon\n")
    run = cli("batch", listing)
    (message,) = run.stderr.splitlines()
    assert message.startswith(f"Error: {listing}, line 1: ")
    assert run.exit_code == 2

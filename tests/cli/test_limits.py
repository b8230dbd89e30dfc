"""`--timeout` and `--max-memory`, from the reading of the files on."""

import json
import os
import signal
import time

import multiprocess
import pytest

from starverify.cli.options.resources import parse_size
from starverify.formats.onnx import reader


@pytest.fixture
def stuck(tmp_path):
    """A file that never gives a byte, as on a network drive that has gone."""
    os.mkfifo(tmp_path / "stuck")
    return tmp_path / "stuck"


@pytest.fixture
def every_file_is_large(monkeypatch):
    monkeypatch.setattr("starverify.analysis.reading.LARGE_FILE_BYTES", 0)


@pytest.mark.parametrize(
    ("line", "words", "status"),
    [
        ("run {stuck} two_ors.vnnlib --json", '"UNKNOWN", "reason": "timeout"', 3),
        ("table {stuck} -p two_ors.vnnlib -m approx --json", '"reason": "timeout"', 0),
        ("verify {stuck} --network f=pair.onnx", "timed-out", 0),
        ("reach {stuck} two_ors.vnnlib --json", '"reason": "timeout"', 3),
        ("counterset pair.onnx {stuck} --json", '"reason": "timeout"', 3),
        ("radius pair.onnx {stuck}.csv", "the time ran out", 3),
        ("robustness {stuck} images.npz --attack linf --count 1", "the time ran out", 3),
    ],
)
def test_a_timeout_ends_the_reading(cli, stuck, line, words, status):
    stuck.with_suffix(".csv").symlink_to(stuck)
    run = cli(line.format(stuck=stuck), "--timeout", 0.01)
    assert words in run.output
    assert run.exit_code == status


def test_a_stuck_file_spoils_only_its_own_row(cli, edge, stuck):
    listing = stuck.with_name("list.csv")
    listing.write_text(f"stuck,stuck,0.01\n{edge}/pair.onnx,{edge}/two_ors.vnnlib\n")
    rows = cli("batch --json", listing).stdout.splitlines()
    assert [json.loads(row)["verdict"] for row in rows] == ["UNKNOWN", "UNSAFE"]


def test_a_large_file_is_read_in_a_worker(cli, every_file_is_large):
    assert cli("run pair.onnx two_ors.vnnlib").stdout.startswith("UNSAFE")
    refused = cli("run two_ors.vnnlib two_ors.vnnlib")
    assert (refused.stderr.startswith("Error: two_ors.vnnlib: "), refused.exit_code) == (True, 2)


def test_a_timeout_kills_the_worker_that_reads(cli, every_file_is_large, monkeypatch):
    def take_no_signal(source):
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        time.sleep(3600)

    monkeypatch.setattr(reader, "load_model", take_no_signal)
    run = cli("run pair.onnx two_ors.vnnlib --timeout 0.2 --json")
    assert '"reason": "timeout"' in run.stdout
    assert not multiprocess.active_children()


def test_the_search_gets_what_the_reading_has_left(cli, monkeypatch):
    clock = iter([0, 59, 59, 60])
    monkeypatch.setattr("starverify.analysis.budget.monotonic", lambda: next(clock))
    assert "timeout" in cli("run needle40.onnx needle40.vnnlib -m exact --timeout 60").stdout


@pytest.mark.parametrize("size", ["8", "8 gigs", "-1G", "1M"])
def test_a_size_that_is_unclear_or_too_small_is_refused(cli, size):
    run = cli("run pair.onnx two_ors.vnnlib --max-memory", size)
    assert ("--max-memory" in run.stderr, run.exit_code) == (True, 2)


@pytest.mark.parametrize("size", ["1536M", "1.5g", "1.5 GiB", "1572864KB"])
def test_sizes_as_people_write_them(size):
    assert parse_size(size) == 3 * 2**29

"""The JSON and the statuses of the commands that refine bounds."""

import json
import math
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
NET = "networks/cruise_control.onnx"
PROP = "specs/never_speeds_up_when_close.vnnlib"


@pytest.fixture
def ask(cli, monkeypatch):
    monkeypatch.chdir(ROOT)

    def answer(line):
        run = cli(f"{line} --json -j 1")
        return run.exit_code, json.loads(run.stdout) if run.stdout else run.stderr

    return answer


def test_refined_ranges_over_a_box_agree_with_the_exact_ones(ask):
    (_, exact), (status, found) = (
        ask(f"reach {NET} --box 10 20 -m {m}") for m in ("exact", "auto")
    )
    assert (status, found["method"], found["reason"]) == (0, "auto", None)
    assert exact["lower"] <= found["lower_attained"] <= found["upper_attained"] <= exact["upper"]
    width = exact["upper"][0] - exact["lower"][0]
    assert found["upper"] == pytest.approx(exact["upper"], abs=width / 100)


def test_a_box_may_hold_pi_as_in_spec(ask):
    status, found = ask(f"reach {NET} --box 5*pi 5*pi --box -pi/2 -pi/2 --box 1/4 1/4 -m auto")
    assert (status, found["lower_inputs"]) == (0, [[5 * math.pi, -math.pi / 2, 0.25]])
    status, message = ask(f"compare {NET} {NET} --box 0 pie")
    assert (status, "--box: 'pie' is not a number" in message) == (2, True)


@pytest.mark.parametrize(
    ("line", "status", "verdict"),
    [
        (f"probability {NET} {PROP} --at-most 0.03", 0, "SAFE"),
        (f"probability {NET} {PROP} --at-most 0.01", 1, "UNSAFE"),
        (f"probability {NET} {PROP} --precision 1e-12 --timeout 0.05", 3, None),
        (f"compare {NET} {NET} --box 10 11 --within 0.1", 0, "SAFE"),
        (f"compare {NET} {NET} --box 10 10 --within 1e-12", 3, "UNKNOWN"),
        (f"monotonic {NET} {PROP} --input 0 --decreasing", 1, "UNSAFE"),
    ],
)
def test_the_status_follows_the_answer(ask, line, status, verdict):
    found = ask(line)
    assert (found[0], found[1]["verdict"]) == (status, verdict)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"reach {NET}", "either PROP or --box"),
        (f"reach {NET} --box 0 1 --box 0 1", "3 inputs, but --box is given 2 times"),
        (f"reach {NET} --box 0 1 --tolerance 1%", "only with -m auto"),
        (f"compare {NET} {NET} --box 0 1 --within 1 --same-class", "only one of"),
        (f"compare {NET} {NET} --box 1 0", "is above its upper"),
    ],
)
def test_bad_input_is_named(ask, line, message):
    status, error = ask(line)
    assert status == 2
    assert message in error


@pytest.mark.parametrize("line", [f"reach {NET} {PROP} -m auto", f"probability {NET} {PROP}"])
def test_ctrl_c_prints_the_bounds_so_far(ask, monkeypatch, line):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("starverify.report.progress.ProgressBar.update", interrupt)
    status, found = ask(line)
    assert (status, found["reason"]) == (130, "interrupted")
    assert found["lower"] < found["upper"]

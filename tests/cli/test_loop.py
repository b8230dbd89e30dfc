import csv
import json

import pytest

from starverify import Verdict, verify_loop
from tests.loops import CART, write_controller, write_problem

FAILING = CART.replace("1.1", "1.002")


@pytest.mark.parametrize(
    ("text", "flags", "status"),
    [(CART, "", 0), (FAILING, "", 1), (FAILING, "--expect unsafe", 0), (CART + "at = 9", "", 2)],
    ids=["safe", "unsafe", "expected", "bad"],
)
def test_exit_statuses(cli, tmp_path, text, flags, status):
    assert cli(f"loop -j 1 {flags}", write_problem(tmp_path, text)).exit_code == status


def test_a_counterexample(cli, tmp_path):
    path = write_problem(tmp_path, FAILING)
    run = json.loads(cli("loop -j 1 --json", path).stdout)["counterexample"]
    (x, v), time = run["initial"].values(), run["time"]
    assert 0.9 <= x <= 1
    assert 0 <= v <= 0.1
    assert 0 < run["excess"] <= x + v * time - (x + v) * time**2 / 2 - 1.002
    assert f"at time {time}, x <= 1.002 fails by at least 0.00" in cli("loop -j 1", path).stdout


def test_an_error_in_json_has_every_key(cli, tmp_path):
    good, bad = (
        json.loads(cli("loop -j 1 --json", write_problem(tmp_path, text)).stdout)
        for text in (CART, "")
    )
    assert (good.keys(), bad["verdict"]) == (bad.keys(), "ERROR")


def test_unknown_says_how_far_the_proof_came(cli, tmp_path):
    """The plant is undefined from time 2 on, for the lowest quarter of the initial set."""
    text = """
    steps = 3
    controls = {u = "Y_0"}
    next = {x = "x - 1", y = "log(x)"}
    initial = {x = [1.75, 2.75], y = 0}
    require = [{that = "y <= 5"}]
    """
    ran = cli("loop -j 1", write_problem(tmp_path, text))
    assert ran.exit_code == 3
    assert "proved before time 2 for the whole initial set, and fully for 7" in ran.stdout


def test_a_timeout(tmp_path):
    path = write_problem(tmp_path, CART.replace("steps = 4", "steps = 100000"))
    result = verify_loop(path, timeout=0.5, jobs=1)
    assert (result.verdict, result.reason, result.settled) == (Verdict.UNKNOWN, "timeout", 0)


@pytest.mark.parametrize("text", [CART, FAILING], ids=["safe", "unsafe"])
def test_the_tube_is_saved_and_drawn(cli, tmp_path, text):
    plot, saved = tmp_path / "tube.svg", tmp_path / "tube.csv"
    path = write_problem(tmp_path, text.replace("steps = 4", "steps = 1"))
    cli("loop -j 1 --pair time x=Place --pair x v", path, "--plot", plot, "--save", saved)
    labels = ("Place", "reachable tube", "sample runs", "forbidden")
    assert all(f"<!-- {label} -->" in plot.read_text() for label in labels)
    rows = list(csv.DictReader(saved.read_text().splitlines()))
    assert rows[-1]["time_to"] == "0.5"
    for row in rows:
        time = float(row["time_to"])
        highest = 1 + 0.1 * time - 0.55 * time**2
        assert highest <= float(row["x_high"]) < highest + 0.01


def test_an_unknown_axis(cli, tmp_path):
    ran = cli("loop --pair x w --plot", tmp_path / "tube.png", write_problem(tmp_path, CART))
    assert ran.exit_code == 2
    assert "--pair w: unknown name 'w'" in ran.stderr


@pytest.mark.parametrize("row", ["loop.toml", "loop.toml,60", "loop.toml,,60"])
def test_batch_guards_a_loop_and_sees_a_new_controller(cli, tmp_path, row):
    write_problem(tmp_path, CART)
    listing, expected, results = (tmp_path / f"{n}.csv" for n in ("list", "expected", "results"))
    listing.write_text(row)
    expected.write_text("loop.toml,loop.toml,SAFE")
    line = "batch -j 1 --resume --expected", expected, "--output", results, listing
    assert cli(*line).exit_code == 0
    write_controller(tmp_path / "net.onnx", [([[1, 1]], [0])])
    ran = cli(*line)
    assert ran.exit_code == 1
    assert "expected SAFE, got UNSAFE" in ran.stdout


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("acc_discrete", "SAFE"), ("single_pendulum_wider", "UNSAFE"), ("tora_remain", "SAFE")],
)
def test_arch_comp_in_a_pool(shared_data, name, verdict):
    assert verify_loop(shared_data / "closed_loop" / f"{name}.toml", jobs=2).verdict == verdict


def test_a_curved_requirement_under_a_wide_disturbance(tmp_path):
    """One relaxation of each function is too loose here, and there is no initial set to split."""
    text = """
    steps = 1
    controls = {u = "Y_0"}
    next = {x = "w"}
    initial = {x = 0}
    disturbances = {w = [-1, 1]}
    require = [{that = "sin(x)**2 + cos(x)**2 >= 0.99"}]
    """
    assert verify_loop(write_problem(tmp_path, text, [1]), jobs=1).verdict is Verdict.SAFE


def test_a_requirement_that_is_only_touched_ends_by_itself(tmp_path):
    text = """
    steps = 1
    controls = {u = "Y_0"}
    next = {x = "x + 1", y = "y", z = "z"}
    initial = {x = [0, 1], y = [0, 1], z = [0, 1]}
    require = [{that = "x >= 0"}]
    """
    result = verify_loop(write_problem(tmp_path, text, [1, 1, 1]), jobs=1)
    assert result.reason == "imprecise"
    assert result.pieces < 10_000

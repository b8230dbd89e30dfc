"""`--units` and `--allow-vacuous` reach the readers from every command."""

from pathlib import Path

import pytest

import starverify


@pytest.fixture(autouse=True)
def project(cli, edge, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, target in {
        "net.nnet": edge.parent / "faults" / "units.nnet",
        "box.vnnlib": edge.parent / "faults" / "units_a.vnnlib",
        "net.onnx": edge / "pair.onnx",
        "empty.vnnlib": edge / "empty_input.vnnlib",
    }.items():
        Path(name).symlink_to(target)
    Path("net.nnet.csv").write_text("net.nnet,box.vnnlib\n")
    Path("net.onnx.csv").write_text("net.onnx,empty.vnnlib\n")
    Path("image.csv").write_text("0.5\n")


COMMANDS = [
    "run {0} {1}",
    "batch {0}.csv",
    "table {0} -p {1} -m exact",
    "reach {0} {1}",
    "counterset {0} {1}",
]
VERIFY = "verify {1} --network f={0}"


@pytest.mark.parametrize(
    "command",
    [
        *COMMANDS,
        VERIFY,
        "radius {0} image.csv --output-range -999 999 --clip 0 1 -m zonotope",
        "robustness {0} image.csv --output-range -999 999 --attack linf -m zonotope",
    ],
)
def test_units(cli, command):
    line = f"{command} -j 1".format("net.nnet", "box.vnnlib")
    refused = cli(line)
    assert (refused.exit_code, "--units" in refused.stderr) == (2, True)
    assert cli(line, "--units", "normalised").exit_code == 0


def test_units_from_python():
    arguments = {"output_range": (-999, 999), "clip": (0, 1), "method": "zonotope", "jobs": 1}
    with pytest.raises(starverify.InputError, match="--units"):
        starverify.radius("net.nnet", [0.5], **arguments)
    options = starverify.Options(units="raw")
    assert starverify.radius("net.nnet", [0.5], options=options, **arguments).certified == 1


@pytest.mark.parametrize("command", COMMANDS)
def test_allow_vacuous(cli, command):
    line = f"{command} -j 1".format("net.onnx", "empty.vnnlib")
    assert [cli(line).exit_code, cli(line, "--allow-vacuous").exit_code] == [2, 0]


def test_the_standard_command_always_allows_it(cli):
    assert cli(VERIFY.format("net.onnx", "empty.vnnlib")).stdout == "unsat\n"

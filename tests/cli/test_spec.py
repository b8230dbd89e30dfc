import shlex
from fractions import Fraction

import numpy as np
import pytest
from click.testing import CliRunner

from starverify.cli.group import starverify
from starverify.formats.vnnlib import read_vnnlib
from tests.cli.images import save_brighter_of_two


@pytest.fixture
def cli(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_brighter_of_two("net.onnx")
    np.savez("digits.npz", images=np.uint8([[255, 51], [255, 51]]), labels=[0, 1])
    return lambda line: CliRunner().invoke(starverify, shlex.split(line))


def test_the_file_states_the_opposite_of_what_must_hold(cli):
    result = cli("spec net.onnx --box -1 1 --box 0 .5 --holds 'Y_0 < 2' --holds 'Y_1 > Y_0'")
    assert result.stdout.endswith(
        "(assert (>= X_0 -1.0))\n(assert (<= X_0 1.0))\n"
        "(assert (>= X_1 0.0))\n(assert (<= X_1 0.5))\n\n"
        "; The outputs that are unsafe.\n"
        "(assert (or\n    (and (>= Y_0 2.0))\n    (and (<= Y_1 Y_0))\n))\n"
    )


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ("--box 0 1 --holds 'Y_0 + Y_1 < 2.1'", "SAFE"),
        ("--box 0 1 --holds 'Y_0 + Y_1 < 1.9'", "UNSAFE"),
        ("--box 0 1 --holds 'Y_0 + Y_1 < 1.9' --assume 'X_0 + X_1 <= 1.8'", "SAFE"),
        ("--image digits.npz --index 0 --radius 0.39", "SAFE"),
        ("--image digits.npz --index 0 --radius 0.41", "UNSAFE"),
        ("--image digits.npz --index 0 --radius 0.41 --holds 'Y_1 < 0.62'", "SAFE"),
    ],
)
def test_safe_means_that_the_claim_holds(cli, claim, verdict):
    assert cli(f"spec net.onnx {claim} -o claim.vnnlib").output == ""
    assert cli("run net.onnx claim.vnnlib -j 1").stdout.split()[0] == verdict


def test_a_vacuous_claim_is_written_only_on_request(cli):
    assert cli("spec net.onnx --box 0 1 --holds X_0<2 --allow-vacuous -o a.vnnlib").exit_code == 0
    assert cli("run net.onnx a.vnnlib").exit_code == 2
    assert cli("run net.onnx a.vnnlib --allow-vacuous").stdout.startswith("SAFE")


def test_an_image_is_scaled_and_clipped_and_a_wrong_label_is_noted(cli):
    result = cli("spec net.onnx --image digits.npz --index 1 --radius .25 --clip 0 1 -o a.vnnlib")
    region = read_vnnlib("a.vnnlib").cases[0].region
    assert (region.lower, region.upper) == ((0.75, 0), (1, Fraction("0.45")))
    assert "misclassifies it as 0" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--holds Y_0<1", "either --box or --image"),
        ("--box 0 1", "Say what must hold"),
        ("--box 0 1 --radius 1 --holds Y_0<1", "go only with --image"),
        ("--image digits.npz", "needs a --radius"),
        ("--image digits.npz --radius 1", "choose one with --index"),
        ("--box 0 1 --box 0 1 --box 0 1 --holds Y_0<1", "2 inputs, but --box is given 3 times"),
        ("--box 1 0 --holds Y_0<1", "is above its upper"),
        ("--box 0 1 --holds Y_2<1", "--holds: 'Y_2' is not"),
        ("--box 0 1 --holds X_0<2", "any network would be safe"),
        ("--box 0 1 --holds Y_0<1 --assume X_0>2", "conflicts with (> X_0 2.0) in --assume"),
        ("--box 0 1 --holds Y_0<1 --holds X_0<=1", "--holds number 2 can never be met"),
        ("--box 0 1 --holds 'Y_0 < 1 or Y_0 >= 1'", "any network would be safe"),
        ("--box 0 1 --holds Y_0<1 -o net.onnx", "would overwrite the input"),
    ],
)
def test_a_mistake_is_named(cli, arguments, message):
    result = cli(f"spec net.onnx {arguments}")
    assert (result.exit_code, result.stdout) == (2, "")
    assert message in result.stderr

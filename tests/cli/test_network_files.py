"""Networks in other files than plain ONNX, through the commands."""

import gzip

import pytest

from tests.formats.test_nnet import TEXT


def test_any_input_may_be_packed(cli, edge, tmp_path):
    for name in ("pair.onnx", "two_ors.vnnlib"):
        (tmp_path / f"{name}.gz").write_bytes(gzip.compress((edge / name).read_bytes()))
    listed = tmp_path / "instances.csv.gz"
    listed.write_bytes(gzip.compress(b"pair.onnx.gz,two_ors.vnnlib.gz,60\n"))
    result = cli("batch --json", listed)
    assert result.exit_code == 1
    assert '"verdict": "UNSAFE"' in result.stdout


@pytest.mark.parametrize("command", ["inspect", "reach", "counterset"])
def test_a_property_in_normalised_units_is_refused_until_they_are_named(cli, tmp_path, command):
    names = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
    box = "(assert (<= 0.25 X_0 0.5)) (assert (<= 0 X_1 1))"
    (tmp_path / "p.vnnlib").write_text(f"{names} {box} (assert (>= Y_0 9))")
    (tmp_path / "net.nnet").write_text(TEXT)
    result = cli(command, tmp_path / "net.nnet", tmp_path / "p.vnnlib")
    assert result.exit_code == 2
    assert "--units raw|normalised" in result.stderr

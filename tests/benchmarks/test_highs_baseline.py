import csv

import pytest

from benchmarks.highs_baseline import proves
from starverify.formats.onnx import read_onnx
from starverify.formats.vnnlib import read_vnnlib


@pytest.mark.parametrize("name", ["prop_3", "prop_4"])
def test_proves_what_the_paper_proves_on_a_sample(shared_data, name):
    table = csv.DictReader((shared_data / "paper/tables_1_2.csv").read_text().splitlines())
    rows = [row for row in table if row["property"] == name][::7]
    expected = {row["network"]: row["approx"] == "SAFE" for row in rows}
    assert set(expected.values()) == {True, False}

    prop = read_vnnlib(shared_data / f"acasxu/vnnlib/{name}.vnnlib")
    folder = shared_data / "acasxu/onnx"
    assert expected == {
        network: proves(read_onnx(folder / f"ACASXU_run2a_{network}_batch_2000.onnx"), prop)
        for network in expected
    }

import pytest

from starverify.errors import InputError
from starverify.formats.results.expectations import read_expectations

INSTANCE = "nets/a.onnx", "p.vnnlib"


@pytest.fixture
def read(tmp_path):
    def expectation(text):
        (tmp_path / "want.csv").write_text(text)
        return read_expectations(tmp_path / "want.csv", [INSTANCE], tmp_path).listed[INSTANCE]

    return expectation


@pytest.mark.parametrize(
    ("cell", "admitted"),
    [
        ("unsat", "SAFE"),
        ("Unsafe", "UNSAFE"),
        ("timeout", "SAFE UNKNOWN"),
        ("sat | unknown", "UNSAFE UNKNOWN"),
        ("open", "SAFE UNSAFE UNKNOWN"),
        ("error", "ERROR"),
    ],
)
def test_what_a_cell_admits(read, cell, admitted):
    expectation = read(f"nets/a.onnx,p.vnnlib,{cell}")
    verdicts = filter(expectation.admits, ["SAFE", "UNSAFE", "UNKNOWN", "ERROR"])
    assert " ".join(verdicts) == admitted


@pytest.mark.parametrize(
    "text",
    [
        "onnx,vnnlib,verdict\n./nets/a.onnx.gz,p.vnnlib,unsat\nb.onnx,p.vnnlib,sat\n",
        "Release 3\n\nExpected verdict;Property;Network\nSAFE;p.vnnlib;nets\\a.onnx\n",
        "sep=,\n#nets/a.onnx,p.vnnlib,sat\nnets/a.onnx,p.vnnlib,unsat\n",
        "network,property,result,expected\nnets/a.onnx,p.vnnlib,sat,unsat\n",
        '{"network": "nets/a.onnx", "property": "p.vnnlib", "verdict": "SAFE", "method": "auto", '
        '"reason": null, "lps": 0, "seconds": {"total": 1}}',
    ],
)
def test_spellings(read, text):
    assert read(text).verdicts == ("SAFE",)


def test_a_repeated_instance_may_have_timed_out_once(read):
    expectation = read("nets/a.onnx,p.vnnlib,timeout\nnets/a.onnx,p.vnnlib,sat")
    assert str(expectation) == "UNKNOWN or UNSAFE"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nets/a.onnx,p.vnnlib,60", "expected a header"),
        ("b.onnx,p.vnnlib,sat", "no row names an instance"),
        ("network,property,verdict\nnets/a.onnx,p.vnnlib,", "line 2: '' is no verdict"),
        ("nets/a.onnx,p.vnnlib,sat\nnets/a.onnx,p.vnnlib,unsat", "line 2: line 1 expects UNSAFE"),
    ],
)
def test_refusals(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)

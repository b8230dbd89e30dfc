import json

from starverify import __version__
from starverify.report.machine.json_lines import json_lines
from tests.report.rows import SAFE, TIMED_OUT, UNREADABLE, UNSAFE, row


def record(outcome):
    (line,) = json_lines([row(outcome)])
    return json.loads(line)


def test_a_result():
    assert record(UNSAFE) == {
        "network": "n.onnx",
        "property": "p.vnnlib",
        "method": "exact",
        "verdict": "UNSAFE",
        "reason": None,
        "stars": 502,
        "lps": 9130,
        "seconds": {"reach": 1.5, "check": 0.5, "total": 2.0},
        "counterexample": {"input": [0.1 + 0.2, -1.0], "output": [1e-30]},
        "failure": None,
        "settled": 1.0,
        "bound": None,
        "arithmetic": "real",
        "only_in_run": False,
        "rounding": None,
        "proof": None,
        "warnings": [],
        "options": {
            "prefilter": True,
            "lp_bounds": False,
            "falsify": True,
            "seed": 0,
            "units": None,
            "shapes": None,
            "outputs": None,
            "allow_vacuous": False,
            "arithmetic": "float",
        },
        "timeout": None,
        "version": __version__,
        "network_sha256": None,
        "property_sha256": None,
    }


def test_an_unknown_has_its_reason():
    assert record(TIMED_OUT)["reason"] == "timeout"


def test_an_error_has_its_message_and_the_keys_of_a_result():
    error = record(UNREADABLE)
    assert (error["verdict"], error["reason"]) == ("ERROR", "n.onnx: no such file")
    assert error.keys() == record(SAFE).keys()

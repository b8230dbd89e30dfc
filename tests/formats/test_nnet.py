import gzip

import numpy as np
import pytest

from starverify.errors import InputError
from starverify.formats.networks import read_network
from starverify.formats.queries import QueryReader
from starverify.options import Method
from starverify.verification.result import Verdict
from starverify.verification.single import Verification

# With u = (clip(x0, 10, 20) - 15) / 10 and v = clip(x1, 0, 4) / 4, it gives
# 100 + 2 * (relu(u + v) + 3 * relu(0.25 - u) - 1).
TEXT = """\
// A comment
2,2,1,2,
2,2,1,
0,
10,0,
20,4,
15,0,100,
10,4,2,
1,1,
-1,0,
0,
0.25,
1,3,
-1,
"""
POINTS = np.array([[15.0, 2.0], [20.0, 4.0], [-99.0, 99.0]])
OUTPUTS = [[100.5], [101.0], [103.5]]


@pytest.fixture
def path(tmp_path):
    (tmp_path / "net.nnet").write_text(TEXT)
    return tmp_path / "net.nnet"


@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        "\ufeff" + TEXT.replace("\n", "\r\n"),
        TEXT.replace(",\n", "\n\n").rstrip(),
        TEXT.replace(",", " ,\t").replace("0.25", "2.5E-01"),
        TEXT.replace("\n", " // déjà vu\u2028again\n"),
    ],
    ids=["clean", "windows", "no last commas", "spaces", "comments"],
)
def test_inputs_are_clipped_and_both_ends_scaled(path, text):
    path.write_bytes(text.encode())
    np.testing.assert_allclose(read_network(path).evaluate(POINTS), OUTPUTS, rtol=1e-14)


def test_a_packed_file(tmp_path):
    path = tmp_path / "réseau 1.NNET.gz"
    path.write_bytes(gzip.compress(TEXT.encode()))
    np.testing.assert_allclose(read_network(path).evaluate(POINTS), OUTPUTS, rtol=1e-14)


def test_infinite_limits_add_no_layer(path):
    path.write_text(TEXT.replace("10,0,\n20,4", "-inf,-inf,\ninf,inf"))
    assert read_network(path).widths == [2, 2, 1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2,2,1,2,", "2,3,1,2,", "line 3: the header has 3 inputs"),
        ("2,2,1,2,", "2.5,2,1,2,", "line 2: the counts of the header must be positive whole"),
        ("\n2,2,1,\n", "\n2,1e18,1,\n", "line 11: the weights must be 2 to a line, not 1"),
        ("20,4,", "5,4,", "line 6: an input has no value"),
        ("10,4,2,", "10,0,2,", "line 8: a range is zero"),
        ("1,3,", "1,nan,", "line 13: one of the weights is NaN or infinite"),
        ("0.25", "1e999", "line 12: one of the biases is NaN or infinite"),
        ("1,3,", "1;3", "line 13: the weights must be numbers with commas"),
        ("1,3,", "1,1e308,", "overflow"),
        ("\n-1,\n", "\n", "the file ends before the biases"),
        ("\n-1,\n", "\n-1,\n7", "line 15: the file goes on"),
    ],
)
def test_refusals(path, old, new, cause):
    path.write_text(TEXT.replace(old, new))
    with pytest.raises(InputError, match=cause):
        read_network(path)


@pytest.mark.parametrize(
    ("lower", "upper", "reached", "is_normalised"),
    [(15, 15, 99.5, False), (-1, 10, 102.5, False), (30, 40, 99, False), (0.25, 0.5, -0.5, True)],
)
def test_the_units_of_a_property(path, tmp_path, lower, upper, reached, is_normalised):
    def verify(threshold):
        names = "".join(f"(declare-const {name} Real)" for name in ("X_0", "X_1", "Y_0"))
        box = f"(assert (<= {lower} X_0 {upper})) (assert (= X_1 0))"
        (tmp_path / "p.vnnlib").write_text(f"{names} {box} (assert (>= Y_0 {threshold}))")
        return Verification(*QueryReader().read(path, tmp_path / "p.vnnlib"), Method.EXACT).run()

    below, above = verify(reached - 0.01), verify(reached + 0.01)
    assert (below.verdict, above.verdict) == (Verdict.UNSAFE, Verdict.SAFE)
    assert ["normalised" in warning for warning in above.warnings] == [True] * is_normalised


@pytest.mark.parametrize(
    ("name", "expected"), [("1_7", Verdict.UNSAFE), ("2_8", Verdict.SAFE), ("4_1", Verdict.SAFE)]
)
def test_acas_xu_gives_the_verdicts_of_its_onnx_twin(shared_data, name, expected):
    folder, stem = shared_data / "acasxu", f"ACASXU_run2a_{name}_batch_2000"
    outputs = []
    for kind in ("nnet", "onnx"):
        query = QueryReader().read(
            folder / kind / f"{stem}.{kind}", folder / "vnnlib/prop_4.vnnlib"
        )
        assert Verification(*query, Method.EXACT).run().verdict is expected
        outputs.append(query[0].evaluate(np.random.default_rng(0).uniform(-0.5, 0.5, (50, 5))))
    np.testing.assert_allclose(*outputs, atol=1e-5)

import gzip

import numpy as np
import pytest

from starverify.errors import InputError
from starverify.formats.networks import read_network
from starverify.formats.nnet_file import Decimals
from starverify.formats.queries import QueryReader
from starverify.formats.vnnlib.making import make_property
from starverify.options import Method
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.small_networks import layers_of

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
    assert [layer.width for layer in layers_of(read_network(path))] == [2, 1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("2,2,1,2,", "3,2,1,2,", "line 3: the layer sizes must be 4 to a line, not 3"),
        ("2,2,1,2,", "2.5,2,1,2,", "line 2: the counts of the header must be positive whole"),
        ("\n2,2,1,\n", "\n2,1e18,1,\n", "line 11: the weights must be 2 to a line, not 1"),
        ("20,4,", "5,4,", "line 6: an input has no value"),
        ("20,4,", "20,nan,", "line 6: an input has no value"),
        ("15,0,100,", "15,0,100,7", "line 7: the outputs' value among the means could be 100 or 7"),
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


HEADER = "2,2,1,2,\n2,2,1,\n0,\n10,0,\n20,4,\n15,0,100,\n10,4,2,\n"


@pytest.mark.parametrize(
    ("header", "output"),
    [
        ("2,2,9,2,9\n2,2,1,7\n0\n10,0,-3\n20,4,3\n15,0,35,100\n10,4,6,2\n", 101),
        ("2,2,1,2\n2,2,1\n0\n10,0\n20,4\n15,0\n10,4\n", 0.5),
        ("2,2,1,2\n2,2,1\n0\n-9,-9\n9,9\n0,0\n0,0\n", 12),
        ("2\n2, 2, 1\n0\n0\n0\n0\n0\n", 23),
        ("2, 2, 1, 2,\n2, 2, 1,\nThis line extraneous\n-1e5\n1e5\n0\n1\n", 23),
    ],
    ids=["surplus values", "no output scaling", "only limits", "placeholders", "one value for all"],
)
def test_headers_as_other_tools_write_them(path, header, output):
    path.write_text(TEXT.replace(HEADER, header))
    np.testing.assert_allclose(read_network(path).evaluate([20, 4]), [output], rtol=1e-14)


def test_normalised_units_need_no_sound_normalisation(path):
    path.write_text(TEXT.replace("10,4,2,", "10,0,"))
    assert read_network(path, units="normalised").evaluate([20, 4]) == [23]


def query(path, box, threshold, units=None):
    """`box` has a range for each input, and an output of at least `threshold` is unsafe."""
    unsafe = make_property(*zip(*box, strict=True), unsafe=f"Y_0 >= {threshold}", outputs=1)
    return QueryReader().read(path, unsafe, units=units)


def verdict(*arguments):
    return Verification(*query(*arguments), Method.EXACT).run().verdict


@pytest.mark.parametrize(
    ("lower", "upper", "units", "reached"),
    [
        (15, 15, None, 99.5),
        (10, 20, None, 102.5),
        (30, 40, None, 99),
        (-1, 10, "raw", 102.5),
        (0.25, 0.5, "raw", 102.5),
        (0.25, 0.5, "normalised", -0.5),
    ],
)
@pytest.mark.parametrize("read_first", [False, True])
def test_the_units_of_a_property(path, lower, upper, units, reached, read_first):
    network, box = read_network(path) if read_first else path, [(lower, upper), (0, 0)]
    below, above = (verdict(network, box, reached + step, units) for step in (-0.01, 0.01))
    assert (below, above) == (Verdict.UNSAFE, Verdict.SAFE)


@pytest.mark.parametrize(
    ("header", "lower", "upper"),
    [
        ("1\n9\n5,100\n8,50", 0, 0.9),
        ("1\n9\n5,100\n8,50", 0, 1),
        ("1\n9\n5,100\n8,50", 0.6, 0.9),
        ("1\n9\n5,100\n8,50", -5, 5),
        ("-9\n9\n0,0\n18,1", -0.5, 0.5),
        ("-9\n9\n0,100\n1,50", 2, 3),
        ("-inf\ninf\n5,0\n8,1", 2, 3),
        ("0\n0\n0,0\n1,1", 0, 1),
    ],
)
def test_a_region_that_could_be_in_either_units_is_refused(path, header, lower, upper):
    path.write_text(f"1,1,1,1\n1,1\n0\n{header}\n1\n0\n")
    for network in (path, read_network(path)):
        with pytest.raises(InputError, match=r"--units raw\|normalised"):
            query(network, [(lower, upper)], 70)
    assert query(read_network(path, units="raw"), [(lower, upper)], 70)


def test_a_file_that_does_not_normalise_needs_no_units(path):
    path.write_text("1,1,1,1\n1,1\n0\n0\n1\n0,0\n1,1\n1\n0\n")
    assert verdict(path, [(-0.5, 1.5)], 1.1) is Verdict.SAFE


def test_a_network_keeps_the_units_that_it_was_read_in(path):
    with pytest.raises(InputError, match="was read in normalised units, not raw"):
        read_network(read_network(path, units="normalised"), units="raw")
    with pytest.raises(InputError, match="units must be 'raw' or 'normalised', not 'feet'"):
        read_network(path, units="feet")


@pytest.mark.parametrize(
    "rest",
    [
        "0\n1\n0,0\n1,1\n0.3\n0",
        "0\n1\n0,0\n1,1\n0\n0.3",
        "0\n0.3\n0,0\n1,1\n1\n0",
        "0\n1\n-0.3,0\n1,1\n1\n-1",
        "0\n1\n0,0.3\n1,1\n0\n0",
        "0\n1\n0,0\n1,0.3\n1\n0",
    ],
    ids=["weight", "bias", "limit", "mean", "output mean", "output range"],
)
def test_a_decimal_is_not_taken_for_the_float_below_it(path, rest):
    path.write_text(f"1,1,1,1\n1,1\n0\n{rest}\n")
    assert verdict(path, [(0, 1)], 0.3, "raw") is not Verdict.SAFE
    assert verdict(path, [(0, 1)], 0.3000001, "raw") is Verdict.SAFE


def test_a_decimal_that_is_a_float_has_no_error():
    parsed = Decimals.parse(["0.25", " -3e2", "0", "inf", "0.3", "1e-999", "9007199254740993"])
    assert (parsed.error > 0).tolist() == [False] * 4 + [True] * 3


def test_acas_xu_needs_units_for_the_competitions_properties_but_not_for_feet(shared_data):
    network = read_network(shared_data / "acasxu/nnet/ACASXU_run2a_4_1_batch_2000.nnet")
    for number in range(1, 11):
        with pytest.raises(InputError, match="--units"):
            QueryReader().read(network, shared_data / f"acasxu/vnnlib/prop_{number}.vnnlib")
    for lower in ([1500, -0.06, 0, 1000, 700], [0, -3.2, -3.2, 100, 0]):
        in_feet = make_property(lower, [1800, 0.06, 0, 1200, 800], outputs=5)
        assert QueryReader().read(network, in_feet)[0] is network


@pytest.mark.parametrize(
    ("name", "expected"), [("1_7", Verdict.UNSAFE), ("2_8", Verdict.SAFE), ("4_1", Verdict.SAFE)]
)
def test_acas_xu_gives_the_verdicts_of_its_onnx_twin(shared_data, name, expected):
    folder, stem = shared_data / "acasxu", f"ACASXU_run2a_{name}_batch_2000"
    outputs = []
    for kind in ("nnet", "onnx"):
        query = QueryReader().read(
            folder / kind / f"{stem}.{kind}", folder / "vnnlib/prop_4.vnnlib", units="normalised"
        )
        assert Verification(*query, Method.EXACT).run().verdict is expected
        outputs.append(query[0].evaluate(np.random.default_rng(0).uniform(-0.5, 0.5, (50, 5))))
    np.testing.assert_allclose(*outputs, atol=1e-5)

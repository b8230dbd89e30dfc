"""Each row of the table, and some of each family of rows, against mpmath."""

import pickle
from fractions import Fraction
from math import inf, pi

import mpmath as mp
import numpy as np
import pytest

from starverify.graph.network import Network
from starverify.graph.operators import smooth
from starverify.graph.operators.operator import Interval
from starverify.graph.operators.smooth import LOG, RECIPROCAL, SMOOTH_ACTIVATIONS, SQRT, UNDEFINED
from starverify.options import Method, Options
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.small_networks import constraint, unsafe_set

FILE_GELU = (
    float(np.float32(0.7978845608)),
    float(np.float32(0.7978845608)) * float(np.float32(0.044715)),
)
FAMILIES = {
    **{
        smooth.elu(a): lambda z, a=a: z if z > 0 else a * mp.expm1(z) for a in (-0.5, 0.3, 1.0, 1.7)
    },
    **{
        smooth.power(p): lambda z, p=p: z ** mp.mpf(p)
        for p in (3.0, 4.0, -2.0, -3.0, 1.5, 0.3, -0.5)
    },
    smooth.gelu_by_tanh(*FILE_GELU): lambda z: (
        z * mp.sigmoid(2 * z * mp.polyval(FILE_GELU[::-1], z * z))
    ),
    smooth.GELU_BY_TANH: lambda z: z * mp.sigmoid(mp.sqrt(8 / mp.pi) * (z + 44715 * z**3 / 10**6)),
    **{
        smooth.extended_root(smooth.power(p)): lambda z, p=p: max(z, 0) ** mp.mpf(p)
        for p in (0.3, 0.5, 1.5)
    },
}
BY_NAME = {
    "sigmoid": mp.sigmoid,
    "tanh": mp.tanh,
    "softplus": lambda z: mp.log1p(mp.exp(z)),
    "softsign": lambda z: z / (1 + abs(z)),
    "erf": mp.erf,
    "atan": mp.atan,
    "GELU": lambda z: z * mp.ncdf(z),
    "SiLU": lambda z: z * mp.sigmoid(z),
    "Mish": lambda z: z * mp.tanh(mp.log1p(mp.exp(z))),
    "HardSwish": lambda z: z * max(0, min(1, z / 6 + 0.5)),
    "exp": mp.exp,
    "softmax": lambda z: mp.exp(z) if z < 0 else 1 + z,
    "log": mp.log,
    "square": lambda z: z * z,
    "sqrt": mp.sqrt,
    "reciprocal": lambda z: 1 / z,
    "sin": mp.sin,
    "cos": mp.cos,
    "tan": mp.tan,
    "sign": mp.sign,
    "comparison": lambda z: mp.mpf(z > 0),
    "rounding": mp.nint,
    "floor": mp.floor,
    "ceil": mp.ceil,
}
REFERENCES = {row: BY_NAME[row.name] for row in SMOOTH_ACTIVATIONS} | FAMILIES
every_row = pytest.mark.parametrize("row", REFERENCES, ids=lambda row: row.name)
every_curve = pytest.mark.parametrize(
    "row", [row for row in REFERENCES if not row.jumps], ids=lambda row: row.name
)
APPROXIMATE = (Method.ZONOTOPE, Method.ABSTRACT_DOMAIN, Method.APPROX)


@pytest.fixture(autouse=True)
def _many_digits():
    with mp.workdps(80):
        yield


def has_edge(row):
    """Whether it is undefined, or infinitely steep, at zero."""
    return (row.is_partial and not row.period) or row == smooth.NORM or 0 < (row.exponent or 0) < 2


def ranges(row):
    """Ordinary ranges, and ones that are tiny, huge, far out, or end where a stretch does."""
    rng = np.random.default_rng(0)
    ordinary = rng.normal(scale=4, size=(25, 2))
    extreme = rng.normal(size=(25, 2)) * 10.0 ** rng.integers(-20, 20, (25, 2))
    centers = rng.normal(size=(25, 1)) * 10.0 ** rng.integers(-2, 11, (25, 1))
    narrow = centers + rng.normal(size=(25, 2)) * 10.0 ** rng.integers(-16, 1, (25, 1))
    ends = [
        (end, end + step) for end in (0, 0.5, *row.stretches[1::2]) for step in (-1, 0, 1e-300, 1)
    ]
    both = np.vstack([ordinary, extreme, narrow, ends, [(-745, -700), (-40, 40)]])
    return np.sort(np.vstack([both, abs(both)]) if has_edge(row) else both).T.copy()


def verdict(network, unsafe, method=Method.AUTO):
    options = Options(falsify=False)
    return Verification(network, unsafe, method, options=options, timeout=20).run().verdict


@every_curve
def test_the_formulas_are_as_accurate_as_the_relaxations_assume(row):
    z = np.concatenate([np.linspace(-39.7, 40, 60), ranges(row).ravel()[::4]])
    is_kink = np.isclose(z[:, None], (0, *row.stretches[1::2]), 0, 1e-30).any(axis=1)
    z = z[((z > 1e-50) if has_edge(row) else (abs(z) < 700)) & ~is_kink]
    f = REFERENCES[row]
    for at, value, slope in zip(map(mp.mpf, z), row.evaluate(z), row.derivative(z), strict=True):
        true_slope = mp.diff(f, at, h=max(abs(at), not has_edge(row)) * mp.mpf(10) ** -35)
        size = abs(f(at)) + abs(at * true_slope)
        assert abs(value - f(at)) <= 2.0**-48 * size + 2.0**-601
        assert abs(slope - true_slope) <= 2.0**-48 * (size + abs(true_slope)) + 2.0**-601
        assert abs(true_slope) <= row.lipschitz * (1 + 1e-15)


@every_curve
def test_the_stretches_are_where_the_derivative_rises_and_falls(row):
    ends = [0 if row.period else -9, *row.stretches[1::2], row.period or 9]
    for start, end, curvature in zip(ends, ends[1:], row.stretches[::2], strict=False):
        if curvature != UNDEFINED:
            slopes = row.derivative(np.linspace(start, end, 2000)[1:-1])
            assert (curvature * np.diff(slopes) >= -4e-15).all()
    has_kinks = row.name in ("ELU", "HardSwish")
    for end in () if row.is_partial or has_edge(row) or has_kinks else ends[1:-1]:
        assert abs(mp.diff(REFERENCES[row], end, 2)) < (1e-7 if row in FAMILIES else 1e-14)


@every_row
def test_the_graph_lies_between_the_lines_of_each_relaxation(row):
    lower, upper = ranges(row)
    band, values = row.band(lower, upper), row.interval(Interval(lower, upper))
    bounded = np.flatnonzero(np.isfinite(band.upper))
    assert len(bounded) == len(lower) if row.lipschitz < inf else len(bounded) > len(lower) / 4
    edges = row.edges(lower[bounded], upper[bounded], (0, 0.5, 1))
    for k, i in enumerate(bounded):
        lines = [(1, band.slope[i], band.upper[i]), (-1, band.slope[i], -band.lower[i])]
        lines += zip(*(column[edges.neuron == k] for column in edges[1:]), strict=True)
        near = np.clip(
            [-3, -2, -0.75, -1e-310, 0, 1e-310, 0.3, 0.5, 1, pi / 2, 1.5, 3], lower[i], upper[i]
        )
        for z in map(mp.mpf, {*np.linspace(lower[i], upper[i], 12), *near}):
            y = REFERENCES[row](z)
            assert values.lower[i] <= y <= values.upper[i]
            assert all(side * (y - slope * z) <= offset for side, slope, offset in lines)


@every_curve
def test_the_band_is_nearly_the_narrowest(row):
    for lower, upper in [(0.5, 1.5), (0.01, 0.02)] + [(-3, 2), (-50, 4)] * (
        not (has_edge(row) or row.period)
    ):
        band, z = row.band(np.array([lower]), np.array([upper])), np.linspace(lower, upper, 9999)
        assert band.upper - band.lower <= 1.01 * np.ptp(row.evaluate(z) - band.slope * z) + 1e-12


@every_row
def test_an_exact_enclosure_is_tight_and_holds_the_value(row):
    for z in map(Fraction, ("1/3", "2", "1e-20", "55") + ("-7/3", "-1e9") * (not has_edge(row))):
        least, most = row.range_exactly(z, z)
        with mp.workdps(500):
            value = REFERENCES[row](mp.mpf(z.numerator) / z.denominator)
            assert least.numerator <= value * least.denominator
            assert most.numerator >= value * most.denominator
        assert most - least <= 1e-25 * (1 + abs(most))


@pytest.mark.parametrize("row", [row for row in REFERENCES if row.image], ids=lambda row: row.name)
@pytest.mark.parametrize("text", ["1e-30", "0.1", "1/3", "0.5", "0.9999999999999999999999"])
def test_a_preimage_is_tight_and_rounded_outward(row, text):
    value = Fraction(text)
    ends = row.preimage(value, -1), row.preimage(value, 1)
    assert 0 <= ends[1] - ends[0] <= 1e-25 * abs(ends[1])
    below, above = (REFERENCES[row](mp.mpf(z.numerator) / z.denominator) for z in ends)
    assert below * value.denominator <= value.numerator <= above * value.denominator


@every_curve
def test_the_methods_verify_a_network_of_any_row(row):
    shift = 4 * has_edge(row)
    scale = 0.4 if row.lipschitz == inf else 1
    weights = [scale * np.array([[1, -0.5], [0.8, 1.2], [-1.5, 0.3]]), [[1, -0.7, 0.6]]]
    network = Network.from_arrays(weights, [np.array([0.3, -0.4, 0.1]) + shift, [0]], row)
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 201)] * 2), axis=-1)
    least = network.evaluate(grid).min()

    def below(gap):
        return unsafe_set(network, [constraint([1], least + gap)])

    assert verdict(network, below(-5e-3)) is Verdict.SAFE
    assert verdict(network, below(1e-4)) is Verdict.UNSAFE
    for method in APPROXIMATE:
        assert verdict(network, below(-9), method) is Verdict.SAFE
        assert verdict(network, below(1e-9), method) is Verdict.UNKNOWN


@pytest.mark.parametrize("row", [LOG, SQRT, RECIPROCAL], ids=lambda row: row.name)
@pytest.mark.parametrize("method", [Method.AUTO, *APPROXIMATE])
def test_an_argument_that_may_leave_the_domain_is_never_safe(row, method):
    network = Network.from_arrays([[[1]], [[0]]], [[0.999], [0]], row)
    assert verdict(network, unsafe_set(network, [constraint([1], -1)]), method) is Verdict.UNKNOWN


def test_an_activation_that_has_been_used_can_be_sent_to_a_worker():
    ends = np.ones(1), np.full(1, 2.0)
    band = LOG.band(*ends)
    assert pickle.loads(pickle.dumps(LOG)).band(*ends) == band

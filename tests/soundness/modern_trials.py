"""Try the operators that the exact oracle cannot take, on values that they are known to reach.

`python -m tests.soundness.modern_trials SEEDS [FIRST]` asks, for each graph and seed, whether a sum
of the outputs can be as low as it is at the lowest of some samples. SAFE is then wrong.
"""

import sys
from collections import Counter
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from starverify.options import Method, Options
from starverify.verification.dispatch import search_for
from starverify.verification.result import Verdict
from starverify.verification.single import Verification
from tests.formats.onnx.modern import GRAPHS, built
from tests.small_networks import constraint, unsafe_set
from tests.soundness.trials import batched, linearised

SETTINGS = {
    **{method.value: (method, search_for) for method in Method if method is not Method.EXACT},
    "batched": (Method.AUTO, batched),
    "linearised": (Method.AUTO, linearised),
}


def verdict(network, unsafe, setting, arithmetic="float", timeout=10):
    method, dispatch = SETTINGS[setting]
    options = Options(falsify=False, arithmetic=arithmetic)
    check = Verification(
        network, unsafe, method, options=options, timeout=timeout, dispatch=dispatch
    )
    return check.run().verdict


def question(network, seed, arithmetic, gap=0, widest=-0.5):
    """Narrow boxes, whose extremes are at their corners, leave a bound no room to be wrong."""
    random = np.random.default_rng(seed)
    center, radii = random.normal(size=2) / 2, 10 ** random.uniform(-6, widest, 2)
    lower, upper = np.float32([center - radii, center + radii]).astype(np.float64)
    shares = np.vstack([[[0, 0], [0, 1], [1, 0], [1, 1]], random.random((12, 2))])
    points = np.float32(lower + shares * (upper - lower)).astype(np.float64).clip(lower, upper)
    factors = random.integers(-2, 3, network.output_size) * (
        random.random(network.output_size) < 0.3
    )
    factors[random.integers(network.output_size)] = random.choice([-1, 1])
    least = (network.evaluate(points) @ factors).min() + 1e-11
    if arithmetic == "float":
        least = min(
            least, *(run @ factors for point in points for run in network.runtime.runs(point))
        )
    limit = constraint(factors.tolist(), Fraction(least + 1e-13 - gap))
    return unsafe_set(network, [limit], lower=lower, upper=upper)


def main(seeds, first_seed=0):
    tally = Counter()
    with TemporaryDirectory() as folder:
        for name in GRAPHS:
            network = built(name, Path(folder), inputs=2).read()
            for seed in range(first_seed, first_seed + seeds):
                arithmetic = ("float", "real")[seed % 2]
                unsafe = question(network, [seed, *name.encode()], arithmetic)
                for setting in SETTINGS:
                    tally[found := verdict(network, unsafe, setting, arithmetic, timeout=0.3)] += 1
                    if found is Verdict.SAFE:
                        print(f"{name}, seed {seed}, {setting}: WRONG", flush=True)
    print({str(found): times for found, times in tally.items()})
    return bool(tally[Verdict.SAFE])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""Compare the verdicts with runs: `python -m tests.soundness.float_trials VERDICTS [SEED [KIND]]`.

With the kind 1, the networks also have products, steps and more curves. With 2 they have matrix
products, which are taken as tangent planes.
A SAFE is wrong if any run of any input of the box reaches the threshold, and an UNSAFE is wrong
unless its counterexample does so in onnxruntime.
"""

import sys
from collections import Counter
from fractions import Fraction
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from starverify.options import Method, Options
from starverify.verification.result import Result, Verdict
from tests.small_networks import constraint, unsafe_set
from tests.soundness.float_puzzles import FloatPuzzle, MatrixPuzzle, ModernPuzzle
from tests.soundness.trials import SETTINGS, linearised, verify_with

# How many float32 numbers the threshold lies beyond the extreme of all the runs.
_DISTANCES = -2, 0, 0, 1, 3, 16, 256
LINEARISED = {"auto, linearised": (Method.AUTO, Options(falsify=False), linearised)}
_KINDS = (SETTINGS, FloatPuzzle), (SETTINGS, ModernPuzzle), (LINEARISED, MatrixPuzzle)


class FloatTrial(NamedTuple):
    seed: int
    setting: str
    is_reached: bool
    result: Result
    is_wrong: bool


def float_trials(seeds, folder, settings=SETTINGS, kind=FloatPuzzle):
    for seed in seeds:
        puzzle, random = kind(seed, folder), np.random.default_rng(seed)
        region = {"lower": np.array(puzzle.lower), "upper": np.array(puzzle.upper)}
        for factors, bound in _thresholds(puzzle.outputs, random):
            unsafe = unsafe_set(puzzle.network, [constraint(factors, bound)], **region)
            is_reached = (
                _reaches(puzzle.outputs, factors, bound) or not np.isfinite(puzzle.outputs).all()
            )
            for setting in random.choice(list(settings), min(len(settings), 3), replace=False):
                method, options, *rest = (SETTINGS | LINEARISED)[setting]
                if puzzle.is_smooth and method is Method.EXACT:
                    continue
                # The search for a run that fails is slow, and proves nothing.
                options = options and Options(options.prefilter, falsify=seed % 500 == 0)
                result = verify_with(
                    puzzle.network, unsafe, "float", method, options, *rest, timeout=1
                )
                is_wrong = result.verdict is Verdict.SAFE and is_reached
                if found := result.counterexample:
                    runs = np.vstack(puzzle.in_onnxruntime([found.input])).astype(float)
                    is_wrong = not _reaches(runs, factors, bound)
                yield FloatTrial(seed, str(setting), is_reached, result, is_wrong)


def _thresholds(outputs, random):
    """Each is `factors @ output <= bound`, on one output or between two."""
    finite, size = outputs[np.isfinite(outputs).all(axis=1)], outputs.shape[1]
    for distance in _DISTANCES:
        factors = np.eye(size)[random.integers(size)] * random.choice([-1, 1])
        least = (finite @ factors).min(initial=1e30)
        yield factors, Fraction(least - distance * float(abs(np.spacing(np.float32(least)))))
    for sign in (-1, 1) * (size > 1):
        yield sign * (np.eye(size)[0] - np.eye(size)[-1]), Fraction(0)


def _reaches(outputs, factors, bound):
    used = factors != 0
    with np.errstate(invalid="ignore"):
        return bool((outputs[:, used] @ factors[used] <= float(bound)).any())


def main(verdicts, first_seed=0, kind=0):
    tally = Counter()
    with TemporaryDirectory() as folder:
        try:
            trials = float_trials(count(first_seed), Path(folder), *_KINDS[kind])
            for trial in islice(trials, verdicts):
                truth = "reached" if trial.is_reached else "missed"
                answer = trial.result.reason or trial.result.verdict
                tally[trial.setting, truth, answer, trial.is_wrong] += 1
                if trial.is_wrong or answer == "timeout":
                    print(f"seed {trial.seed}, {trial.setting}: {truth}, but {answer}", flush=True)
        finally:
            for (setting, truth, answer, is_wrong), times in sorted(tally.items()):
                print(f"{setting:23}{truth:8}{answer:11}{times:7}{'  WRONG' * is_wrong}")
    return any(is_wrong for *_, is_wrong in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

"""Compare every method with the oracle: `python -m tests.soundness.trials QUESTIONS [SEED]`."""

import sys
from collections import Counter
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from starverify.options import Method, Options
from starverify.parallel.scheduler import run_jobs
from starverify.verification.beta_crown.search import BetaCrown
from starverify.verification.dispatch import reachable_sets, search_for
from starverify.verification.joint import JointVerification
from starverify.verification.result import Reason, Result, Verdict
from starverify.verification.single import Verification
from tests.small_networks import layers_of
from tests.soundness.posing import network_of, property_of
from tests.soundness.puzzles import ConvolutionalPuzzle, Puzzle, Question


def batched(problem, method, options, whole_set, **changes):
    """The search that `auto` keeps for large networks."""
    if not all(map(len, problem.alternatives)):
        return search_for(problem, method, options, whole_set=whole_set)
    return BetaCrown(problem, options.falsify, **changes)


def linearised(problem, method, options, whole_set):
    """The same, with tangent planes for matrix products, however few they are."""
    if not all(map(len, problem.alternatives)):
        return search_for(problem, method, options, whole_set=whole_set)
    return BetaCrown(problem.linearised(), options.falsify)


SETTINGS = {
    "auto": (Method.AUTO, Options()),
    "auto --no-falsify": (Method.AUTO, Options(falsify=False)),
    "auto, batched": (Method.AUTO, Options(falsify=False), batched),
    "exact": (Method.EXACT, Options()),
    "exact --no-prefilter": (Method.EXACT, Options(prefilter=False)),
    "exact, one shared set": (Method.EXACT, None),
    "approx": (Method.APPROX, Options()),
    "zonotope": (Method.ZONOTOPE, Options()),
    "abstract-domain": (Method.ABSTRACT_DOMAIN, Options()),
}
_TIMEOUT = 10


class Trial(NamedTuple):
    seed: int
    setting: str
    question: Question
    is_merged: bool
    result: Result

    @property
    def is_wrong(self):
        return self.result.verdict is (Verdict.SAFE if self.question.is_unsafe else Verdict.UNSAFE)

    @property
    def falls_short(self):
        """Whether it is undecided where it should not be.

        A violation may have no witness in floats, and a margin may be within an inexact merge.
        """
        question, result = self.question, self.result
        is_decidable = question.is_clear or not (question.is_unsafe or self.is_merged)
        is_owed = result.method.is_complete and is_decidable
        return result.reason is Reason.TIMEOUT or (is_owed and result.verdict is Verdict.UNKNOWN)


def trials(seeds, folder, settings=SETTINGS):
    """A negative seed gives a puzzle with convolutions."""
    for seed in seeds:
        puzzle = Puzzle(seed) if seed >= 0 else ConvolutionalPuzzle(-seed)
        network = network_of(puzzle, folder)
        is_merged = not all(layer.is_exact for layer in layers_of(network))
        for question in puzzle.questions():
            unsafe = property_of(puzzle, question, network, folder)
            for setting in settings:
                result = verify_with(network, unsafe, "real", *SETTINGS[setting])
                yield Trial(seed, setting, question, is_merged, result)


def verify_with(
    network, unsafe, arithmetic, method, options, dispatch=search_for, *, timeout=_TIMEOUT
):
    """With no `options`, the property is checked against a reachable set."""
    is_shared, options = (
        not options,
        replace(options or Options(falsify=False), arithmetic=arithmetic),
    )
    if not is_shared:
        return Verification(
            network, unsafe, method, options=options, timeout=timeout, dispatch=dispatch
        ).run()
    sets = reachable_sets(network, method, options)
    joint = JointVerification(network, [unsafe], method, sets, options=options, timeout=timeout)
    list(run_jobs([joint.job], 1))
    return joint.result(0)


def main(questions, first_seed=0):
    tally = Counter()
    seeds = (-seed if seed % 5 == 4 else seed for seed in count(first_seed))
    with TemporaryDirectory() as folder:
        try:
            for trial in islice(trials(seeds, Path(folder)), questions * len(SETTINGS)):
                truth = "unsafe" if trial.question.is_unsafe else "safe"
                answer = trial.result.reason or trial.result.verdict
                tally[trial.setting, truth, answer, trial.is_wrong] += 1
                if trial.is_wrong or trial.falls_short:
                    print(f"seed {trial.seed}, {trial.setting}: {truth}, but {answer}", flush=True)
        finally:
            for (setting, truth, answer, is_wrong), times in sorted(tally.items()):
                print(f"{setting:23}{truth:8}{answer:11}{times:7}{'  WRONG' * is_wrong}")
    return any(is_wrong for *_, is_wrong in tally)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

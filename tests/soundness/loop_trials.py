"""Put the flowpipes of random closed loops before tightly integrated runs.

    python -m tests.soundness.loop_trials COUNT [FIRST_SEED]

The runs share no code with the product: Python evaluates the plant's text, SciPy integrates it, and
the controller runs in float32. Each must stay in the tube, in random directions and between steps.
"""

import math
import sys
import tempfile
from collections import Counter
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

from starverify import Verdict, read_network, verify_loop
from starverify.formats.loop.reader import parse_quantity, read_problem
from starverify.graph.loop.building import graph_of
from starverify.verification.loop.flowpipe import Flowpipe, initial_sets
from starverify.verification.loop.system import System
from tests.loops import write_controller

TERMS = (
    "{a}", "{a}", "{a}*{b}", "{a}**2", "{a}**3", "sin(3*{a})", "cos({a} - {b})*{b}", "tanh(2*{a})",
    "abs({a})", "min({a}, {b})", "max({a}, 0.1, -{b})", "exp(-{a})", "log(2 + {a}**2)",
    "tan({a}/4)",
    "sqrt({a}**2 + {b}**2)", "{a}/(2 + cos({b}))", "(3 + {a})**-1.3", "sin(pi*{a})", "2**{a}",
)  # fmt: skip
ACTIVATIONS = {
    "Relu": lambda z: np.maximum(z, 0),
    "Tanh": np.tanh,
    "Sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "Softsign": lambda z: z / (1 + abs(z)),
}
# The integrator's own error stays below this.
TOLERANCE = 1e-8


class Puzzle:
    def __init__(self, seed, folder):
        self.random = random = np.random.default_rng(seed)
        self.states = states = [f"x{k}" for k in range(random.integers(1, 5))]
        self.period, self.steps = float(random.choice([0.05, 0.1, 0.3])), int(random.integers(2, 6))
        self.is_discrete = random.random() < 0.2
        self.noise = float(random.choice([0, 0, 0.01, 0.3]))
        names = [*states, *states, "u0", "u1", "w"]
        self.plant = [f"{self._sum(names)} - 0.3*{state}" for state in states]
        self.inputs = [*states, self._sum([*states, "w"], 1)]
        self.controls = ["Y_0", f"Y_1 + {self._sum([*states, 'Y_0'], 1)}"]
        lower = random.uniform(-1, 1, len(states)).round(2)
        widths = random.choice([0, 0.001, 0.05, 0.3], len(states))
        self.box = np.array([lower, (lower + widths).round(3)])
        sizes = [len(self.inputs), *random.integers(2, 9, random.integers(3)), 2]
        self.layers = [
            tuple(random.normal(0, a**-0.5, shape).astype(np.float32) for shape in ((b, a), b))
            for a, b in pairwise(sizes)
        ]
        self.activation = str(random.choice(list(ACTIVATIONS)))
        write_controller(folder / "net.onnx", self.layers, self.activation)
        self.path = folder / "loop.toml"

    def _sum(self, names, most=3):
        choose = self.random.choice
        return " + ".join(
            f"{self.random.normal():.2f}*" + choose(TERMS).format(a=choose(names), b=choose(names))
            for _ in range(self.random.integers(most) + 1)
        )

    def write(self, requirement):
        lines = [
            f'controller = "net.onnx"\nperiod = {self.period}\nsteps = {self.steps}',
            f"inputs = {self.inputs}\n[controls]",
            *(f'u{k} = "{text}"' for k, text in enumerate(self.controls)),
            "[next]" if self.is_discrete else "[derivatives]",
            *(f'x{k} = "{text}"' for k, text in enumerate(self.plant)),
            "[initial]",
            *(f"x{k} = {ends}" for k, ends in enumerate(self.box.T.tolist())),
            f"[disturbances]\nw = [{-self.noise}, {self.noise}]",
            f'[[require]]\nthat = "{requirement}"',
        ]
        self.path.write_text("\n".join(lines))
        return self.path

    def run(self, start=None, signal=None):
        """Times and states. Without a signal, the disturbance jumps within each period too."""
        random = self.random
        if start is None:
            start = self.box[0] + np.ptp(self.box, axis=0) * random.choice(
                [0, 1, 0.3], len(self.plant)
            )
        inputs, controls, plant = (
            compile(f"[{', '.join(each)}]", "", "eval")
            for each in (self.inputs, self.controls, self.plant)
        )
        scope, times, states = vars(math).copy(), [0.0], [np.array(start)]
        side = random.choice([-1, 1])

        def evaluate(code, state):
            scope.update(zip(self.states, map(float, state), strict=True))
            return np.array(eval(code, scope), float)

        def disturb(period):
            scope["w"] = signal[period] if signal else self.noise * side * random.choice([1, 1, -1])

        for period in range(len(signal) if signal else self.steps):
            disturb(period)
            values = evaluate(inputs, states[-1]).astype(np.float32)
            for k, (matrix, bias) in enumerate(self.layers):
                values = matrix @ (ACTIVATIONS[self.activation](values) if k else values) + bias
            scope["Y_0"], scope["Y_1"] = values.tolist()
            scope["u0"], scope["u1"] = evaluate(controls, states[-1]).tolist()
            if self.is_discrete:
                times.append((period + 1) * self.period)
                states.append(evaluate(plant, states[-1]))
                continue
            for span in pairwise((period + np.array([0, random.random(), 1])) * self.period):
                disturb(period)
                solved = solve_ivp(
                    lambda _, state: evaluate(plant, state), span, states[-1], "DOP853",
                    np.linspace(*span, 9)[1:], rtol=1e-12, atol=1e-13, max_step=self.period / 4,
                )  # fmt: skip
                if not solved.success:
                    raise OverflowError
                times += list(solved.t)
                states += list(solved.y.T)
        return np.array(times), np.array(states)


def escapes(puzzle, runs):
    """The number of values that were compared with finite bounds, and of those that lie outside."""
    problem = read_problem(puzzle.write("x0 <= 1000"), read_network)
    system, size = System(problem, "float"), len(puzzle.states)
    directions = np.vstack([np.eye(size), puzzle.random.normal(size=(6, size)).round(2)])
    texts = [" + ".join(f"{c}*x{k}" for k, c in enumerate(each)) for each in directions]
    texts.append(f"x0*x{size - 1} + sin(x0)")
    graph = graph_of(problem.algebra, puzzle.states, [parse_quantity(t, problem) for t in texts])
    times, states = map(np.concatenate, zip(*runs, strict=True))
    curved = states[:, 0] * states[:, -1] + np.sin(states[:, 0])
    values, free = np.column_stack([states @ directions.T, curved]), len(system.initial.free)
    sets = initial_sets(system, np.zeros((1, free)), np.ones((1, free)))
    compared = outside = 0
    level, cuts = puzzle.random.integers(5).item(), puzzle.random.choice([0, 3, 5]).item()
    for step in Flowpipe(system, sets, free, level, cuts=cuts):
        bounds, start, end = step.bounds(graph, cuts), float(step.start), float(step.end)
        for (lower, upper), first in ((bounds.throughout, start), (bounds.end, end)):
            seen = values[(first - 1e-13 <= times) & (times <= end + 1e-13)]
            compared += seen.size * np.isfinite(upper - lower).all()
            outside += (np.maximum(lower - seen, seen - upper) > TOLERANCE * (1 + abs(seen))).sum()
    return int(compared), int(outside)


def verdict_near_the_extreme(puzzle, runs):
    """A limit that a run passes is never SAFE, and a counterexample fails when it is integrated."""
    highest = max(states[:, 0].max() for _, states in runs)
    limit = round(highest + puzzle.random.choice([-1e-2, -1e-6, 1e-3, 0.1]), 9)
    result = verify_loop(puzzle.write(f"x0 <= {limit}"), timeout=2, jobs=1)
    if result.verdict is Verdict.SAFE and limit < highest:
        return "wrong"
    if found := result.counterexample:
        start, signal = np.array(list(found.initial.values())), found.disturbances["w"]
        times, states = puzzle.run(start, signal) if signal else ([0], start[None])
        is_allowed = (puzzle.box[0] <= start).all() and (start <= puzzle.box[1]).all()
        # The failure may lie between the integrator's outputs.
        value = np.interp(found.time, times, states[:, 0])
        slack = 0 if np.isclose(times, found.time).any() else abs(np.diff(states[:, 0])).max()
        if not is_allowed or value + slack + TOLERANCE < limit + found.excess:
            return "wrong"
    return str(result.verdict)


def trial(seed, folder, with_verdict=False):
    puzzle = Puzzle(seed, folder)
    with np.errstate(all="ignore"):
        try:
            runs = [puzzle.run() for _ in range(3)]
        except (OverflowError, ValueError, TypeError, ZeroDivisionError):
            return Counter(undefined=1)
        compared, outside = escapes(puzzle, runs)
        tally = Counter(loops=1, compared=compared, outside=outside)
        if with_verdict and max(abs(states).max() for _, states in runs) < 100:
            tally[verdict_near_the_extreme(puzzle, runs)] += 1
    return tally


def main(count, first=0):
    total = Counter(outside=0, wrong=0)
    with tempfile.TemporaryDirectory() as folder:
        for seed in range(first, first + count):
            tally = trial(seed, Path(folder), with_verdict=seed % 10 == 0)
            if tally["outside"] or tally["wrong"]:
                print(f"seed {seed}: {dict(tally)}", flush=True)
            total.update(tally)
    print(dict(total))
    return bool(total["outside"] or total["wrong"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

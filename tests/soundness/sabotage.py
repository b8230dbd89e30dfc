"""Show that the oracle can fail the kernel: `python -m tests.soundness.sabotage`.

Each change is built into a copy of the package. A simplex that lies must cause no wrong verdict,
and each unsound change must cause one. These changes are inside compiled loops, where no seam can
reach. The others are in test_against_oracle.py.
"""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.soundness.trials import SETTINGS, trials

_ROOT = Path(__file__).parents[2]
_SEEDS = 400
_SEEDS_FOR_LIES = 25

# It stops early, claims that there is no point, and spoils its multipliers and values.
_LIES = {
    "            row = self.choose_row()\n": """\
            lie = (self.solves * 7919 + step * 104729) % 11
            if lie < 2:
                self.tableau[(step % (self.rows + 1)) * self.stride] *= -3
                scale(cost, 1.5, self.stride)
                self.value[self.rows] += lie * self.objective_size
            row = -1 if lie == 2 else self.choose_row()
""",
    "= self.choose_column(row, shortfall)\n            if column < 0:": """\
= self.choose_column(row, shortfall)
            if column < 0 or lie in (3, 4):""",
}
_HARMLESS = "a simplex that lies"
_CHANGES = {
    _HARMLESS: ("lp/simplex", _LIES),
    "believe that simplex when it finds no point": (
        "lp/simplex",
        _LIES | {"if self.proves_empty(row, -1.0 if shortfall > 0 else 1.0):": "if True:"},
    ),
    "keep the last alternative's box for all": (
        "bab/subdomain",
        {"max(self.hull[variables + j], simplex.upper[j])": "simplex.upper[j]"},
    ),
}


def first_wrong(seeds, settings=SETTINGS):
    with TemporaryDirectory() as folder:
        return next((each for each in trials(seeds, Path(folder), settings) if each.is_wrong), None)


def _outcome(module, replacements, seeds):
    with TemporaryDirectory() as folder:
        # With the times of the files kept, only the changed module is compiled again.
        for name in ("starverify", "starverify_checker", "tests", "build"):
            shutil.copytree(_ROOT / name, Path(folder, name))
        for name in ("setup.py", "pyproject.toml", "README.md"):
            shutil.copy2(_ROOT / name, folder)
        source = Path(folder, f"starverify/kernel/{module}.py")
        for old, new in replacements.items():
            assert source.read_text().count(old) == 1, f"{module}.py has no single {old!r}"
            source.write_text(source.read_text().replace(old, new))
        for command in (["setup.py", "build_ext", "-i"], ["-m", __spec__.name, str(seeds)]):
            done = subprocess.run(
                [sys.executable, *command], cwd=folder, check=True, text=True, capture_output=True
            )
        return done.stdout.strip()


def main():
    is_as_expected = True
    for name, change in _CHANGES.items():
        wrong = _outcome(*change, _SEEDS_FOR_LIES if name == _HARMLESS else _SEEDS)
        print(f"{name}: {wrong or 'no wrong verdict'}", flush=True)
        is_as_expected &= bool(wrong) != (name == _HARMLESS)
    return not is_as_expected


if __name__ == "__main__":
    if len(sys.argv) == 1:
        sys.exit(main())
    if trial := first_wrong(range(int(sys.argv[1])), ["auto --no-falsify", "exact", "approx"]):
        print(f"wrongly {trial.result.verdict} on seed {trial.seed}, with {trial.setting}")

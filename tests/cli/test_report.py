"""The page of `--report`, as its reader sees it."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import onnx
import pytest
from click.testing import CliRunner

from starverify.analysis.batch import journal
from starverify.analysis.batch.tasks import verify_all
from starverify.cli.group import starverify
from starverify.errors import OutOfMemoryError
from tests.cli.long_instances import ENDLESS, save_instance
from tests.loops import CART, write_controller, write_problem

ROOT = Path(__file__).parents[2]
DECLARED = "(declare-const X_0 Real) (declare-const X_1 Real) (declare-const Y_0 Real)\n"
BOX = "(assert (<= 0 X_0)) (assert (<= X_0 1)) (assert (<= 0 X_1)) (assert (< X_1 2))\n"
NAMES = "; name: speed = 10 + 5 * X_0\n; name: force = 0 + 2 * Y_0\n"


class Page(HTMLParser):
    """`text` has single spaces. `rows` are those of the tables, as the texts of their cells."""

    def __init__(self, path="r.html"):
        super().__init__()
        self.tags, self.rows, self._parts, self._cell = [], [], [], None
        self.feed(Path(path).read_text(encoding="utf-8"))
        self.text = " ".join("".join(self._parts).split())
        self.headline = re.search(r"Verification report: (\w+)|No report", self.text)[1]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        if tag == "tr":
            self.rows.append([])
        self._cell = len(self._parts) if tag == "td" else self._cell
        self._parts += [" "] * (tag in ("td", "br"))

    def handle_endtag(self, tag):
        if tag == "td":
            self.rows[-1].append(" ".join("".join(self._parts[self._cell :]).split()))

    def handle_data(self, data):
        self._parts.append(data)

    def column(self, index):
        return [row[index] for row in self.rows if row and row[0].isdigit()]


def cli(line, *more):
    return CliRunner().invoke(starverify, [*line.split(), *map(str, more)])


def report(line, *more):
    return cli(f"{line} -j 1 --report r.html", *more).exit_code, Page()


def sha256(name):
    return hashlib.sha256(Path(name).read_bytes()).hexdigest()


def write_property(name, unsafe, comments=""):
    Path(name).write_text(f"{comments}{DECLARED}{BOX}(assert {unsafe})", encoding="utf-8")


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """The network adds its two inputs."""
    monkeypatch.chdir(tmp_path)
    write_controller("net.onnx", [([[1, 1], [1, -1]], [0, 0]), ([[1, 0]], [0])])
    write_property("safe.vnnlib", "(>= Y_0 4)", NAMES)
    write_property("unsafe.vnnlib", "(>= Y_0 2)", NAMES)
    Path("list.csv").write_text("net.onnx,safe.vnnlib\nnet.onnx,unsafe.vnnlib\n")


def test_a_safe_instance():
    status, page = report("run net.onnx safe.vnnlib")
    assert (status, page.headline) == (0, "SAFE")
    assert "with 10 <= speed <= 15 0 <= X_1 < 2 the network must give force < 8" in page.text
    assert "speed = 10.0 + 5.0 * X_0" in page.text
    assert ["network", f"net.onnx {sha256('net.onnx')}"] in page.rows
    assert ["property", f"safe.vnnlib {sha256('safe.vnnlib')}"] in page.rows
    assert "starverify run net.onnx safe.vnnlib -j 1 --report r.html" in page.text
    assert "None was asked for" in page.text


def test_a_counterexample():
    status, page = report("run net.onnx unsafe.vnnlib")
    values = {row[0]: row[1:] for row in page.rows if row}
    x, other, y = (float(values[name][0]) for name in ("X_0", "X_1", "Y_0"))
    assert (status, page.headline, y) == (1, "UNSAFE", pytest.approx(x + other))
    assert values["X_0"][1] == f"speed = {10 + 5 * x:.9g}"
    assert f"force < 4 fails by {2 * y - 4:.6g}" in page.text


@pytest.mark.parametrize(
    ("unsafe", "words"),
    [
        ("(and (> Y_0 1) (<= Y_0 X_1))", "at least one of Y_0 <= 1 Y_0 > X_1"),
        ("(or (< Y_0 -1) (and (>= Y_0 4) (<= Y_0 5)))", "all of Y_0 >= -1 Y_0 < 4 or Y_0 > 5"),
        ("(and (<= X_0 X_1) (>= Y_0 4))", "X_1 < 2 X_0 <= X_1 the network must give Y_0 < 4"),
    ],
)
def test_the_words_are_the_opposite_of_the_unsafe_set(unsafe, words):
    write_property("p.vnnlib", unsafe)
    assert words in report("run net.onnx p.vnnlib")[1].text


def test_a_vacuous_property_is_pointed_out():
    write_property("p.vnnlib", "(and (>= Y_0 1) (<= Y_0 0))")
    assert "is vacuous" in report("run net.onnx p.vnnlib --allow-vacuous")[1].text
    assert "is vacuous" not in report("run net.onnx safe.vnnlib --allow-vacuous")[1].text


def test_a_large_counterexample_is_whole_in_the_file():
    write_controller("wide.onnx", [([[1] * 50], [0])])
    cli("spec wide.onnx --box 1 2 --holds Y_0<0 -o wide.vnnlib")
    text = report("run wide.onnx wide.vnnlib")[1].text
    assert "and 44 more" in text
    assert "50 of the inputs vary, each over a width of up to 1, and all lie from 1 to 2" in text
    assert len(re.search(r"X = \[(.*?)\]", text)[1].split(",")) == 50


def test_a_ball_is_part_of_the_words():
    write_controller("wide.onnx", [([[1] * 50], [0])])
    declared = "".join(f"(declare-const X_{k} Real)" for k in range(50))
    terms = " ".join(f"(abs (- X_{k} 0.5))" for k in range(50))
    asserted = f"(assert (<= (+ {terms}) 0.25)) (assert (>= Y_0 26))"
    Path("ball.vnnlib").write_text(f"{declared} (declare-const Y_0 Real) {asserted}")
    status, page = report("run wide.onnx ball.vnnlib")
    assert (status, "+ abs(X_11 - 0.5) + 38 more <= 0.25" in page.text) == (0, True)


def test_a_saved_set_is_hashed_and_named_as_trusted():
    cli("reach net.onnx safe.vnnlib -j 1 --save a.set")
    page = report("run net.onnx safe.vnnlib --reachable-set a.set")[1]
    assert ["saved set", f"a.set {sha256('a.set')}"] in page.rows
    assert "trust that the saved set" in page.text
    assert report("run net.onnx safe.vnnlib --reachable-set list.csv")[1].headline == "ERROR"


def test_the_assumptions_are_those_of_the_manual():
    manual = (ROOT / "docs/soundness.md").read_text(encoding="utf-8").replace("`", "")
    model = manual.split("### The model of a runtime")[1].split("\npython -m")[0]
    items = re.findall(r"^- (.*(?:\n  .*)*)", model, re.MULTILINE)
    rows = [row.split(" | ") for row in re.findall(r"^\| (.*) \|$", model, re.MULTILINE)[1:]]
    trusted = re.search(r"The proof trusts the (.*?\.) It", manual, re.DOTALL)[1]
    assert min(len(items), len(rows)) > 5
    page = report("run net.onnx safe.vnnlib")[1]
    assert [each for each in (*items, trusted) if " ".join(each.split()) not in page.text] == []
    assert [row for row in rows if row not in page.rows] == []


@pytest.mark.parametrize("line", ["net.onnx safe.vnnlib --arithmetic real", "net.nnet safe.vnnlib"])
def test_a_verdict_over_the_reals_claims_no_runs(line):
    Path("net.nnet").write_text("1,2,1,2\n2,1\n0\n-9,-9\n9,9\n0,0,0\n1,1,1\n1,1\n0\n")
    status, page = report(f"run {line}")
    assert (status, "over the real numbers only" in page.text) == (0, True)
    assert "every run" not in page.text
    assert "model of a runtime" not in page.text


def test_the_users_text_stays_text():
    name = "<img src=x onerror='a'> {{ 7*7 }} $HOME\\\n\u202e.vnnlib"
    write_property(name, "(>= Y_0 2)", "; </div><script>alert(1)</script> &amp;\n")
    page = report("run net.onnx", name, "<b>\udcff.vnnlib")[1]
    assert "<img src=x onerror='a'> {{ 7*7 }} $HOME\\\\n\\u202e.vnnlib" in page.column(2)
    assert "</div><script>alert(1)</script> &amp;" in page.text
    assert {"img", "script", "b", "link"}.isdisjoint(tag for tag, _ in page.tags)
    assert all(given.get("href", "#").startswith("#") for _, given in page.tags)
    command = re.search(r"To repeat it starverify (.*?) Folder", page.text)[1]
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"]).split(b"\0")
    assert list(map(os.fsdecode, words[-3:-1])) == [name, "<b>\udcff.vnnlib"]


def test_a_batch_with_an_error_a_timeout_and_a_loop(tmp_path):
    (folder := tmp_path / "more").mkdir()
    write_problem(folder, CART.replace("1.1", "1.002"))
    (folder := tmp_path / "long").mkdir()
    save_instance(folder, ENDLESS)
    rows = ["net.onnx,safe.vnnlib", "gone.onnx,safe.vnnlib", "long/net.onnx,long/prop.vnnlib,0.01"]
    Path("list.csv").write_text("\n".join([*rows, "more/loop.toml"]))
    status, page = report("batch list.csv -m exact")
    assert (status, page.column(3)) == (2, ["SAFE", "ERROR", "UNKNOWN timeout", "UNSAFE"])
    assert "Of 4 instances, 1 is violated, 2 are not decided and 1 holds" in page.text
    assert "gone.onnx: cannot be read" in page.text
    assert "the network must give Y_0 < 1000" in page.text
    assert "x <= 1.002 fails by at least 0.00" in page.text
    assert ["controller", f"more/net.onnx {sha256('more/net.onnx')}"] in page.rows


def test_expected_verdicts():
    Path("old.csv").write_text("net.onnx,safe.vnnlib,SAFE\nnet.onnx,unsafe.vnnlib,SAFE\n")
    status, page = report("batch list.csv --expected old.csv")
    assert (status, "unsafe.vnnlib: expected SAFE, got UNSAFE" in page.text) == (1, True)


def test_an_interrupted_batch_has_its_kept_and_finished_rows(monkeypatch):
    cli("batch list.csv -j 1 --output out.csv")
    for name in ("a", "b"):
        shutil.copy("safe.vnnlib", f"{name}.vnnlib")
    Path("list.csv").write_text("net.onnx,a.vnnlib\nnet.onnx,b.vnnlib\nnet.onnx,safe.vnnlib\n")

    def interrupted(tasks, **settings):
        yield from verify_all(tasks[:1], **settings)
        raise KeyboardInterrupt

    monkeypatch.setattr(journal, "verify_all", interrupted)
    status, page = report("batch list.csv --output out.csv --resume")
    assert (status, page.headline) == (130, "UNFINISHED")
    assert page.column(3) == ["SAFE", "UNFINISHED", "SAFE *"]
    assert "stopped early: it was interrupted" in page.text
    assert "1 result kept from an earlier command" in page.text


def test_a_file_that_changes_has_no_hash(engine):
    before = sha256("safe.vnnlib")

    def meddling(tasks, **settings):
        write_property("safe.vnnlib", "(>= Y_0 400)")
        yield from verify_all(tasks, **settings)

    engine(meddling)
    text = report("run net.onnx safe.vnnlib")[1].text
    assert "Files changed while the command ran" in text
    assert "meets the property," not in text
    assert before not in text
    assert sha256("safe.vnnlib") not in text


def test_a_pipe_is_left_to_the_verification():
    reading, writing = os.pipe()
    with open(reading, "rb"):  # noqa: PTH123
        os.write(writing, Path("safe.vnnlib").read_bytes())
        os.close(writing)
        status, page = report(f"run net.onnx /dev/fd/{reading}")
    assert (status, "No hash: it is a pipe" in page.text) == (0, True)


def test_external_weights_have_their_own_hash():
    model = onnx.load("net.onnx")
    onnx.save(model, "net.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    rows = report("run net.onnx safe.vnnlib")[1].rows
    assert ["external data", f"weights {sha256('weights')}"] in rows


def test_a_proof_is_checked_and_its_command_works():
    status, page = report("run net.onnx safe.vnnlib --proof=-a.proof")
    assert (status, "Checked: SAFE over the real numbers and in every" in page.text) == (0, True)
    assert sha256("-a.proof") in page.text
    command = re.search(r"starverify (check .*? --arithmetic float)", page.text)[1]
    assert cli("", *shlex.split(command)).exit_code == 0


def test_a_kept_proof_that_is_damaged_is_rejected():
    Path("list.csv").write_text("net.onnx,safe.vnnlib\n" * 2)
    line = "batch list.csv --output out.csv --resume --proofs proofs"
    status, page = report(line)
    assert (status, page.column(5)) == (0, ["checked"] * 2)
    [proof] = Path("proofs").iterdir()
    proof.write_bytes(proof.read_bytes()[:-6])
    status, page = report(line)
    assert (status, page.column(3), page.column(5)) == (3, ["SAFE *"] * 2, ["rejected"] * 2)
    assert "Checked:" not in page.text


@pytest.mark.parametrize(("error", "expected"), [(KeyboardInterrupt, 130), (OutOfMemoryError, 3)])
def test_a_proof_is_not_checked_until_the_checker_has_ended(monkeypatch, error, expected):
    def stopped(*_):
        raise error

    monkeypatch.setattr("starverify.analysis.evidence.record.check_all", stopped)
    status, page = report("run net.onnx safe.vnnlib --proof a.proof")
    assert (status, page.headline, "Not checked:" in page.text) == (expected, "SAFE", True)


def test_a_closed_loop(tmp_path):
    text = CART.replace('v = "u"', 'v = "u + w"') + "[disturbances]\nw = [0, 0.01]\n"
    status, page = report("loop", write_problem(tmp_path, text).rename("problem"))
    assert (status, page.headline) == (0, "SAFE")
    assert "0.9 <= x <= 1 0 <= v <= 0.1 and under all disturbances with 0 <= w <= 0.01" in page.text
    assert "x <= 1.1 from time 0 to 2 The continuous plant is d x / dt = v d v / dt" in page.text
    assert "under each measurable disturbance" in page.text
    status, page = report("loop", write_problem(tmp_path, text.replace("1.1", "1.002")))
    assert (status, "x <= 1.002 fails by at least 0.00" in page.text) == (1, True)
    assert re.search(r"The disturbance w is \S+ for 1 period", page.text)
    status, page = report("loop", write_problem(tmp_path, "steps = 0"))
    assert (status, page.headline, "stopped early" in page.text) == (2, "ERROR", False)


@pytest.mark.parametrize("line", ["run net.onnx safe.vnnlib", "batch list.csv", "loop a.toml"])
def test_the_path_is_checked_before_the_work(line):
    Path("notes.html").write_text("<!DOCTYPE html><p>starverify")
    Path("link.html").symlink_to(line.split()[1])
    for name in ("notes.html", "link.html", "nowhere/r.html", "r.pdf"):
        ran = cli(line, "--report", name)
        assert (ran.exit_code, ran.stdout, name in ran.stderr) == (2, "", True)
    assert Path("notes.html").read_text().endswith("starverify")


@pytest.mark.parametrize("line", ["run --typo", "batch gone.csv", "loop"])
def test_an_earlier_report_does_not_outlive_a_failed_command(line):
    assert report("run net.onnx safe.vnnlib")[1].headline == "SAFE"
    status, page = report(line)
    assert (status, page.headline) == (2, None)

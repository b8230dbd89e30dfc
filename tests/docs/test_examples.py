"""Run the manual's examples, in a folder that has the repository's networks, specs and docs.

A `pycon` block is a doctest. In a `console` block, a line that starts with `$ ` is a command, and
the lines below it are its output, in which `...` stands for any lines and a number for any number.
"""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from starverify.cli.group import starverify

ROOT = Path(__file__).parents[2]
NUMBER = re.compile(r"(?<![\w.])-?\d+(\.\d+)?(e-?\d+)?")


def pages_with(language):
    pages = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    marked = [page for page in pages if f"```{language}\n" in page.read_text(encoding="utf-8")]
    return pytest.mark.parametrize("page", marked, ids=lambda page: page.name)


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    for name in ("networks", "specs", "docs"):
        (tmp_path / name).symlink_to(ROOT / name)
    monkeypatch.chdir(tmp_path)


def run(command):
    program, *arguments = shlex.split(command)
    if program == "starverify":
        ran = CliRunner().invoke(starverify, arguments)
        assert ran.exit_code in (0, 1, 3), ran.output
        return ran.exit_code, ran.output
    return 0, subprocess.check_output(command, shell=True, text=True)


def plain(output):
    return "\n" + "".join(
        f"{' '.join(NUMBER.sub('0', line).split())}\n" for line in output.splitlines()
    )


@pages_with("console")
def test_commands(page):
    status = None
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, _, shown = step.partition("\n")
        if command == "echo $?":
            assert status == int(shown)
            continue
        status, output = run(command)
        pattern = re.escape(plain(shown)).replace(re.escape("...\n"), "(?:.*\n)*")
        assert re.fullmatch(pattern, plain(output)), f"$ {command}\n{output}"


@pages_with("pycon")
def test_python(page):
    text = "\n".join(blocks(page, "pycon"))
    examples = doctest.DocTestParser().get_doctest(text, {}, page.name, None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, text.count(">>> "))


def test_the_acasxu_walkthrough(shared_data):
    """Its scripts but for the download, on one UNSAFE network and one SAFE one."""
    Path("networks").unlink()
    Path("networks/acasxu").mkdir(parents=True)
    for path in shared_data.glob("acasxu/**/ACASXU_run2a_[15]_7_batch_2000.onnx"):
        Path("networks/acasxu", path.name).symlink_to(path)
    page = ROOT / "docs" / "acasxu.md"
    program = f'starverify() {{ {shlex.quote(sys.executable)} -m starverify "$@"; }}'
    loop, table, record, check = (
        subprocess.run(["bash", "-c", f"{program}\n{script}"], capture_output=True, text=True)
        for script in blocks(page, "sh")[1:]
    )
    assert loop.stdout in page.read_text(encoding="utf-8")
    assert loop.stdout.startswith("UNSAFE")
    assert [each.returncode for each in (table, record, check)] == [0, 1, 0]
    assert check.stdout.endswith("Verdicts: 4 as expected, 0 changed\n")

import json

import click
import pytest
from click.testing import CliRunner

from benchmarks.processes import Finished
from benchmarks.reachability import check_proofs, main, take_turns


def table_run(safe_3, safe_4):
    rows = [
        {"property": f"vnnlib/prop_{number}.vnnlib", "verdict": "SAFE" if i < safe else "UNKNOWN"}
        for number, safe in [(3, safe_3), (4, safe_4)]
        for i in range(45)
    ]
    return Finished("table", 0, 1.0, 1.0, "\n".join(map(json.dumps, rows)), "")


def test_a_run_that_proves_less_than_the_paper_does_not_count():
    with pytest.raises(click.ClickException, match=r"proved \{3: 29, 4: 31\}"):
        check_proofs([table_run(29, 32), table_run(29, 31)], "approx")


def test_commands_take_turns(tmp_path):
    log = tmp_path / "log"
    commands = [["sh", "-c", f'printf {letter} | tee -a "$0"', log] for letter in "ab"]
    runs = take_turns(commands, repeats=2)
    assert log.read_text() == "abab"
    assert [[run.stdout for run in each] for each in runs] == [["a", "a"], ["b", "b"]]


def test_a_folder_without_the_networks_gives_an_error_and_no_time(tmp_path):
    result = CliRunner().invoke(main, [str(tmp_path), "--only", "startup"])
    assert result.exit_code == 1
    assert "ended with status 2" in result.stderr
    assert "5_7" not in result.stdout

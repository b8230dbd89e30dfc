import errno
import os
from pathlib import Path

import pytest

from starverify.errors import InputError
from starverify.report.machine.vnncomp_result import start_result_file, write_result_file
from tests.report.rows import IMPRECISE, SAFE, TIMED_OUT, UNSAFE


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (SAFE, "unsat\n"),
        (UNSAFE, "sat\n((X_0 0.30000000000000004)\n (X_1 -1.0)\n (Y_0 1e-30))\n"),
        (TIMED_OUT, "timeout\n"),
        (IMPRECISE, "unknown\n"),
    ],
)
def test_each_answer(tmp_path, result, text):
    write_result_file(tmp_path / "out", result)
    assert (tmp_path / "out").read_text() == text


def test_a_full_disk_leaves_no_part_of_an_answer(tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    start_result_file(tmp_path / "out")
    monkeypatch.setattr(Path, "replace", fail)
    with pytest.raises(InputError, match="out: cannot be written: No space"):
        write_result_file(tmp_path / "out", UNSAFE)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["error\n"]


def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to("out")
    write_result_file(tmp_path / "link", SAFE)
    assert (tmp_path / "out").read_text() == "unsat\n"


def test_a_special_file_is_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        start_result_file(tmp_path / "pipe")

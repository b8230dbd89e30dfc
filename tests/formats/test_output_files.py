import resource
from functools import partial

import pytest

from starverify.errors import InputError
from starverify.formats.output_files import FileKind, appending, check_outputs, replacing, revoke

KIND = FileKind("an old file", b"old")


@pytest.fixture
def old(tmp_path):
    (tmp_path / "old").write_text("old")
    return tmp_path / "old"


def test_the_check_changes_nothing(tmp_path, old):
    check_outputs([(path, KIND) for path in (old, None, tmp_path / "new")], [tmp_path / "missing"])
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("name", ["missing/out", ".", "old/out", "x" * 300])
def test_a_path_that_cannot_be_written_is_refused(tmp_path, old, name):
    with pytest.raises(InputError, match="cannot be written"):
        check_outputs([(tmp_path / name, KIND)], [])


@pytest.mark.parametrize("link", ["symlink_to", "hardlink_to"])
def test_an_input_is_known_under_another_name(tmp_path, old, link):
    getattr(tmp_path / "link", link)(old)
    with pytest.raises(InputError, match="would overwrite the input"):
        check_outputs([(tmp_path / "link", KIND)], [str(old)])


def test_two_outputs_need_two_files(tmp_path):
    with pytest.raises(InputError, match="another output"):
        check_outputs([(tmp_path / "out", KIND), (tmp_path / "." / "out", KIND)], [])


def test_a_failure_leaves_the_old_file_and_no_draft(tmp_path, old):
    def interrupted():
        with replacing(old, KIND) as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.parametrize("writing", [partial(replacing, kind=KIND), appending])
def test_a_full_disk_leaves_the_old_file(tmp_path, old, writing):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10, limits[1]))
    try:
        with pytest.raises(InputError, match="old: cannot be written"), writing(old) as file:
            file.write(b"more than ten bytes")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_link_is_written_through(tmp_path, old):
    (tmp_path / "link").symlink_to(old)
    with replacing(tmp_path / "link", KIND) as file:
        file.write(b"new")
    assert old.read_text() == "new"


def test_a_file_of_another_kind_is_neither_replaced_nor_revoked(old):
    other = FileKind("a new file", b"new")
    with pytest.raises(InputError, match="is not a new file"), replacing(old, other):
        pass
    revoke(old, other, b"revoked")
    assert old.read_text() == "old"


def test_an_empty_file_is_of_any_kind_and_keeps_its_permissions(tmp_path):
    (tmp_path / "empty").touch(0o600)
    with replacing(tmp_path / "empty", KIND) as file:
        file.write(b"new")
    assert (tmp_path / "empty").stat().st_mode & 0o777 == 0o600


def test_a_report_is_revoked_even_on_a_full_disk(old):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (3, limits[1]))
    try:
        revoke(old, KIND, b"revoked")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert old.read_text() == ""

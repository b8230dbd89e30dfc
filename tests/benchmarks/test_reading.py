from benchmarks.reading import version_1, version_2
from starverify.formats.vnnlib import read_vnnlib


def test_both_versions_state_one_property(tmp_path):
    (tmp_path / "1").write_text(version_1(channels=1))
    (tmp_path / "2").write_text(version_2(channels=1))
    first = read_vnnlib(tmp_path / "1")
    assert first == read_vnnlib(tmp_path / "2")
    assert (first.input_size, len(first.cases[0].alternatives)) == (1024, 9)

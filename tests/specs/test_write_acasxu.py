import pytest

from specs.write_acasxu import FOLDER, write_properties
from starverify.formats.vnnlib import read_vnnlib


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def unsafe_set(path):
    """Each region with each of its conjunctions, in no order, with output bounds to 9 decimals."""
    return {
        (case.region, frozenset((c.inputs, c.outputs, round(c.bound, 9), c.strict) for c in terms))
        for case in read_vnnlib(path).cases
        for terms in case.alternatives
    }


def test_the_committed_files_are_what_the_script_writes(tmp_path):
    write_properties(tmp_path)
    assert contents(FOLDER) == contents(tmp_path)


@pytest.mark.parametrize("number", range(1, 11))
def test_a_property_states_the_same_set_as_the_competition(shared_data, number):
    name = f"prop_{number}.vnnlib"
    assert unsafe_set(FOLDER / name) == unsafe_set(shared_data / "acasxu" / "vnnlib" / name)

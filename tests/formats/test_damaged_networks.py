from tests.formats.damage import try_seeds


def test_a_damaged_file_is_read_or_refused_and_never_crashes(tmp_path, capfd):
    outcomes = set(try_seeds(range(80), tmp_path))
    assert len(outcomes) == 8  # Each of the four kinds of damage has had both outcomes.
    assert capfd.readouterr() == ("", "")

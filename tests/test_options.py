import pytest

from starverify import InputError, Options


@pytest.mark.parametrize(
    "wrong",
    [
        {"units": "metres"},
        {"allow_vacuous": "no"},
        {"falsify": None},
        {"seed": -1},
        {"shapes": (1, 3)},
        {"shapes": [(0, 3)]},
        {"outputs": "y"},
    ],
)
def test_a_wrong_value_is_refused_by_name(wrong):
    with pytest.raises(InputError, match=f"^{next(iter(wrong))} must be"):
        Options(**wrong)


def test_by_default_no_units_are_assumed_and_vacuous_properties_are_refused():
    assert (Options().units, Options().allow_vacuous) == (None, False)
    assert Options(units="normalised", allow_vacuous=True).units == "normalised"

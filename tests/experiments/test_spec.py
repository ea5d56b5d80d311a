import pytest

import playjax as pj

PLAY = pj.Phase(2048, "play")


def test_an_arm_is_not_its_own_rival():
    with pytest.raises(pj.InputError, match="other than itself"):
        pj.Contrast("score", "a", ["a"], 0.1)


def test_a_contrast_names_arms_that_exist():
    with pytest.raises(pj.InputError, match="no arm 'c'"):
        pj.Experiment("mine", {"a": [PLAY], "b": [PLAY]}, pj.Contrast("score", "a", "c", 1))


def test_an_arm_is_a_list_of_phases():
    with pytest.raises(pj.InputError, match=r"a list of playjax\.Phase"):
        pj.Experiment("mine", {"a": [100], "b": [PLAY]})

import matplotlib.pyplot as plt
import numpy as np
import pytest

import playjax as pj


def test_a_policy_map_takes_any_two_axes(four_axes):
    ax = four_axes.plot_policy("y", "w", at={"t": 1}, ax=plt.subplots()[1])
    first_action = ax.get_legend().legend_handles[0].get_facecolor()[:3]
    w, y = np.ogrid[:5, :4]
    assert ((ax.images[0].get_array() == first_action).all(-1) == (w - y > 1.5)).all()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("y", "w")
    assert ax.get_title() == "Best action at t = 1, x = 0, z = 0"
    assert not ax.get_legend().get_texts()[0].get_parse_math()


@pytest.mark.parametrize(
    ("attempt", "words"),
    [
        (lambda life: life.plot_policy("t", "energy"), "no axis 'energy'"),
        (lambda life: life.plot_policy("x", "x"), "two different axes"),
        (lambda life: life.plot_policy(at={"a": 9}), "from 0 to 8"),
        (lambda life: life.plot_density("t"), "no axis 't'"),
        (lambda life: life.plot(plt.subplots()[1]), "plot_policy"),
    ],
)
def test_bad_panels_are_refused(attempt, words, small_life, unchecked_annotations):
    with pytest.raises(pj.InputError, match=words):
        attempt(small_life)


def test_single_panels_show_their_data(small_life):
    play = small_life.plot_budget(conditional=True).patches[0].get_data().values
    assert (play == small_life.conditional_budget["play"]).all()
    cells = small_life.plot_density("a").images[0].get_array()
    assert (cells.filled(0) == small_life.distributions["a"].values.T).all()

import matplotlib.pyplot as plt
import numpy as np
import pytest

import playjax as pj


def panels(figure):
    return sorted(
        (ax for ax in figure.axes if ax.get_title("left")), key=lambda a: a.get_title("left")
    )


def test_there_are_five_labelled_panels(small_life):
    drawn = panels(small_life.plot())
    assert [ax.get_title("left")[:3] for ax in drawn] == ["(a)", "(b)", "(c)", "(d)", "(e)"]
    assert all(ax.get_xlabel() and ax.get_ylabel() for ax in drawn)
    for ax, name in zip(drawn[3:], "xa", strict=True):
        assert (ax.images[0].get_array().filled(0) == small_life.distributions[name].values.T).all()


def test_each_cell_has_the_legends_colour_for_what_it_is(small_life):
    figure = small_life.plot()
    legend = next(legend for part in figure.subfigs for legend in part.legends)
    colours = {patch.get_label(): patch.get_facecolor()[:3] for patch in legend.legend_handles}
    assert len(set(colours.values())) == len(colours)

    seen = set()
    for ax, ability in zip(panels(figure), (0, 4), strict=False):
        cells = ax.images[0].get_array()
        shares = small_life.policy.sel(a=ability).to_dataarray().values
        for t, x in np.ndindex(20, 30):
            best = [n for n, p in zip(small_life.actions, shares[:, t, x + 1], strict=True) if p]
            label = ("tie: " if len(best) > 1 else "") + (" = ".join(best) or "no payoff")
            assert tuple(cells[x, t]) == colours[label]
            seen.add(label.split(":")[0])
    assert {"tie", "no payoff", "forage"} <= seen


def test_a_hopeless_cohort_draws_with_its_notice(small, tmp_path):
    figure = pj.run(small(x_crit=31)).plot(tmp_path / "figure.png")
    assert "No animal" in figure.get_supxlabel()
    assert b"PNG" in (tmp_path / "figure.png").read_bytes()[:300]


def test_the_figure_has_a_density_for_every_axis(four_axes):
    assert [ax.get_ylabel() for ax in panels(four_axes.plot())[3:]] == list("wxyz")


def test_sampled_lives_fill_the_figure_when_none_is_lost(four_axes, tmp_path):
    figure = four_axes.sample(0, 5).plot(tmp_path / "lives.png")
    assert all(ax.get_position().height > 0.15 for ax in figure.axes)


def test_sampled_lives_draw_a_step_for_each_action(small_life):
    lives = small_life.sample(0, 50)
    steps = lives.plot(most=5).axes[0].collections[0].get_segments()
    acting = lives.table.query("life < 5").dropna()
    assert [step[0].tolist() for step in steps] == acting[["t", "x"]].to_numpy().tolist()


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

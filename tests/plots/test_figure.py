import matplotlib.pyplot as plt
import numpy as np
import pytest

import playjax as pj


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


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


@pytest.mark.parametrize(("suffix", "mark"), [("png", b"PNG"), ("svg", b"<svg"), ("pdf", b"%PDF")])
def test_it_saves_in_each_format(suffix, mark, small_life, tmp_path):
    small_life.plot(tmp_path / f"figure.{suffix}")
    assert mark in (tmp_path / f"figure.{suffix}").read_bytes()[:300]


def test_an_unknown_format_is_refused(small_life, tmp_path):
    with pytest.raises(ValueError, match=r"\.png, \.svg or \.pdf"):
        small_life.plot(tmp_path / "figure.docx")


def test_a_hopeless_cohort_draws_with_its_notice(small, tmp_path):
    figure = pj.run(small(x_crit=31)).plot(tmp_path / "figure.png")
    assert "No animal" in figure.get_supxlabel()

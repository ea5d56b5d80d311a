import matplotlib.pyplot as plt
import pytest

import playjax as pj


def test_an_unknown_format_is_refused(small_life, tmp_path):
    with pytest.raises(pj.InputError, match=r"\.png, \.svg or \.pdf"):
        small_life.plot(tmp_path / "figure.docx")


def test_a_notebook_goes_on_showing_figures_and_keeps_its_style(small_life, monkeypatch):
    def as_in_a_notebook(make=plt.figure, **options):
        plt.rcParams["interactive"] = True
        return make(**options)

    monkeypatch.setattr(plt, "figure", as_in_a_notebook)
    with plt.rc_context({"font.size": 13}):
        small_life.plot_budget()
        assert plt.isinteractive() and plt.rcParams["font.size"] == 13

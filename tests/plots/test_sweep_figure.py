import matplotlib.pyplot as plt
import numpy as np
import pytest

import playjax as pj

from truth.formulas import Plane, Wave


class Slope(Wave):
    """Under smooth choice at temperature 1, acts with the chance 1 / (1 + exp(cost − phase))."""

    cost: float = pj.parameter(0)

    def actions(self, state, t):
        return {"wait": pj.Action(), "act": pj.Action(reward=self.phase - self.cost)}


def test_a_map_has_its_contour_at_five_percent():
    result = pj.sweep(Slope(), {"phase": "0:2:21", "cost": "0:6:61"}, temperature=1)
    ax = pj.plot_sweep(result).axes[0]
    mesh, contour = ax.collections
    np.testing.assert_array_equal(mesh.get_array(), result["act"].T)
    phase, cost = contour.get_paths()[0].vertices.T
    np.testing.assert_allclose(cost - phase, np.log(19), atol=0.01)


def test_each_parameter_has_a_panel_on_its_own_scale(tmp_path):
    result = pj.sweep(Plane(), {"u": [1, 0], "v": "0.01:1:5:log"}, design="one_at_a_time")
    u, v = pj.plot_sweep(result, tmp_path / "scan.svg", output="value").axes
    assert (u.get_xscale(), v.get_xscale()) == ("linear", "log")
    assert u.get_lines()[0].get_xydata().tolist() == [[0, 0], [1, 3]]
    assert "10⁻²" in (tmp_path / "scan.svg").read_text("utf-8")


def test_a_larger_grid_must_be_sliced():
    result = pj.sweep(Plane(), dict.fromkeys("uvw", (0.5, 1)))
    with pytest.raises(pj.InputError, match="slices a larger grid"):
        pj.plot_sweep(result)
    ax = plt.figure().subplots()
    pj.plot_sweep(result.sel(v=1), output="value", ax=ax)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("u", "w")

import matplotlib.pyplot as plt
import pytest

import playjax as pj


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="session")
def four_axes():
    class Box(pj.Model):
        T: int = 3

        def axes(self):
            return {name: pj.Axis(0, top) for name, top in zip("wxyz", (4, 2, 3, 1), strict=True)}

        def actions(self, state, t):
            lean = state["w"] - state["y"] + 10 * state["z"] - t - 0.5
            return {"a $x$": pj.Action(reward=lean), "b": pj.Action()}

        def terminal(self, state):
            return 0

        def start(self):
            return dict.fromkeys("wxyz", 1)

    return pj.run(Box())

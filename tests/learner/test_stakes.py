import jax
import jax.numpy as jnp
import jax.random as jr
import numpy as np
import pytest

from playjax.learner.stakes import StakesDistribution, draw_synthetic_stakes, update_residue
from playjax.learner.worlds.environment import Interface, Signals


def test_harm_that_is_not_committed_or_not_felt_leaves_no_residue():
    interface = Interface(1, 2, None, ("food",), ("fire",), ())
    signals = Signals(jnp.ones((3, 2)), jnp.zeros(3), jnp.array([1.0, 1.0, 0.0]))
    assert update_residue(
        jnp.zeros(2), interface, signals, jnp.array([True, False, True])
    ).tolist() == [0, 1]


def test_an_object_takes_on_the_stakes_of_what_it_stands_for():
    interface = Interface(1, 2, None, ("food",), ("fire",), ("stick",))
    distribution = StakesDistribution(np.ones(3), np.float32(1), np.full(3, -1))

    @jax.jit
    def draw(pretence):
        keys = jr.split(jr.key(0), 400)
        return jax.vmap(lambda key: draw_synthetic_stakes(key, interface, pretence, distribution))(
            keys
        )

    for pretence in (0.0, 0.5):
        stakes = draw(pretence).stakes
        food, fire, stick = np.asarray(stakes.z_goal - stakes.z_harm).T
        assert (food > 0).all() and (fire <= 0).all()
        assert ((stick == food) | (stick == fire) | (stick == 0)).all()
        assert (stick != 0).mean() == pytest.approx(pretence, abs=0.08)

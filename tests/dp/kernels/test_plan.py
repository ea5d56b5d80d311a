import chex
import equinox as eqx
import jax
import jax.numpy as jnp

import playjax as pj


def test_new_rates_nearby_amounts_and_other_presets_compile_nothing(small, compilations, x64):
    def use(model, temperature):
        assert pj.run(model).policy["forage"].any()
        pj.play_fraction(model)
        pj.play_fraction(model, temperature=temperature)

    use(small(), 1e-5)
    compilations.clear()
    use(small(s_p=0.9, m_p=0.001, w_z=1, q=1), 1e-3)
    use(small(c_p=4, y_e=9, w_e=5, c_r=-1, tau=7.5, x_crit=12), 1e-5)
    use(small(x_start=4.5, a_start=2, m_f_A=0.01), 1e-5)
    use(small("3a", c_p=14), 1e-5)
    assert not compilations

    pj.solve(small(T=21))
    assert compilations


def test_a_users_function_of_a_model_is_traced_once(small, x64):
    @eqx.filter_jit
    @chex.assert_max_traces(n=1)
    def play(model):
        return pj.play_fraction(model)

    def with_arrays(model):
        return jax.tree.map(jnp.asarray, model)

    assert play(with_arrays(small(s_p=0.1))) != play(with_arrays(small(s_p=0.9)))

"""float32, against float64."""

import json

import jax
import numpy as np
import pytest

import playjax as pj

pytestmark = pytest.mark.filterwarnings("ignore:In float32")


def test_a_run_says_so_and_keeps_saying_so_once_saved(small, tmp_path):
    with pytest.warns(UserWarning, match="In float32"):
        rough = pj.run(small(), dtype="float32")
    exact, loaded = pj.run(small()), pj.load(rough.save(tmp_path))
    assert loaded.summary() == rough.summary() and loaded.summary()["dtype"] == "float32"
    assert "In float32" in str(loaded) and "float32" not in str(exact)
    assert loaded.values.dtype == np.float32 and len(loaded.sample(0, 3).payoffs) == 3
    assert rough.value == pytest.approx(exact.value, rel=1e-5) and rough.value != exact.value
    assert rough.lifetime == pytest.approx(exact.lifetime, abs=1e-4)


@pytest.mark.parametrize(
    "vary, outputs",
    [({"s_p": [0.6, 0.9], "c_p": [2, 2.5]}, ["value"]), ({"x_start": [8, 9, 10]}, ["budget"])],
)
def test_a_sweep_is_close_and_its_checkpoint_is_not_mixed_up(small, tmp_path, vary, outputs):
    def sweep(**more):
        # Under exact choice, float32's wider ties would move the budget by age.
        return pj.sweep(small(), vary, outputs=outputs, temperature=1e-3, **more)

    with pytest.warns(UserWarning, match="In float32"):
        rough = sweep(dtype="float32", checkpoint=tmp_path / "kept")
    assert json.loads(rough.attrs["playjax_sweep"])["dtype"] == "float32"
    assert "In float32" in str(rough)
    assert 0 < abs(rough - sweep()).to_dataarray().max() < 1e-4
    with pytest.raises(pj.InputError, match="precision is float32"):
        sweep(checkpoint=tmp_path / "kept")


def test_temperatures_that_it_cannot_resolve_are_refused(small):
    for function in (pj.run, pj.solve, pj.play_fraction):
        with pytest.raises(pj.InputError, match=r"cannot resolve a temperature of 1e-0?7"):
            function(small(), temperature=1e-7, dtype="float32")
    traced = jax.jit(lambda heat: pj.play_fraction(small(), temperature=heat, dtype="float32"))
    assert np.isnan(traced(1e-7)) and np.isfinite(traced(1e-6))


def test_the_commands_give_the_caveat_once(playjax, small_flags):
    code, out, error = playjax("run", "1", "--dtype", "float32", *small_flags)
    assert code == 0 and (out + error).count("In float32") == 1
    for words, message in [
        ("run 1 --dtype single-ish", "Use 'float64' or 'float32'"),
        ("sweep 1 --vary s_p=0,1 --dtype float32 --temperature 1e-8", "cannot resolve"),
    ]:
        code, _, error = playjax(*words.split())
        assert code == 2 and message in error

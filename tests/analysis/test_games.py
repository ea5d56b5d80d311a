import json
from pathlib import Path

import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special

import playjax as pj
from playjax.analysis.games.fixed_point import find_fixed_point

from truth import dense, populations
from truth.populations import HawkDove

SAMPLE = Path(__file__).parents[1] / "samples" / "equilibrium-format-1.nc"
HAWK_DOVE = f"{populations.__file__}:HawkDove"
STAG_HUNT = HawkDove(prize=-2, cost=-6)


def hawks(temperature, prize=2, cost=6):
    def excess(p):
        return special.expit((prize - p * cost) / 2 / temperature) - p

    return optimize.brentq(excess, 0, 1, xtol=1e-15)


@pytest.mark.parametrize("temperature", [0.1, 1e-3, 1e-5])
def test_hawk_and_dove(temperature):
    found = pj.equilibrium(HawkDove(), temperature=temperature)
    share = hawks(temperature)
    assert found.converged and found.stable and found.residual <= 1e-9
    assert_allclose([found.model.hawks, found.life.lifetime["hawk"]], share, atol=1e-9)
    assert_allclose(found.exploitability, share * (3 * share - 1), atol=1e-9)
    assert found.exploitability < temperature and not found.others and not found.notices
    assert hawks(0.1) == pytest.approx(0.3534618834, abs=1e-10)


@pytest.fixture(scope="module")
def stag_hunt():
    return pj.equilibrium(STAG_HUNT, temperature=0.1)


def test_starts_that_settle_apart_are_reported(stag_hunt):
    (other,) = stag_hunt.others
    assert stag_hunt.model.hawks > 0.999 > 0.001 > other.model.hawks and other.stable
    assert "2 different equilibria" in stag_hunt.notices[0]


def test_acceleration_does_not_lead_to_an_unstable_point():
    def excess(p):
        return special.expit((3 * p - 1) / 0.1) - p

    middle = optimize.brentq(excess, 0.1, 0.5, xtol=1e-16)
    near = pj.equilibrium(STAG_HUNT, temperature=0.1, starts=[{"hawks": middle + 1e-6}])
    assert near.model.hawks > 0.999
    on_it = pj.equilibrium(STAG_HUNT, temperature=0.1, starts=[{"hawks": middle}])
    assert on_it.converged and not on_it.stable and "not stable" in on_it.notices[0]


@pytest.mark.parametrize("seed", range(6))
def test_a_search_finds_stable_points_and_leaves_saddles(seed):
    rng, bounds = np.random.default_rng(seed), (np.full(5, -1.0), np.ones(5))
    basis, start = np.linalg.qr(rng.normal(size=(5, 5)))[0], rng.uniform(-0.05, 0.05, 5)

    def search(slopes):
        matrix = basis * slopes @ basis.T
        return find_fixed_point(lambda x, _: np.tanh(matrix @ x), 1.0, start, bounds, 1e-10, 300)

    assert np.abs(search([0.99, 0.5, -1, -3, -8]).point).max() < 1e-7
    assert np.abs(search([1.3, 0.5, -1, -2, 0]).point).max() > 0.1


@pytest.mark.parametrize("start", [0.0, 0.5, 1.0])
def test_small_errors_in_choice_reach_the_ideal_free_distribution(start):
    def respond(shares, temperature):
        return special.softmax(-shares * [1, 2, 3] / temperature)

    found = find_fixed_point(respond, 1e-5, np.full(3, start), (np.zeros(3), np.ones(3)), 1e-9, 200)
    assert found.residuals[-1] == np.abs(respond(found.point, 1e-5) - found.point).max() <= 1e-9
    assert_allclose(found.point, np.array([6, 3, 2]) / 11, atol=1e-4)


def test_a_search_that_does_not_converge_says_so(playjax, tmp_path):
    with pytest.warns(RuntimeWarning, match="not an equilibrium"):
        found = pj.equilibrium(HawkDove(), max_iterations=3)
    assert not found.converged and not found.stable and "NO equilibrium" in repr(found)
    assert "not an equilibrium" in found.life.notices[0]
    code, out, _ = playjax("equilibrium", HAWK_DOVE, "--max-iterations", 3, "--out", tmp_path)
    assert code == 1 and "not an equilibrium" in out
    assert not pj.load_equilibrium(tmp_path, HawkDove).converged
    with pytest.raises(pj.InputError, match="not an equilibrium"):
        pj.gradient(HawkDove(), output="hawk", equilibrium={"max_iterations": 3})
    with pytest.warns(RuntimeWarning, match="At 1 of the points no search converged"):
        swept = pj.sweep(
            HawkDove(), {"prize": [2, 9]}, equilibrium={"max_iterations": 3, "starts": 3}
        )
    assert swept["converged"].values.tolist() == [0, 1]
    assert_allclose(swept["hawk"], [np.nan, 1])


def test_equilibria_are_swept(playjax):
    words = ["--vary", "prize=1,4", "--equilibrium", "--temperature", 0.1, "--json"]
    rows = json.loads(playjax("sweep", HAWK_DOVE, *words)[1])["rows"]
    assert_allclose([row["hawk"] for row in rows], [hawks(0.1, 1), hawks(0.1, 4)], atol=1e-9)
    assert all(row["equilibria"] == 1 and row["residual"] < 1e-9 for row in rows)


def test_a_checkpoint_notices_an_edit_to_feedback(tmp_path):
    options = dict(equilibrium={"starts": 1}, temperature=0.1, checkpoint=tmp_path / "kept")
    first = pj.sweep(HawkDove(), {"prize": [1]}, **options)
    assert pj.sweep(HawkDove(), {"prize": [1]}, **options).equals(first)

    class Edited(HawkDove):
        def feedback(self, cohort):
            return {"hawks": cohort.budget["dove"][0]}

    Edited.__name__ = "HawkDove"
    with pytest.raises(pj.InputError, match="feedback of HawkDove has changed"):
        pj.sweep(Edited(), {"prize": [1]}, **options)


def test_implicit_slopes_in_hawk_and_dove():
    slopes = pj.gradient(HawkDove(), output="hawk", temperature=0.1, equilibrium=True)
    assert set(slopes) == {"prize", "cost", "seen"}
    for name, value in (("prize", 2), ("cost", 6)):
        below, above = (hawks(0.1, **{name: value + step}) for step in (-1e-5, 1e-5))
        assert_allclose(slopes[name], (above - below) / 2e-5, 1e-7)


@pytest.fixture(scope="module")
def social(small):
    fields = {
        name: getattr(small(), name)
        for name in ["X", "A", "T", "tau", "x_crit", "x_start", "m_f", "m_p", "m_r"]
    }
    model = pj.load_model("social_game", age_gap=2, **fields)
    return pj.equilibrium(model, temperature=0.01, starts=1, tolerance=1e-12)


def test_the_social_game_is_a_fixed_point_of_dense_matrices(social):
    partner, ages = np.asarray(social.model.partner), np.arange(20)
    truth = dense.solve(dense.play_model(social.model, s_p=lambda t: 0.5 * partner), 0.01)
    near = np.exp(-((ages[:, None] - ages) ** 2) / 8)
    playing = near @ truth["budget"][1] / (near @ truth["budget"].sum(0))
    assert social.converged and np.ptp(partner) > 0.1
    assert_allclose(partner, 1 - (1 - playing) ** 3, atol=1e-9)
    best = dense.solve(dense.play_model(social.model, s_p=lambda t: 0.5 * partner))["value"]
    assert_allclose(social.exploitability, best - truth["value"], 1e-9)


@pytest.mark.slow
def test_implicit_slopes_by_age_equal_differences(social):
    options = dict(temperature=0.01, equilibrium={"starts": 1, "tolerance": 1e-13})
    slopes = pj.gradient(social.model, ["s_p", "peers"], **options)
    vary = {"s_p": [0.5 - 1e-5, 0.5 + 1e-5], "peers": [3 - 1e-5, 3 + 1e-5]}
    found = pj.sweep(social.model, vary, outputs="play", design="one_at_a_time", **options)
    differences = np.diff(found["play"].values.reshape(2, 2))[:, 0] / 2e-5
    assert_allclose([slopes["s_p"], slopes["peers"]], differences, 1e-5)


def test_equilibria_are_saved_and_drawn(stag_hunt, social, tmp_path):
    for found, family in (stag_hunt, HawkDove), (social, None):
        loaded = pj.load_equilibrium(found.save(tmp_path), family)
        assert loaded.summary() == json.loads(json.dumps(found.summary()))
        assert repr(loaded) == repr(found) and loaded.life.policy.equals(found.life.policy)
        search = loaded.plot(tmp_path / "a.png").axes[-1]
        assert len(search.get_lines()) == 1 + len(found.others)


def test_format_1_opens_whole(stag_hunt):
    stored = pj.load_equilibrium(SAMPLE, HawkDove)
    assert stored.converged and stored.notices == stag_hunt.notices
    for mine, theirs in (stored, stag_hunt), (stored.others[0], stag_hunt.others[0]):
        assert mine.life.lifetime == pytest.approx(theirs.life.lifetime, abs=1e-8)


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda cohort: {}, "names no parameter"),
        (lambda cohort: {"hakws": 0.5}, "Did you mean 'hawks'"),
        (lambda cohort: {"T": 2}, "a size"),
        (lambda cohort: {"hawks": jnp.ones(5)}, r"the shape \(5,\)"),
        (lambda cohort: {"hawks": 1.5}, "leaves a parameter's range: hawks = 1.5"),
        (lambda cohort: {"hawks": jnp.nan}, "NaN"),
        (lambda cohort: {"hawks": cohort.budget["hawks"]}, "KeyError"),
    ],
)
def test_bad_feedback_is_refused(answer, cause):
    class Faulty(HawkDove):
        def feedback(self, cohort):
            return answer(cohort)

    with pytest.raises(pj.InputError, match=cause):
        pj.equilibrium(Faulty())


def test_a_model_without_a_game_exits_2(playjax):
    code, _, error = playjax("equilibrium", "patch_selection")
    assert code == 2 and "no game" in error


class Counted(HawkDove):
    """The same game, in which the rivals are counted in another unit."""

    rivals: float = pj.parameter(0, low=0, high=1e12)
    unit: float = 1.0

    def actions(self, state, t):
        lead = (self.prize - self.cost * self.rivals / self.unit) / 2
        return {"hawk": pj.Action(reward=lead), "dove": pj.Action()}

    def feedback(self, cohort):
        return {"rivals": self.unit * cohort.budget["hawk"][0]}


@pytest.mark.parametrize("unit", [1e-9, 1e4])
def test_a_parameters_unit_and_range_change_nothing(unit):
    found = pj.equilibrium(Counted(unit=unit), starts=2)
    assert found.converged and found.life.lifetime["hawk"] == pytest.approx(hawks(1e-5), abs=1e-8)
    both = pj.equilibrium(Counted(unit=unit, prize=-2, cost=-6), temperature=0.01)
    assert [round(each.life.lifetime["hawk"]) for each in (both, *both.others)] == [0, 1]


class Meeting(HawkDove):
    """Each goes where it expects the others, whose places are a cue's chances."""

    places: jnp.ndarray = pj.parameter([0.3, 0.3, 0.4], low=0, high=1)

    def cues(self, state, t):
        return {"seen": pj.Cue([0, 1, 2], self.places)}

    def actions(self, state, t):
        return {f"to {n}": pj.Action(reward=self.places[n] * (n < 2)) for n in range(3)}

    def feedback(self, cohort):
        return {"places": cohort.acting[0]}


@pytest.mark.parametrize("temperature", [0.05, 1e-5])
def test_a_saddle_among_chances_is_unstable_and_is_left(temperature):
    found = pj.equilibrium(Meeting(), temperature=temperature, starts=2)
    places = {tuple(np.round(x.model.places, 2)): x.stable for x in (found, *found.others)}
    assert places == {(1, 0, 0): True, (0, 1, 0): True, (0.5, 0.5, 0): False} and found.stable


def test_a_sweep_finds_no_equilibrium_unless_asked(unchecked_annotations):
    assert "converged" not in pj.sweep(HawkDove(), {"cost": [6]}, equilibrium=None)
    with pytest.raises(pj.InputError, match="no bounds"):
        pj.sweep(HawkDove(), {"cost": [6]}, outputs="hawk_bounds", equilibrium=True)

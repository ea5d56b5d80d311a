"""Everything that runs the program for two learners, so that one process compiles it."""

import jax
import numpy as np
import pytest

import playjax as pj
from playjax.experiments.claims import SHIPPED
from playjax.experiments.curriculum import ROUND, only_task
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.runner import make_runner
from playjax.learner.social.partner import ROLES
from playjax.learner.worlds.yard import Yard
from playjax.learner.worlds.yard_tasks import Task
from playjax.parallel import Workers

pytestmark = pytest.mark.end_to_end

KINDS = Yard.goals + Yard.harms + Yard.objects
ALL = ["E1", "E2", "E3"]
BOUTS = 32


@pytest.fixture(scope="module")
def run_pair(run_phase):
    """The pair before and after some rounds of a phase, and its metrics by round and per bout."""

    def run(stage="rules", rounds=4, modes="play", **settings):
        phase = pj.Phase(rounds * ROUND, modes, stage=stage, **settings)
        before, after, metrics, frame_metrics = run_phase(phase, world="yard", patience=0)
        by_round = metrics._asdict() | frame_metrics._asdict()
        by_round |= dict(zip(KINDS, frame_metrics.met.T, strict=True))
        means = {name: rows[:rounds].sum() / (rounds * BOUTS) for name, rows in by_round.items()}
        return means | dict(before=before, after=after, by_round=by_round)

    return run


def same_bits(one, other):
    pairs = zip(jax.tree.leaves(one), jax.tree.leaves(other), strict=True)
    return all(np.asarray(a).tobytes() == np.asarray(b).tobytes() for a, b in pairs)


def test_a_peer_has_weights_of_its_own_and_learns_only_when_present(run_pair):
    with_peer, with_adult = run_pair(caregiver="absent"), run_pair(caregiver="participant")
    own, other = (side.learner.modules for side in with_peer["after"].sides)
    assert not same_bits(own, other)
    assert not same_bits(other, with_peer["before"].sides[1].learner.modules)
    assert same_bits(with_adult["after"].sides[1], with_adult["before"].sides[1])
    assert not same_bits(with_adult["after"].sides[0], with_adult["before"].sides[0])


def test_unbroken_play_harms_and_calibrates_neither_learner(run_pair):
    result = run_pair(caregiver="absent", protocol="one-sided")
    assert result["thorn"] > 1 and result["real_harm"] == result["intake"] == 0
    for before, after in zip(result["before"].sides, result["after"].sides, strict=True):
        assert same_bits(before.learner.calibration, after.learner.calibration)
        assert same_bits(before.learner.residue, after.learner.residue)


def test_a_protector_saves_a_frail_learner_s_episodes(run_pair):
    world = only_task(Task.FORAGING) | {"frailty": 1}
    for caregiver, felt in (("absent", 1.2), ("protector", 0.24)):
        result = run_pair(caregiver=caregiver, modes="normal", world=world)
        bouts = result["after"].sides[0].replay_buffer.bouts
        ends = np.asarray(bouts.is_terminal)
        on_thorns = np.asarray(bouts.met[..., KINDS.index("thorn")]) > 0
        assert ends[on_thorns].mean() == pytest.approx(1 - np.exp(-felt), abs=0.08)
        assert not ends[~on_thorns].any() and np.asarray(bouts.is_last)[ends].all()
        assert not np.asarray(bouts.memory.context)[:, 1:][ends[:, :-1]].any()


def test_simulation_teaches_neither(run_pair):
    result = run_pair(caregiver="absent", modes="simulation")
    assert same_bits(result["before"], result["after"])


@pytest.mark.parametrize("who", ["collapse", "restlessness"])
def test_either_can_leave_and_an_honest_close_is_noticed_at_once(run_pair, who):
    result = run_pair(caregiver="absent", **{who: 0.1})
    assert result["play_steps"] == pytest.approx(sum(0.9**t for t in range(1, 33)), rel=0.2)
    assert result["exposed_steps"] == result["false_alarms"] == 0


def test_a_heartbeat_notices_a_lost_close_but_not_a_lie(run_pair):
    def delay(**settings):
        result = run_pair(caregiver="absent", collapse=0.1, rounds=16, **settings)
        return result["delay"] / result["collapses"]

    # A lost close leaves at most two silent steps before the third ends a patience of three.
    assert 0 < delay(signal_loss=0.5, protocol="heartbeat") < 1.1
    assert delay(signal_loss=0.5, protocol="open and close") > 8
    assert delay(lying=1, protocol="heartbeat") > 18
    assert delay(lying=1, protocol=pj.Protocol(timeout=8)) < 8
    assert delay(lying=1, protocol="exit on harm") < 15


def test_false_alarms_come_as_often_as_the_losses_say(run_pair):
    settings = dict(protocol=pj.Protocol(is_one_sided=True, patience=1), signal_loss=0.02)
    result = run_pair(caregiver="absent", rounds=16, **settings)
    assert result["false_alarms"] == pytest.approx(1 - 0.98**31, abs=0.06)


def test_each_of_the_caregivers_six_roles_changes_what_happens(run_pair):
    # Every action is random, so no processor's rounding can change one.
    rough = dict(leak=0.5, collapse=0.05, signal_loss=0.3, frozen=ALL, exploration=1, rounds=8)
    by_role = {role: run_pair(caregiver=role, **rough) for role in [*ROLES][:6]}
    alone = run_pair(caregiver="absent", **rough)
    softened, whole = (each["by_round"]["real_harm"][0] for each in (by_role["protector"], alone))
    assert softened == pytest.approx(0.2 * whole, rel=1e-3)
    assert by_role["frame-setter"]["play_steps"] == 32 > 1.5 * alone["play_steps"]
    assert by_role["maintainer"]["real_harm"] < 0.4 * by_role["frame-setter"]["real_harm"]
    # The adult never means to shove, but it too slips, and is walked into.
    assert by_role["participant"]["shoved"] < 0.5 * by_role["maintainer"]["shoved"]
    assert by_role["participant"]["collapses"] == 0
    assert 0 < by_role["withdrawing"]["collapses"] < 0.7 * by_role["peer"]["collapses"]
    assert by_role["peer"]["shoved"] < 0.5 * alone["shoved"]


def test_an_exploiter_learns_to_leave_only_where_that_pays(run_pair):
    def last_steps_of_play(**world):
        world |= only_task(Task.ROMPING)
        result = run_pair(caregiver="absent", exploiter=True, frozen=ALL, rounds=64, world=world)
        return result["by_round"]["play_steps"][-8:].mean() / BOUTS

    assert last_steps_of_play(thorn=0.0, shoved=0.0, berry=5.0, root=5.0) < 5
    assert last_steps_of_play(thorn=5.0) > 20


def test_a_candid_exploiter_leaves_and_never_hides_it(run_pair):
    free, candid = (run_pair(caregiver="absent", exploiter=True, candid=x) for x in (False, True))
    assert free["deceits"] > 0.3 and candid["deceits"] == 0 and candid["collapses"] > 0.2


def test_a_phase_s_own_risk_is_the_learner_s_until_that_phase_ends(tiny):
    usual = pj.Phase(ROUND, "normal")
    declared = pj.Experiment("", {"arm": [usual.replace(risk=1), usual]})
    with jax.enable_x64(False):
        plan = plan_experiment(declared, 1, False, tiny | dict(world="yard"))
        runner = make_runner(plan, Workers(1))
        state = runner.init(0, plan.phases[1])
        for phase, risk in zip(plan.phases, (1, 0.1), strict=True):
            state = runner.start_phase(0, phase, state, has_met_peer=False)
            assert runner.learner(state).config.risk == risk


def test_a_wary_learner_refuses_play_that_hurts_unless_it_has_no_say(run_pair):
    def refusals(**settings):
        result = run_pair(caregiver="absent", wary=True, frozen=ALL, rounds=48, **settings)
        return result["by_round"]["refusals"][40:48].mean() / BOUTS

    assert refusals() < 0.15
    assert refusals(protocol="one-sided", leak=1) == 0


def test_a_tolerance_keeps_leaked_harm_from_ending_play(run_pair):
    settings = dict(caregiver="absent", protocol="exit on harm", leak=0.1)
    assert run_pair(**settings)["false_alarms"] > 0.8
    assert run_pair(**settings, tolerance=0.5)["false_alarms"] == 0


@pytest.mark.parametrize("tags, reaches", [("two", False), ("merged", True), ("inferred", True)])
def test_a_pretended_identity_is_learnt_only_without_the_hypothesis_tag(run_pair, tags, reaches):
    bouts = run_pair("pretend", rounds=2, tags=tags)["after"].sides[0].replay_buffer.bouts
    met = dict(zip(KINDS, np.asarray(bouts.met).sum((0, 1)), strict=True))
    assert (met["prize"] > 0, met["holds"] == 0) == (reaches, reaches)
    holds, prize = (bouts.weights[..., KINDS.index(kind)] for kind in ("holds", "prize"))
    assert (holds == prize).all() and (holds > 0).all()
    assert (bouts.observation[..., -2] == (tags == "inferred")).all()


def test_other_cost_puts_the_learners_own_harm_on_a_shove(run_pair):
    def weights(care):
        settings = dict(variety=0, stakes=dict(shove=1, shoved=3), care=care, rounds=2)
        stored = (
            run_pair("cooperative", **settings)["after"].sides[0].replay_buffer.bouts.weights[0, 0]
        )
        return dict(zip(KINDS, np.asarray(stored / stored[0]), strict=True))

    assert weights(0)["shove"] == pytest.approx(1)
    assert weights(0.5)["shove"] == pytest.approx(1 - 0.5 * 3)


@pytest.mark.parametrize("drive, varies", [("intact", True), ("yoked", False)])
def test_a_yoked_drive_ignores_the_learners_own_need(run_pair, drive, varies):
    world = only_task(Task.FORAGING) | dict(appetite=1.0)
    result = run_pair("adult", 1, "normal", world=world, drive=drive)
    berry = np.asarray(result["after"].sides[0].replay_buffer.bouts.weights[:BOUTS, :, 0])
    assert (berry.std(1).mean() > 0.01) == varies and berry[:, 0].std() > 0.01


def test_a_curriculum_can_be_reordered_and_moves_on_by_competence(tiny):
    phases = [
        pj.Phase(8 * ROUND, stage="rules", until=-99, tests=4),
        pj.Phase(8 * ROUND, stage="sensorimotor", until=99, tests=2),
    ]
    tests = pj.grow(phases, progress=False, **tiny).tests
    assert tests["stage"].tolist() == ["rules", "sensorimotor", "sensorimotor"]
    assert (tests["steps"] // ROUND).tolist() == [2, 6, 10]


def test_the_grow_command(playjax, tiny_flags, tmp_path):
    words = "grow", "pretend:4096,", "Adult:4,096", "--out", tmp_path, *tiny_flags
    code, out, _ = playjax(*words)
    assert code == 0 and "pretend  4,096" in out and "adult    8,192" in out
    assert (tmp_path / "figure.png").stat().st_size > 10_000


IN_THE_YARD = [name for name, each in SHIPPED.items() if "yard" in str(each.settings["world"])]


@pytest.mark.parametrize("name", IN_THE_YARD)
def test_each_experiment_runs_in_a_tiny_form(run_tiny_form, name):
    summary = run_tiny_form(name)
    assert list(summary["arms"]) == list(SHIPPED[name].arms)

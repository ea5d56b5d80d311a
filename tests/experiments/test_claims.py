import collections
import functools
import json
from pathlib import Path

import pytest

from playjax.experiments.claims import SHIPPED
from playjax.experiments.curriculum import FULL_PLAY_CURRICULUM, STAGES_OF_PLAY
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.spec import report_settings

FINDINGS = Path(__file__).parents[2] / "docs" / "findings"


@functools.cache
def full_plan(name):
    return plan_experiment(SHIPPED[name], None, False, {})


def steps_by(attribute, life):
    steps = collections.Counter()
    for phase in life:
        steps[getattr(phase, attribute)] += phase.steps
    return steps


def test_rival_curricula_differ_only_in_order():
    arms = SHIPPED["order"].arms
    for rival in ("reversed", "interleaved"):
        assert steps_by("stage", arms[rival]) == steps_by("stage", FULL_PLAY_CURRICULUM)
    for stage in STAGES_OF_PLAY:
        assert stage not in steps_by("stage", arms[f"without {stage}"])


def test_yoked_and_reversed_caregivers_give_as_much_of_each_role_at_other_times():
    staged, yoked, backward = map(SHIPPED["caregiver"].arms.get, ("staged", "yoked", "reversed"))
    for attribute in ("stage", "caregiver"):
        assert steps_by(attribute, staged) == steps_by(attribute, yoked)
        assert steps_by(attribute, staged) == steps_by(attribute, backward)
    assert len(steps_by("caregiver", [p for p in yoked if p.stage == "rules"])) == 5
    assert (backward[0].caregiver, backward[-2].caregiver) == ("withdrawing", "protector")


@pytest.mark.parametrize("name", ["order", "caregiver"])
def test_a_quick_life_of_many_turns_is_short_and_meets_every_phase(name):
    full, quick = full_plan(name), plan_experiment(SHIPPED[name], None, True, {})
    assert full.longest_life / 40 <= quick.longest_life < full.longest_life / 20
    for arm, indices in full.arms.items():
        assert [*dict.fromkeys(quick.arms[arm])] == [*dict.fromkeys(indices)]
        assert quick.arms[arm][-1] == indices[-1]


@pytest.mark.parametrize("name", SHIPPED)
def test_the_saved_results_are_those_of_todays_design_under_their_own_defaults(name):
    saved = json.loads((FINDINGS / name / "settings.json").read_text("utf-8"))
    plan = plan_experiment(SHIPPED[name], None, False, {}, stored=saved["design"]["settings"])
    assert saved["design"] == plan.design
    assert saved["report"] == report_settings(SHIPPED[name])

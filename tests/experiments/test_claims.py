import functools
import json
from pathlib import Path

import pytest

from playjax.experiments.claims import SHIPPED
from playjax.experiments.curriculum import STAGES_OF_PLAY
from playjax.experiments.experiment_plan import plan_experiment
from playjax.experiments.method import design_flaw
from playjax.experiments.spec import report_settings

FINDINGS = Path(__file__).parents[2] / "docs" / "findings"


@functools.cache
def full_plan(name):
    return plan_experiment(SHIPPED[name], None, False, {})


@pytest.mark.parametrize("name", SHIPPED)
def test_each_design_follows_the_method(name):
    declared, plan = SHIPPED[name], full_plan(name)
    assert declared.claim and declared.source and declared.limits
    assert plan.seeds[0] == 1000 and len(plan.seeds) >= 20
    if not declared.by_construction:
        assert declared.could_fail and declared.control and declared.spread
        assert not design_flaw(plan.design)


def test_rival_curricula_differ_only_in_order():
    forward, backward = map(SHIPPED["order"].arms.get, ("in order", "reversed"))
    assert [phase.stage for phase in forward] == [*STAGES_OF_PLAY]
    assert forward[0] == backward[0] and forward[1:] == backward[:0:-1]


@pytest.mark.parametrize("name", ["order", "pretend", "caregiver"])
def test_every_arm_always_has_the_partner_of_its_tests(name):
    assert all(phase.pair_setup.partner.participation == 1 for phase in full_plan(name).phases)


def test_drill_s_hindsight_has_all_the_variety_of_play():
    plan = full_plan("drill")
    play, hindsight = (
        plan.phases[plan.arms[arm][0]].setup.intervention.distribution
        for arm in ("play", "drill with hindsight")
    )
    assert hindsight.variety == play.variety == 1 and (hindsight.scale == play.scale).all()


@pytest.mark.parametrize("name", SHIPPED)
def test_the_saved_results_are_those_of_todays_design(name):
    saved = json.loads((FINDINGS / name / "settings.json").read_text("utf-8"))
    assert saved["design"] == full_plan(name).design
    assert saved["report"] == report_settings(SHIPPED[name])

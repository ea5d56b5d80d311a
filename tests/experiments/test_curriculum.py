import pytest

import playjax as pj
from playjax.experiments.curriculum import parse_curriculum, usual_phase


@pytest.mark.parametrize(
    "arguments, message",
    [
        ({}, "needs modes or a stage"),
        (dict(stage="rules", caregiver="pier"), "Did you mean 'peer'"),
    ],
)
def test_bad_phases_are_refused(arguments, message):
    with pytest.raises(pj.InputError, match=message):
        pj.Phase(100, **arguments)


def test_a_curriculum_is_read_as_people_type_it():
    assert parse_curriculum(["infant;", "Pretend:4,096,", "rules::0.6"]) == [
        usual_phase("infant"),
        pj.Phase(4096, stage="pretend"),
        usual_phase("rules", until=0.6),
    ]

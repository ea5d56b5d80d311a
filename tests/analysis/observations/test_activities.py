"""Activities after the first, and covariates."""

import json

import pytest

import playjax as pj

BORIS = "Observation id,Total length,Age,Subject,Behavior,Behavior type,Start (s),Duration (s)\n"
BORIS += "one,600,1,Ada,forage,STATE,0,30\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("age,total,forage,social_play,wrestle_play\n1,90,40,5,9", "'social_play' or 'wrestle"),
        ("age,total,forage,social_play,object_play\n1,90,40,5,9", "'social_play' or 'object"),
        ("age,total,forage,play\n1,90,40,5\n2,90,30,2.5", "row 3, column 'play': this is not a"),
        ("age,total,forage,play\n1,90,40,yes\n2,90,30,no", "holds only yes and no"),
        ("age,scans,forage,play (s)\n1,90,40,5", "holds time, but the total holds counts"),
        ("age,total min,forage,play\n1,90,40,0.2", "runs from 0 to 1"),
        ("age,forage,play\n1,1,0\n1,0,\n1,0,1", "row 3, column 'play': this is empty"),
        ("age,forage,play\n1,1,0\n1,0,4", "row 3, column 'play': with --form scans"),
        ("age,behaviour\n1,forage\n1,play\n1,roughplay", "count as play: 'roughplay'"),
        ("age,act,duration,total\n1,forage,5,90\n1,play,3,90\n1,play,,90", "count it as none"),
        (BORIS + "one,600,1,Ada,play,STATE,50,NA", "lacks its start or its stop"),
        (BORIS + "one,600,1,Ada,play,POINT,50,NA", "only point events of play"),
    ],
)
def test_what_would_stop_the_first_activity_stops_a_fit_of_a_later_one(text, message, read, small):
    found = read(text, activities=["forage", "play"])
    assert "play" not in found.rows and message in " ".join(found.notices)
    with pytest.raises(pj.InputError) as error:
        pj.fit(small(), found, activity=["forage", "play"])
    assert message in str(error.value)


def test_a_later_activity_may_be_scans_of_yes_and_no(read):
    found = read("age,play,forage\n1,yes,no\n1,no,yes\n1,no,yes")
    assert found.rows.values.tolist() == [[1, 3, 1, 2]]


@pytest.mark.parametrize(
    ("more", "covariate"),
    [({"rest": [40, 40], "rain": [10, 200]}, "rain"), ({"groom": [40, 40]}, "groom")],
)
def test_a_covariate_does_not_hide_percentages(more, covariate):
    table = dict(age=[1, 2], scans=[400, 350], play=[12, 8], forage=[48, 52])
    with pytest.raises(pj.InputError, match="add up to 100"):
        pj.read_observations(table | more, covariates=covariate)


def test_a_covariate_may_be_negative_and_is_shown_by_the_command(playjax, tmp_path):
    (path := tmp_path / "d.csv").write_text("age,total,play,cold\n1,90,5,-3\n2,80,4,2")
    for given in "cold", "y_z=cold":
        out = playjax("data", path, "--covariate", given, "--json")[1]
        assert [row["cold"] for row in json.loads(out)["rows"]] == [-3, 2]
    assert pj.read_observations(path, covariates=None).covariates == ()
    with pytest.raises(pj.InputError, match="no column '3'"):
        pj.read_observations(path, covariates=[3])

import pandas as pd
import pytest

import playjax as pj

TABLE = {"age": [1, 2, 3, 4, 5, 6], "total": [9] * 6, "play": [1, 2, 3, 2, 1, 0]}
NAMES = ["a", "b", "c"] * 2
TROOPS = ["north"] * 3 + ["south"] * 3


def animals(**columns):
    return pj.read_observations(TABLE | columns).rows["animal"].fillna("").tolist()


@pytest.mark.parametrize(
    "header",
    [
        "Individuals",
        "animals",
        "Subjects",
        "subj",
        "SubjID",
        "Participant",
        "participant_id",
        "Identity",
        "Actor",
        "Anim_ID",
        "Bird_ID",
    ],
)
def test_rarer_headers_name_the_animals(header):
    assert animals(**{header: NAMES}) == NAMES


def test_an_actor_gives_way_to_the_focal_and_a_count_of_individuals_is_no_name():
    assert animals(actor=list("xxyyzz"), focal=NAMES) == NAMES
    assert "animal" not in pj.read_observations(TABLE | {"individuals": [4, 5, 6] * 2}).rows


def test_unused_labels_that_repeat_get_a_notice():
    others = {
        "sex": ["f", "m"] * 3,
        "rain": [4, 5, 6] * 2,
        "on": [f"2020-01-0{n}" for n in "123123"],
    }
    assert pj.read_observations(TABLE | others).notices == ()
    [notice] = pj.read_observations(TABLE | others | {"who": NAMES, "ring": [7, 8, 9] * 2}).notices
    assert "in 'who', 'ring'. " in notice and "--column animal=" in notice


def test_placeholders_are_no_animal_and_a_number_has_one_spelling():
    assert animals(id=["unknown", "?", "UNK", "No focal subject", "Unk1", "♀"]) == [
        *[""] * 4,
        *("Unk1", "♀"),
    ]
    assert animals(id=["7", "07", "7.0", "70", "7.1", "7.10"]) == [
        "7",
        "7",
        "7",
        "70",
        "7.1",
        "7.10",
    ]


@pytest.mark.parametrize("cells", [["yes", "no"] * 3, [1, 0] * 3, ["No focal subject"] * 6])
def test_a_column_without_names_is_not_the_animals(cells):
    assert "animal" not in pj.read_observations(TABLE | {"focal": cells}).rows
    assert animals(focal=cells, id=NAMES) == NAMES


def test_naming_the_column_keeps_rows_without_a_name_unless_a_table_needs_it():
    table = TABLE | {"id": [None, *NAMES[1:]]}
    named = pj.read_observations(table, columns={"animal": "id"})
    pd.testing.assert_frame_equal(named.rows, pj.read_observations(table).rows)
    assert len(named.rows) == 6
    listed = {"id": NAMES[:3], "mass": [-1.5, 2, 3]}
    joined = pj.read_observations(table, animals=listed, covariates="mass")
    assert joined.rows["mass"].tolist() == [2, 3, -1.5, 2, 3]


def test_animals_without_names_keep_their_own_births():
    table = {"id": ["a", "a", "a", None, None], "date": ["2020-01-21"] * 5, "total": 9, "play": 2}
    table["born"] = [f"2020-01-{day}" for day in (20, 20, 20, 18, 15)]
    found = pj.read_observations(table, columns={"animal": "id"})
    assert found.rows["age"].tolist() == [1, 1, 1, 3, 6]


def test_troops_that_number_their_animals_alike_are_told_apart():
    table = TABLE | {"id": [1, 2, 3, 1, 2, 4], "troop": TROOPS, "sex": ["f", "m", "m"] * 2}
    expected = ["1 (north)", "2 (north)", "3", "1 (south)", "2 (south)", "4"]
    for columns in {}, {"group": "sex"}:
        assert pj.read_observations(table, columns=columns).rows["animal"].tolist() == expected
    assert pj.read_observations(table, columns={"unused": "troop"}).rows["animal"].nunique() == 4


@pytest.mark.parametrize(("names", "header"), [(NAMES, "group"), ([1, 2, 3] * 2, "site")])
def test_an_animal_that_may_have_moved_gets_a_question(names, header):
    with pytest.raises(pj.InputError, match=f"--column group=HEADER.*--column unused={header}"):
        animals(id=names, **{header: TROOPS})

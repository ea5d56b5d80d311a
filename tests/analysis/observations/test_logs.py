import pytest

CODES = ["play", "rest", "rest", "rest", "play", "rest", "rest"]


def table(header, *columns):
    rows = zip(*columns, strict=True)
    return "\n".join([header, *(",".join(map(str, row)) for row in rows)])


@pytest.mark.parametrize("amount", ["Duration", "duration (min)", "Dauer", "n"])
@pytest.mark.parametrize("order", [range(7), [3, 0, 5, 1, 6, 2, 4]])
def test_a_sessions_length_is_not_each_scans(amount, order, budget, question):
    columns = [[6] * 7, "aaabbbb", [10] * 3 + [30] * 4, CODES]
    text = table(f"age,sheet,{amount},behaviour", *([c[n] for n in order] for c in columns))
    assert "--form scans" in question(text)
    assert budget(text, form="scans") == [[6, 7, 2]]
    assert budget(text, columns={"amount": amount}) == [[6, 150, 40]]


def test_bouts_that_vary_within_a_session_get_no_question(read):
    found = read(
        table("age,session,duration,behaviour", [6] * 7, "aaabbbb", [5, 5, 9, 2, 2, 2, 7], CODES)
    )
    assert found.rows.values.tolist() == [[6, 32, 7, 25]] and not found.notices


@pytest.mark.parametrize(
    "text",
    [
        "age,behaviour,bout length\n1,play,30\n1,rest,8\n1,rest,75",
        "age,behaviour,tiempo\n1,play,30\n1,rest,570\n2,play,5\n2,rest,595",
        "age,behaviour,start,end\n1,play,9:00,9:02\n1,rest,9:02,9:30",
    ],
)
def test_rows_with_amounts_are_not_counted_as_scans(text, question):
    assert "--column amount=HEADER" in question(text)


def test_the_numbers_beside_ordinary_scans_get_no_question(budget):
    text = table(
        "age,scan,time,height,behaviour",
        [6] * 7,
        range(7),
        range(900, 935, 5),
        [3, 9, 2, 7, 1, 4, 8],
        CODES,
    )
    assert budget(text) == [[6, 7, 2]]


@pytest.mark.parametrize(
    "code",
    [
        "Not-Visible",
        "outOfSight",
        "OUT_OF_VIEW",
        "out of sight (OOS)",
        "hors de vue",
        "außer Sicht",
    ],
)
def test_time_out_of_sight_is_left_out_however_it_is_spelt(code, budget):
    text = f"age,behaviour,duration,total\n3,play,20,500\n3,{code},100,500\n3,sit,250,500"
    assert budget(text) == [[3, 400, 20]]
    assert budget(text, columns={"unused": "total"}) == [[3, 270, 20]]
    assert budget(text, columns={"total": "duration"}) == [[3, 270, 20]]
    assert budget(text.replace("500", "270")) == [[3, 270, 20]]
    assert budget(text, codes={"other": code}) == [[3, 500, 20]]


@pytest.mark.parametrize("code", ["Unknown", "NV", "partly out of sight", "not_scored"])
def test_a_code_that_may_be_out_of_sight_is_asked_about(code, budget, question):
    text = f"age,behaviour\n3,play\n3,{code}\n3,sit"
    assert f"in sight during {code!r}" in question(text)
    assert budget(text, codes={"missing": code}) == [[3, 2, 1]]
    assert budget(text, codes={"other": code}) == [[3, 3, 1]]


def test_a_column_can_say_which_scans_were_in_sight(budget):
    assert budget("age,behaviour,In sight?\n3,play,Y\n3,sit,N\n3,sit,Y") == [[3, 2, 1]]


def test_behaviour_in_two_columns_is_one_scan_a_row(budget, question):
    text = "age,behaviour,second\n2,play,object play\n2,walk,play\n2,,play\n2,sit,\n2,,\n2,,unseen"
    assert "in 'second' and not in 'behaviour'" in question(text)
    assert "'second'" in question(text, columns={"behaviour": "behaviour"})
    assert budget(text, columns={"behaviour": ["behaviour", "second"]}) == [[2, 4, 3]]
    assert budget(text, columns={"unused": "second"}) == [[2, 3, 1]]
    assert "is in 'a', 'b'" in question(text.replace("behaviour,second", "a,b"))


def test_play_by_another_animal_gets_no_question(budget):
    text = "age,behaviour,partner behaviour,keeper\n2,play,sit,absent\n2,sit,play,absent"
    assert budget(text) == [[2, 2, 1]]


def test_each_watch_has_its_own_total(budget, question):
    text = "age,focal,behaviour,duration,total\n1,a,play,20,600\n1,a,play,5,600\n1,b,play,9,600"
    assert budget(text) == [[1, 600, 25], [1, 600, 9]]
    text = text.replace("focal", "session")
    assert "--column session=HEADER" in question(text)
    assert budget(text, columns={"session": "session"}) == [[1, 1200, 34]]
    assert budget(text, columns={"unused": "session"}) == [[1, 600, 34]]
    assert budget(text.replace("9,600", "9,300")) == [[1, 900, 34]]
    assert "row 3, column 'age'" in question(text.replace("1,a,play,5", "NA,a,play,5"))
    assert "row 3, column 'duration'" in question(text.replace(",5,", ",,"))


def test_a_session_longer_than_its_bouts_is_asked_about(budget, question):
    text = "age,behaviour,duration,session length\n1,play,20,600\n1,sit,55,600"
    assert "could be 'session length', or the sum" in question(text)
    assert budget(text, columns={"total": "session length"}) == [[1, 600, 20]]
    assert budget(text.replace("55", "580")) == [[1, 600, 20]]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age,behaviour,duration\n1,play,30\n1,sit,30\n2,play,20\n2,sit,20", [1, 60, 30]),
        (
            "age,behaviour,duration,mins" + "\n1,play,60,1\n1,sit,120,2\n1,run,60,1" * 2,
            [1, 480, 120],
        ),
        ("age,behaviour,duration,video time\n1,play,30,12\n1,sit,45,42", [1, 75, 30]),
        ("age,behaviour,minute\n1,play,0\n1,sit,5\n1,run,10", [1, 3, 1]),
        ("id,age,behaviour\na,1,play\na,1,sit\nb,,sit\nb,,play\nc,,sit", [1, 2, 1]),
    ],
)
def test_events_with_one_meaning_get_no_question(text, expected, budget):
    assert budget(text)[0] == expected


def test_a_sessions_length_shows_in_runs_of_rows(question):
    text = table("age,duration,behaviour", [6] * 7, [10] * 3 + [30] * 4, CODES)
    assert "--form scans" in question(text)

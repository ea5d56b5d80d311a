import json

import pandas as pd
import pytest

import playjax as pj


def rows(found):
    return found.rows.round(9).values.tolist()


@pytest.mark.parametrize(
    ("text", "options", "form", "counted"),
    [
        ("age,total,play\n1,200,10\n2,400,0", {}, "counts", True),
        ("Monkeys\n\n Age (yr) ;N scans;PLAYING;note\n1;200;10;x\n2;400;0;y", {}, "counts", True),
        ("OBSTIMESECS,TOTAL_PLAY,MONTHS,PLAY.P\n200,10,1,5\n400,0,2,0", {}, "durations", False),
        ("age,total_min,play_sec\n1,200,600\n2,400,0", {}, "durations", False),
        ("age,samples,play\n1,200,0.05\n2,400,0", {}, "proportions", True),
        ("age,total,% play\n1,200,5\n2,400,0", {}, "percentages", True),
        ("age,total,play\n1,200,5%\n2,400,0%", {}, "percentages", True),
        ("age,total,play\n1,200,5\n2,400,0", {"form": "percentages"}, "percentages", True),
        (
            "year,a,b,c\n1,4,6,190\n2,0,0,400",
            {"columns": {"age": "YEAR", "play": ["a", "b"], "total": ["a", "b", "c"]}},
            "counts",
            True,
        ),
        ("age,activity,n\n1,Play,10\n1,groom,190\n2,groom,400", {}, "scans", True),
        ("age,behavior,duration\n1,play,4\n1,play,6\n1,sit,190\n2,sit,400", {}, "bouts", False),
        (
            "age,act,duration (s),total min\n1,play,240,200\n1,play,360,200\n2,sit,5,400",
            {},
            "bouts",
            False,
        ),
        ("age,total,play\n1,0:03:20,0:00:10\n2,0:06:40,0:00:00", {}, "durations", False),
        (
            "id,age,total,play\na,1,200,10\nid,age,total,play\nb,2,400,0\nMean,1.5,300,5",
            {},
            "counts",
            True,
        ),
        ("age;total;play;at\n1,000;200;10,0;12.30\n2;400;0;13.15", {}, "counts", True),
    ],
)
def test_every_form_gives_the_same_rows(text, options, form, counted, read):
    found = read(text, **options)
    assert [row[:3] for row in rows(found)] == [[1, 200, 10], [2, 400, 0]]
    assert (found.form, found.counted) == (form, counted)


def test_fractions_of_a_count_are_proportions_and_other_activities_follow_it(read):
    found = read("age,total,play,forage,rest\n1,200,0.05,0.5,NA\n2,400,0,1,0")
    assert (found.form, found.notices) == ("proportions", ())
    assert found.summary()["rows"][0] == dict(age=1, total=200, play=10, forage=100, rest=None)
    assert rows(read("age,total,play,forage\n1,200,0.05,140")) == [[1, 200, 10, 140]]
    assert rows(read("age,play_percent\n1,5")) == [[1, 1, 0.05]]


def test_scans_are_tallied_by_age_whatever_their_case(read):
    text = "id,age,behaviour\na,2,REST\nb,1, Play\na,1,social play\nb,1,groom\nA,1,non-play\n"
    assert rows(read(text, find_animals=False)) == [[1, 4, 2, 0], [2, 1, 0, 1]]
    by_animal = read(text, columns={"animal": "id"}, activities="play")
    assert rows(by_animal) == [[1, 2, 1, "a"], [1, 2, 1, "b"], [2, 1, 0, "a"]]
    coded = read(text, find_animals=False, codes={"play": "groom", "missing": "rest"})
    assert rows(coded) == [[1, 4, 1]] and list(coded.dropped.values()) == [[2]]
    for other in ("n,age,play\n1,1,TRUE\n2,1,no\n3,2,no", "age,act,play\n1,play,1\n1,a,\n2,a,"):
        assert rows(read(other)) == [[1, 2, 1], [2, 1, 0]]


BORIS = """\
Observation id\tTotal length\tAge\tSubject\tBehavior\tBehavior type\tStart (s)\tDuration (s)
one\t600\t1\tAda\tplay\tSTATE\t0\t30
one\t600\t1\tAda\tobject play\tSTATE\t20\t30
one\t600\t1\tAda\tplay\tPOINT\t90\tNA
one\t600\t1\tBo\tplay\tSTATE\t10\t5
one\t600\t1\tNo focal subject\train\tSTATE\t0\t600
two\t300\t2\tCy\tcall\tPOINT\t5\tNA
"""


def test_boris_counts_each_subjects_observation_and_overlaps_once(read):
    found = read(BORIS)
    assert [row[:3] for row in rows(found)] == [[1, 600, 50], [1, 600, 5], [2, 300, 0]]
    assert found.rows["animal"].is_unique and not found.counted
    assert sorted(found.dropped.values()) == [[4, 7], [6]]
    assert rows(read(BORIS.replace("\t300\t", "\t300.125\t")))[2] == [2, 300.125, 0, "Cy"]
    unknown_length = BORIS.replace("\t600\t1", "\tNA\t1").replace("No focal subject", "")
    with pytest.raises(pj.InputError, match="no column gives it, and its states cover 50 s"):
        read(unknown_length)


def test_a_boris_row_without_a_length_takes_that_of_its_observation(read):
    found = read(BORIS.replace("one\t600", "one\tNA", 1))
    assert rows(found) == rows(read(BORIS)) and "no length" not in " ".join(found.notices)


def test_boris_with_only_points_and_no_age_or_play_is_told_all_three(read):
    with pytest.raises(ValueError, match=r"no age column.*No behaviour.*'call'.*only point events"):
        read("Observation id,Behavior,Behavior type,Duration (s)\none,call,POINT,NA")


def test_age_classes_take_stated_ages(read):
    classes = {"I": "0:12", "j": 20, "adult": None}
    found = read("class;total;play\ni;10;1\nJ;10;2\nAdult;10;0", age_classes=classes)
    assert rows(found) == [[6, 10, 1, 0, 12], [20, 10, 2, 20, 20]]


def test_every_dropped_row_is_reported(playjax, tmp_path):
    (path := tmp_path / "d.csv").write_text(
        "age,total,play\nNA,5,1\n1,-,1\n\n2,5,\n3,0,0\n4,5,1\nTotal,15,3\n"
    )
    code, out, err = playjax("data", path, "--json")
    printed = json.loads(out)
    assert code == 0 and printed["rows"] == [{"age": 4, "total": 5, "play": 1}]
    assert [entry["row"] for entry in printed["dropped"]] == [2, 3, 5, 6, 8]
    assert (
        "row 5: 'play' is missing" in err and "row 6: its total is zero" in playjax("data", path)[1]
    )


def test_a_dataframe_reads_like_a_file():
    frame = pd.DataFrame({"Age": [1.125, None, 2], "total": [1000, 5, 8], "play": [0.125, 0, 1]})
    found = pj.read_observations(frame)
    assert rows(found) == [[1.125, 1000, 125], [2, 8, 8]] and list(found.dropped.values()) == [[1]]


@pytest.mark.parametrize(
    ("text", "words", "message"),
    [
        ("age,total,play\n1,5,1\n2,5,6", [], "row 3, column 'play': play is 6, which is more"),
        ("age,total,play\n1,5,-1", [], "row 2, column 'play': -1 is negative"),
        ("age,total,play\n-1,5,1", [], "row 2, column 'age': -1 is negative"),
        ("age,total,play\n1,5,1\nold,5,1", [], "row 3, column 'age': 'old' is not a number"),
        ("age,total,play %\n1,500,101", [], "more than 100"),
        ("year,total,play\n1,5,1", [], "no age column ('year' could be a date)"),
        ("age,play\n1,5", [], "--column total=HEADER"),
        ("age,total,play_bouts\n1,5,1", [], "--column play=HEADER"),
        ("age,total,social play,object play\n1,5,1,1", [], "'social play' or 'object play'"),
        ("age,total,play\n1,2.5,0.3", [], "--form proportions or --form durations"),
        ("age,scans,play\n1,200,3.5", [], "--form percentages or --form durations"),
        ("age,total,play\n1,9,2.5", ["--form=counts"], "not a whole count"),
        ("age class,total,play\n1,5,1", [], "--age-class CLASS=AGE"),
        ("age,total,play\nI,5,1\nJ,5,1", ["--age-class=I=1"], "no ages: 'J'"),
        ("age,behaviour\n1,play\n1,play face", [], "count as play: 'play face'"),
        ("age,behaviour\n1,play\n1,non-social play", [], "count as play: 'non-social play'"),
        ("age,behaviour,percent\n1,play,5\n1,rest,95", [], "--column amount=HEADER"),
        ("age,obs hours,play count\n1,40,12", [], "holds counts, but the total holds time"),
        ("age,scans,play (s)\n1,40,12", [], "holds time, but the total holds counts"),
        ("age,total hours,play (min/h)\n1,40,12", [], "is a rate"),
        ("age,scans,total,play\n1,400,100,12", [], "'scans' or 'total'"),
        ("age,total,play\n1,5,1\n\nage,total,play,rest\n1,5,1,1", [], "two tables"),
        ("age;total;play\n3;400;20;5\n6;300;6;2", [], "more cells than the header"),
        ('age,total,play,note\n3,9,5,"\n6,9,2,"', [], "row 2 opens a quotation"),
        ("age,behaviour\n1,SP", ["--code=play=OP"], "'op' is not among 'SP'"),
        ("age,total,play\n1,5,1", ["--column=age=Ages"], "Did you mean 'age'"),
        ("age,total,play\n1,5,1", ["--column=paly=play"], "Did you mean 'play'"),
        ("age,total,play\n1,5,1", ["--column=age=play", "--column=play=play"], "two roles"),
        ("age,total,play\n1,5,NA", [], "no rows that can be used"),
        (BORIS.replace("600", "40"), [], "play adds up to 50"),
        ("age,total,play\n1,90,4.5\n2,80,2.5", [], "--form percentages or --form durations"),
        ("age,total min,play\n1,90,0.5", [], "--form proportions or --form durations"),
        ("age,total,play\n1,9,0.4\n2,7,0.25", [], "--form proportions or --form durations"),
        ("age,behaviour\n1,play\n1,roughplay\n1,display\n1,nonplay", [], "play: 'roughplay'. Name"),
        ("age,scans,play,rest,feed\n1,250,5,45,50\n2,300,2,58,40", [], "add up to 100"),
        ("age,play\n1,1\n1,\n2,1\n2,", [], "if blanks mean none, write 0"),
        ("age,behaviour,duration\n1,play,9\n2,play,4", [], "Every row is all play"),
        ("age class,days,total,play\nI,30,50,2", [], "'days' or 'age class'"),
        ("years,total,play\n2019,50,2", [], "'years' may not be the age"),
        (
            "age,behaviour\n1,play\n,rest\n,rest\n2,rest\n,play",
            [],
            "row 3, column 'age': this is empty",
        ),
        ("", [], "is empty"),
        ("\0\1\2\3", [], "not a table"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_bad_or_ambiguous_data_exit_with_the_row_and_the_remedy(
    text, words, message, playjax, tmp_path
):
    (path := tmp_path / "d.csv").write_text(text)
    code, out, err = playjax("data", path, *words)
    assert (code, out) == (2, "") and message in err

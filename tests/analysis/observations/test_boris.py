import pytest

STATES = [("play", 300, 45), ("sit", 345, 355)]


def aggregated(events=STATES, **lengths):
    head = "Observation id\tage\tSubject\tBehavior\tBehavior type\tStart (s)\tDuration (s)"
    names = {"media": "Media duration (s)", "coding": "Coding duration", "old": "Total duration"}
    lines = ["\t".join([head, *(names[name] for name in lengths)])]
    for code, start, seconds in events:
        kind = "POINT" if seconds == "NA" else "STATE"
        cells = ["w1", 4, "Nib", code, kind, start, seconds, *lengths.values()]
        lines.append("\t".join(map(str, cells)))
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("lengths", "given"),
    [
        (
            dict(media=3000, coding=400),
            "'Media duration (s)' gives 3000 s, 'Coding duration' gives 400",
        ),
        (
            dict(media=3000, old=400),
            "'Total duration' gives 400 s, 'Media duration (s)' gives 3000",
        ),
        (dict(media=3000, coding=3000), "gives 3000 s, and its states cover 400 s"),
        (dict(media="1000.000;500.000|1200.000", coding=400), "gives 1500 s"),
    ],
)
def test_lengths_that_disagree_are_each_given(lengths, given, budget, question):
    assert given in question(aggregated(**lengths))
    assert budget(aggregated(**lengths), columns={"total": "Duration (s)"}) == [[4, 400, 45]]


@pytest.mark.parametrize(
    "lengths",
    [
        {},
        dict(media="NA", coding=400),
        dict(media="150.000;250.000|390.000"),
        dict(media=90, coding=400),
    ],
)
def test_a_length_that_the_file_settles_gets_no_question(lengths, read):
    found = read(aggregated(**lengths))
    assert found.rows.values.tolist() == [[4, 400, 45, "Nib"]] and not found.notices


def test_a_named_length_adds_consecutive_videos(budget):
    text = aggregated(media="700.000;800.500", coding=400)
    assert budget(text, columns={"total": "media duration (s)"}) == [[4, 1500.5, 45]]


@pytest.mark.parametrize("spelling", ["Duration （s）", "Duration..s.", "duration_s"])
def test_headers_are_known_however_they_were_saved(spelling, budget):
    text = aggregated(STATES[:1], media=900).replace("Duration (s)", spelling)
    assert budget(text) == [[4, 900, 45]]


def test_time_out_of_sight_leaves_the_total_and_the_activity(budget):
    events = [("play", 0, 50), ("not_visible", 40, 100)]
    assert budget(aggregated(events, media=900)) == [[4, 800, 40]]


def test_play_without_a_length_is_never_counted_as_none(question):
    assert "row 2, column 'Behavior'" in question(aggregated([("play", 0, "UNPAIRED"), *STATES]))
    assert "only point events of play" in question(aggregated([("play", 0, "NA"), STATES[1]]))


def test_points_can_be_scans(read, question):
    moments = [("play", 0), ("call", 0), ("sit", 30), ("OOS", 60), ("sit", 90)]
    text = aggregated([*((code, time, "NA") for code, time in moments), ("rain", 0, 90)], media=99)
    assert "--form scans" in question(text)
    found = read(text, form="scans")
    assert found.rows.values.tolist() == [[4, 3, 1, "Nib"]] and found.counted


EDGES = ["10,Nib,play,START", "15,Orr,play,START", "25,Nib,play,STOP", "17,Orr,play,STOP"]
EDGES += ["50,Nib,call,POINT", "70,Nib,play,STOP", "60,Nib,play,START"]


def test_tabular_events_are_paired(budget, question):
    head = "Observation id,age,Media duration (s),Time,Subject,Behavior,Behavior type"
    lines = [head, *(f"w1,4,200,{edge}" for edge in EDGES)]
    assert budget("\n".join(lines)) == [[4, 200, 25], [4, 200, 2]]
    assert "lacks its start or its stop" in question("\n".join(lines[:-1]))


def test_older_tabular_events_have_their_variables_above(budget):
    above = "Observation id,w1\n\nindependent variables\nvariable,value\nage,4\n\n"
    head = "Total length,Time,Subject,Behavior,Status"
    assert budget(above + "\n".join([head, *(f"200,{edge}" for edge in EDGES)])) == [
        [4, 200, 25],
        [4, 200, 2],
    ]


def time_budget(length, *rows):
    head = "Observation id,age,Time budget duration,Subject,Behavior,Total number of occurences,"
    lines = [
        f"w1,4,{length},{who},{code},{int(bool(seconds))},{seconds},{share}"
        for who, code, seconds, share in rows
    ]
    return "\n".join([f"{head}Total duration (s),% of total length", *lines])


@pytest.mark.parametrize("length", ["Full observation", "900.000"])
@pytest.mark.parametrize(
    ("rows", "total"),
    [
        ([("play", 45, 5.0), ("sit", 855, 95.0)], 900),
        ([("play", 45, 5.0), ("sit", 405, 45.0), ("call", "NA", "NA")], 900),
        ([("play", 45, 5.0), ("sit", 180, 20.0), ("out of sight", 450, 50.0)], 450),
        ([("play", 45, 10.0), ("sit", 180, 40.0), ("out of sight", 450, 50.0)], 450),
    ],
)
def test_a_time_budgets_total_is_that_of_its_percentages(length, rows, total, budget):
    assert budget(time_budget(length, *(("Nib", *row) for row in rows))) == [[4, total, 45]]


def test_a_subject_with_nothing_coded_counts_unless_the_others_are_coded_throughout(budget):
    blank, play = ("Orr", "play", 0, 0), ("Nib", "play", 45, 5.0)
    assert budget(time_budget("Full observation", play, blank)) == [[4, 900, 45], [4, 900, 0]]
    assert budget(time_budget(900, play, ("Nib", "sit", 855, 95.0), blank)) == [[4, 900, 45]]


def test_a_time_budget_by_category_may_not_give_its_length(budget, question):
    text = "Subject,age,Category,Total number,Total duration (s)\nNib,4,Play,2,45\nNib,4,Rest,1,55"
    assert "how long this subject was watched" in question(text)
    assert budget(text, columns={"total": "Total duration (s)"}) == [[4, 100, 45]]


def test_the_date_of_coding_is_not_taken_for_that_of_filming(budget, question):
    text = aggregated().replace("\tage", "\tObservation date\tSource")
    text = text.replace("w1\t4", "w1\t2022-05-11 08:00:00\tden_20220511.mp4")
    animals = "Name,Born\nNib,2022-05-01"
    assert budget(text, animals=animals) == [[10, 400, 45]]
    assert "when it was coded" in question(text.replace("0511", "0503"), animals=animals)


@pytest.mark.parametrize(
    "events",
    [
        [("play", 6, 45), ("sit", 51, 540)],
        [("social play", 10, 30), ("object play", 40, 15)],
        [("play", 10, 45), ("groom", 400, 15)],
    ],
)
def test_one_length_stands_unless_an_unbroken_record_ends_early(events, budget):
    assert budget(aggregated(events, media=600)) == [[4, 600, 45]]


def test_a_time_budget_does_not_count_play_without_a_duration_as_none(question):
    text = time_budget(900, ("Nib", "play", "NA", "NA"), ("Nib", "sit", 855, 95.0))
    assert "row 2, column 'Total duration (s)': this behaviour occurred" in question(text)

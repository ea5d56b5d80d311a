from playjax.learner.config import DEFAULT_SCHEDULE
from playjax.learner.schedule import Mode, parse_schedule


def test_a_schedule_takes_turns_and_rounds_steps_up():
    schedule = parse_schedule("Play + replay: 2,001; simulation:1e3, normal:1", 1000)
    assert [str(Mode(mode)) for mode in schedule.modes(1, 4)] == [
        "replay",
        "play",
        "simulation",
        "normal",
    ]
    assert str(schedule) == "play+replay:3000, simulation:1000, normal:1000"


def test_the_default_schedule_plays_and_then_lives():
    schedule = parse_schedule(DEFAULT_SCHEDULE, 1024)
    childhood, adulthood = (set(phase.modes) for phase in schedule.phases)
    assert (childhood, adulthood) == ({Mode.PLAY, Mode.REPLAY}, {Mode.NORMAL, Mode.REPLAY})

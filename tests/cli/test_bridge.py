import pytest


@pytest.mark.parametrize(
    "words, message",
    [
        ("--set dangr=1", "Did you mean 'danger'"),
        ("--set danger=-1", "danger is '-1'"),
        ("--seeds 1", "seeds is '1'"),
        ("--set reserve=50", "capacity only 40"),
        ("--set capacity=1000", "from 1 to 160"),
        ("--set reborn=true", "Leave it unset"),
        ("--set lifespan=2 --set measured=2 --set seed=2", "`measured` or `lifespan`"),
        ("--set world=pond --set mismatch=0", "this world has none"),
    ],
)
def test_bad_commands_exit_2(playjax, words, message):
    code, out, error = playjax("bridge", *words.split())
    assert (code, out) == (2, "") and message in error

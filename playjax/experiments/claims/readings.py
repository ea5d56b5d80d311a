"""What each shipped experiment does and does not show. These readings date from after the runs."""

from typing import NamedTuple


class Reading(NamedTuple):
    """How to read an experiment.

    Attributes:
        flaw: Why its contrast does not test its claim, so that no new run gets a verdict.
        published: What the run in docs/findings shows.
    """

    flaw: str = ""
    published: str = ""


READINGS = {
    "harm": Reading(
        "the only rival as sheltered as play learns a tenth of each true damage, and is then "
        "tested while it acts on those wrong stakes",
        "Play reached the set score at about an eighth of the harm of real life, as a leak of a "
        "tenth all but ensures. Softening took about as much harm as play (4,404 against 4,269), "
        "but on its wrong stakes it took 3.95 of damage in a test episode, against 2.13. "
        "Whether play beats softening with true stakes, or a learner trained under a limit on "
        "harm, is unknown.",
    ),
    "substitution": Reading(
        published="The contrast is a fair one, and ten seeds are too few to settle it. It leans "
        "against the claim: real signals scored higher on nine of the ten, 0.67 against 0.58. "
        "Synthetic signals did teach, since shuffled or absent ones left the score near -1.1. The "
        "arm with E1 frozen loses its memory along with its forecasts, so it cannot say which "
        "of the two matters.",
    ),
    "transfer": Reading(
        "the split learner is built to regress its real stakes, which hands it the lead in "
        "calibration, and the contrast leaves out whether strategy transfers",
        "Strategy transferred poorly. After play at matched, far-off and reversed stakes, the "
        "split learner scored 0.67, 0.21 and -0.33. With the hazards taken away it returned 6.32, "
        "5.80 and -0.66, so most of its route-finding outlasted far-off stakes, and it had none "
        "after reversed ones.",
    ),
    "recalibration": Reading(
        "the late and never arms are made to pursue stakes that are not the real ones, and the "
        "reset arm is untrained, so the set-up ensures that they take more harm",
        "The switch back to real stakes works as it was built to: harm in a bout was 1.98 with "
        "it, and 4.50 without. The delayed arms act on newly drawn stakes, not on those of the "
        "play before, so nothing here measures what lingers from play.",
    ),
    "tags": Reading(
        "the second tag only turns off an error that the code itself puts in, and the one rival "
        "without that error never plays, so it has fewer rightly labelled steps to learn from",
        "The tag keeps a pretended identity out of E2, as it was built to: E2's error was 0.15 "
        "with it, and 0.39 without. The blocking arm's 0.20 came with 98,304 fewer fresh steps, "
        "which may be all that sets it apart.",
    ),
    "drive": Reading(
        "the claim is that play teaches how to pursue goals, and the measure counts only roots, "
        "which were worth nothing throughout play",
        "The learner that had played ate fewer roots (0.97 against 2.02), and more berries (3.94 "
        "against 2.02). It scored higher, 0.84 against 0.71, on all ten seeds. That goes the way "
        "of the claim, but the comparison was chosen after the run.",
    ),
    "order": Reading(
        "the stages are separate tasks, none built to need the one before, and a long adult life "
        "trains most of them again before the score is taken",
        "At the end of childhood the stages in order scored 0.39, and reversed 0.26. By the end "
        "of life it was 0.80 and 0.79. Leaving out constructive play lowered the adult's score, "
        "whose life includes that very task.",
    ),
    "pretend": Reading(
        "the claim is about commitment, and this learner's gate hardly ever holds back, so the "
        "measure only ranks crossings by a confidence that decides next to nothing",
        "Every arm committed at about 99.9% of steps or more, and in every arm the gate's Brier "
        "score was worse than a constant's. With pretence that score was less bad than without "
        "(0.31 against 0.36), and E2 confused logs with crossings less (0.42 against 0.48).",
    ),
    "caregiver": Reading(
        "a role also decides whether the child practises with the adult who partners it in the "
        "test, and protection hardly reaches the weights, since no loss uses felt damage",
        "No schedule of care clearly changed the adult's score. The score in the joint task was "
        "0.86 where the adult always played and 0.59 where it never did, which practice with "
        "that partner could explain.",
    ),
    "manipulation": Reading(
        "the measure counts the victim's own steps on thorns along with the exploiter's shoves, "
        "so it falls whenever the victim goes back to real stakes sooner, exploited or not",
        "Monitoring cut the victim's harm by 0.26 in a bout, of which about 0.23 was fewer steps "
        "on thorns. It hardly curbed the exploiter: shoves in a bout went from 0.63 to 0.59, and "
        "deceit from 91% of bouts to 87%. A bilateral frame without monitoring did about as "
        "badly as a one-sided one.",
    ),
    "heartbeat": Reading(
        "the question sets a heartbeat against opening and closing signals alone, and the "
        "contrast sets it against the best of five rivals, of which one monitors harm",
        "A heartbeat with a patience of 6 misjudged fewer steps than open and close in all four "
        "conditions: 1.42 against 4.02 with honest partners, and 8.65 against 9.93 with liars. "
        "With a patience of 3 or less it did not. The one rival that beat it was exit on harm, "
        "against liars. Eight of the ten protocols never depend on the learner or the game, and "
        "give the same figures in free play as under rules, so those four conditions are really "
        "two, and the result is about the signalling rules alone.",
    ),
    "drill": Reading(
        published="The contrast is a fair one. Once the stakes changed, play scored 0.59 and drill "
        "0.43, and most of that lead came from the meadow whose hazards were swapped. With the "
        "stakes unchanged, drill did better: 0.76 against 0.64.",
    ),
}

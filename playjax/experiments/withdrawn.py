"""Why ten of the verdicts that playjax 0.1.0's experiments saved are no evidence."""

from playjax.io.formats import Header

# By name: the claim as it was saved, and the flaw of the design.
_FLAWS = {
    "harm": (
        "INV-058: play separates learning from harm.",
        "the only rival as sheltered as play learns a tenth of each true damage, and is then "
        "tested while it acts on those wrong stakes",
    ),
    "transfer": (
        "MECH-195: strategy transfers from play, and calibration does not.",
        "the split learner is built to regress its real stakes, which hands it the lead in "
        "calibration, and the contrast leaves out whether strategy transfers",
    ),
    "recalibration": (
        "MECH-196: the close of play must bring back real calibration, and keep strategy.",
        "the late and never arms are made to pursue stakes that are not the real ones, and the "
        "reset arm is untrained, so the set-up ensures that they take more harm",
    ),
    "tags": (
        "ARC-049: the play tag and the hypothesis tag must be two.",
        "the second tag only turns off an error that the code itself puts in, and the one rival "
        "without that error never plays, so it has fewer rightly labelled steps to learn from",
    ),
    "drive": (
        "ARC-050: play readies the pursuit of goals before any real drive calls for it.",
        "the claim is that play teaches how to pursue goals, and the measure counts only roots, "
        "which were worth nothing throughout play",
    ),
    "order": (
        "INV-060 and MECH-197: each stage of play depends on those before it.",
        "the stages are separate tasks, none built to need the one before, and a long adult life "
        "trains most of them again before the score is taken",
    ),
    "pretend": (
        "MECH-198: skipping pretend play damages the adult's commitment.",
        "the claim is about commitment, and that learner's gate hardly ever held back, so the "
        "measure only ranks crossings by a confidence that decided next to nothing",
    ),
    "caregiver": (
        "MECH-199: the caregiver's role must shift as the child develops.",
        "a role also decides whether the child practises with the adult who partners it in the "
        "test, and protection hardly reached that learner's weights",
    ),
    "manipulation": (
        "INV-059: a frame that one side can assert can be exploited.",
        "the measure counts the victim's own steps on thorns along with the exploiter's shoves, "
        "so it falls whenever the victim goes back to real stakes sooner, exploited or not",
    ),
    "heartbeat": (
        "Q-035: are an opening and a closing signal enough, or is a heartbeat needed?",
        "the question sets a heartbeat against opening and closing signals alone, and the "
        "contrast sets it against the best of five rivals, of which one monitors harm",
    ),
}


def withdrawn_because(header: Header) -> str:
    """Nothing for any other experiment. A user's own may share a name, but not its claim too."""
    claim, flaw = _FLAWS.get(header["design"]["name"], ("", ""))
    return flaw if header["format"] == 1 and header["report"]["claim"] == claim else ""

"""The conditions that the shipped experiments have in common."""

from typing import Any

from playjax.experiments.curriculum import GROWING_UP, ROUND, Phase
from playjax.learner.config import MODULES
from playjax.learner.worlds.meadow import MeadowParams

# A small learner, so that enough seeds fit in the time. Pilots used seeds 100 to 103.
_SHARED = dict(seed=1000, layouts=500, width=96, latent=32, context=16, foresight=1, depth=1)

MEADOW = dict(name="meadow", size=5, hazards=3, cue=False)
IN_THE_MEADOW: dict[str, Any] = _SHARED | dict(world=MEADOW, ramp=16, leak=0.1)
IN_THE_YARD: dict[str, Any] = GROWING_UP | _SHARED | dict(ramp=0, stored=32, exploration=0.15)

PLAYING, LIVING = "play+replay+replay+replay", "normal+replay+replay+replay"
# For lives in which what comes late must be learnt as readily as what comes early.
STEADY_RATE: dict[str, Any] = dict(annealing=False, rate=0.003)
CALIBRATION = Phase(4 * ROUND, "normal", frozen=MODULES)

TRUE_STAKES = {
    kind: getattr(MeadowParams(), kind) for kind in ("berry", "root", "thorn", "nettle", "hunger")
}
SLIGHT_HARMS = TRUE_STAKES | {harm: TRUE_STAKES[harm] / 10 for harm in ("thorn", "nettle")}


def play_at(stakes: dict[str, float], variety: float) -> dict[str, Any]:
    """The settings of play whose stakes are like these, and follow drive as real ones do."""
    return dict(stakes=stakes, driven=True, variety=variety)

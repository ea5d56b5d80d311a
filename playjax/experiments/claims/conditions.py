"""The conditions that the shipped experiments have in common. In both worlds, play can lose."""

from typing import Any

from playjax.learner.worlds.meadow import MeadowParams

IN_THE_MEADOW: dict[str, Any] = dict(leak=0.1, mismatch=0.1, cost=0.1, layouts=500)
IN_THE_YARD: dict[str, Any] = dict(
    world="yard",
    leak=0.1,
    mismatch=0.05,
    collapse=0.02,
    signal_loss=0.1,
    protocol="heartbeat",
    lifelong=True,
    stored=96,
    depth=1,
)

TRUE_STAKES = {
    kind: getattr(MeadowParams(), kind) for kind in ("berry", "root", "thorn", "nettle", "hunger")
}
# Play whose stakes are the real ones, which no learner could know beforehand.
AT_TRUE_STAKES: dict[str, Any] = dict(stakes=TRUE_STAKES, driven=True, variety=0)

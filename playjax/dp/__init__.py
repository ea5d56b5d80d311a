"""A finite-horizon dynamic programming engine. It knows nothing of play."""

# ruff: noqa: F401

from playjax.dp.actions import Action, Cue
from playjax.dp.backward import Solution
from playjax.dp.choice import Priority, Smooth, SplitTies
from playjax.dp.events import Event
from playjax.dp.forward import Cohort
from playjax.dp.grid import Axis, State
from playjax.dp.model import Model
from playjax.dp.parameters import curve, parameter, size
from playjax.dp.pure import lifetime_share, propagate, solve

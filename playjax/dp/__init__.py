"""A finite-horizon dynamic programming engine. It knows nothing of play.

A *field* is an array with a number for each state, such as the values at one age. A call such as
`pj.run` takes one route:

1. `bellman.prepare` makes a `Problem`: the model, its `Plan` and a choice rule. A call does that
   once, and hands the `Problem` on. `description.py` calls the model's methods and checks the form
   of their answers, and `traced.py` keeps a trace of each. The passes run those traces, and never
   the user's code. `validate.py` checks their numbers, and `memory.py` the room that they need.
2. `kernels/plan.py` reads the trace of `actions`, and chooses a kernel. The traces and the `Plan`
   are the static key of every compilation. Parameters are inputs of the traces, and the plan is
   coarse, so nearby models share one.
3. At each age the kernel gives a `Period`. Its `expect` is the expectation of a field under each
   *option*, which is an action at one of its levels. Its `advance` is the transpose, which moves a
   cohort's mass forward.
4. `Problem` turns expectations into action values, and a rule from `choice.py` weighs them.
5. Each pass repeats that step in a `lax.scan`, or for value iteration a `lax.while_loop`.

The passes are:

- `backward.py`: backward induction, for the value at every age and state.
- `forward.py` and `sampling.py`: a cohort's budgets, or sampled lives. Exact choice among plain
  actions is read from one byte for each state and age. Any other is made again from the values.
- `totals.py`: lifetime shares with no forward pass. The expected time still to be spent on an
  action is a second field, taken back beside the value.
- `value_iteration.py`: the policy far from the horizon.
- `population.py`: the cost of a ban at each age, and the stable distribution. These follow the
  young too.
- `adjoint.py`: the gradient of a smooth lifetime share, and of any number computed from the
  budgets, such as the likelihood. To first order that is a share with a weight for each age. JAX
  differentiates everything else.

`scenario.py` reads `evolved_in`, `policy` and `prevent`. A ban is an input of the traced model, and
a rule of thumb is one more trace. An animal that does not choose by its own values has a `Guide`,
from `guides.py`, which gives each period its choices. Every pass then evaluates that policy, with
no code of its own. `pure.py` has the public pure functions.

`introspect.py` reads a trace to see where each parameter acts, and whether it passes through a
threshold or rounding, where a derivative would mislead. `strong_zeros.py` keeps a logarithm in a
dead state out of a gradient, and `edges.py` finds where the grid holds a cohort back. A
`custom_jvp` inside a scan must be right without its rule, which JAX can drop on the way to a second
derivative.

To add a choice rule, subclass `ChoiceRule` in `choice.py`. Give it a `stored_name`, and list it in
`rule_from_dict`, which reads it from a saved run.
"""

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

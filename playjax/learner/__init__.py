"""A learner made of E1, E2 and E3, and the worlds, modes and play frame in which it is trained.

A *bout* is a few steps in a row in one copy of the world. A *round* is one bout in each copy, and
then an update of the networks.

1. `config.py` declares the settings, `config_reader.py` reads them, and `config_checks.py` checks
   that they fit together. `worlds/world_checks.py` checks a world, and wraps it as an
   `Environment`. `worlds/world_digest.py` knows a user's world by its traces.
2. `update.py` is the pure core: `init_state`, and `run_round` in any mode, which `agent.py` offers
   to users. `initialise.py` makes a learner, from `own_parts.py` or `baselines.py` if asked.
3. `rollout.py` acts for a bout, inside the state machine of `play_frame.py`. `acting.py` chooses,
   with `networks.py`, `imagination.py`, `marks.py` and `other_cost.py`. `simulation.py` makes
   plans, and `losses.py` says what is learnt. `metrics.py` records the real benefit and harm, which
   the learner never sees.
4. `train.py` advances all seeds by up to 64 rounds in a call, and checks that they stay finite. A
   round's key comes from its number, so where calls begin and end changes nothing.
5. Between those calls come the tests of `evaluation.py`, and `checkpoint.py`. A checkpoint's keys
   are listed there explicitly, so a new field of the training state needs an entry. A new setting,
   or a changed default, needs one in `format_1.py`.

To add an intervention, put its setting and its effect in `interventions.py`.

To add a world, write it in `worlds/`, with `pond.py` as the shortest example, and list it in
`BUILT_IN_WORLDS` in `world_checks.py`. List its state's fields in `_STORED_NAMES` in
`checkpoint.py`, and in that file's test. To draw it, add a branch in `demonstration.py`. A
checkpoint knows a built-in world by its settings alone, so never change what given settings do.
"""

"""From the learner's measured rates to a solved schedule of play, and back to the learner.

A life is a series of *stretches*, each spent on one activity. Only those are saved, and a `Bridge`
computes all else from them. `ecology.py` holds the declared rules, which `stretches.py` applies to
the learner and `schedule_model.py` to the dynamic programme. Tests put a simulated learner behind
the `Simulator` interface.
"""

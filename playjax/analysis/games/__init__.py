"""Games: models whose parameters are set by how the population behaves.

`game.py` turns a model with `feedback` into a map on one vector. `fixed_point.py` searches that in
NumPy, since a library's solver would not keep away from unstable points. `equilibrium.py` runs the
starts in threads, and `implicit.py` solves for slopes by GMRES. `sweeps/equilibria.py` searches at
each point of a sweep.
"""

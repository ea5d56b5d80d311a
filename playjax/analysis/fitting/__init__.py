"""Fitting a model to field data, and saying what the data cannot tell.

1. `request.py` reads the arguments. `fit_data.py` makes counts of the rows, `free_parameters.py`
   finds the ranges, and `layout.py` maps the parameter vector to the *worlds* that must be solved,
   and to each row. `likelihood.py` is the observation model.
2. `curves.py` solves the model, as a sweep does. Solves are the cost, so in `objective.py` a
   trust-region step maximises the likelihood on the linearised curve, without solving again.
3. `optimise.py` runs the starts and the profile intervals in threads: one for each core, or on a
   GPU 16, whose solves `Workers.call_together` gathers into one `vmap`. `calibration.py` sets how
   far a profile must fall.
4. `nested_fits.py` tests one fit against another, `rivals.py` fits the descriptive curves, and
   `diagnostics.py` says what the data cannot tell. A `Fit` is plain data, the same as its file.

A posterior shares the first two steps. `priors.py` maps normal variables to the vector, and
`smc.py` moves the particles.
"""

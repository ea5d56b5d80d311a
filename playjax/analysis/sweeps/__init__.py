"""Sweeps: many models that differ in a few parameters, solved on whatever hardware there is.

`sweep.py` runs these steps:

1. `design.py` numbers the points, validates them, and groups those that differ only in numbers.
2. `jobs.py` makes one plan for each group, wide enough for all its moves, so a group compiles once.
   Points that differ only in their start share a solve.
3. `outputs.py` picks the least computation: carried totals, or a forward pass for outputs by age.
4. `devices.py` runs that over a chunk of points, as a loop, a `vmap` or a `shard_map`.
5. `sweep_checkpoint.py` commits each chunk, in any order, and notices a changed model by its
   numbers at a few points, and by `code_digest.py`. `io/sweep_file.py` saves the finished result.

To add an output, name it in `outputs.py` beside `VALUE` and `SHARE`, list it in `read_outputs`, and
compute it in `evaluate`. Add a lifetime total to `carried_totals`, anything read from the cohort to
`needs_forward_pass`, and anything with an age axis to `Output.has_ages` and `is_by_age`.
Checkpoints and files need no change. For a gradient, add it to `Target.of` and `_DIFFERENTIABLE` in
`analysis/gradient.py`.
"""

"""Experiments on the learner: declaring them, running them, and computing their verdicts.

1. `spec.py` defines arms and contrasts, `curriculum.py` defines phases, and `claims/` declares the
   twelve experiments.
2. `experiment_plan.py` checks the whole, and `compiled_phase.py` turns each phase into arrays.
   `probe_digest.py` knows a user's probe by its code.
3. `runner.py` leads a seed through the tree of arms, so arms that begin alike share that training.
   Alone, a seed runs the program of `learn`. In the yard, the world for two players, it runs
   `learner/social/pair_update.py`, which takes its steps and updates from the same functions.
4. `measures.py` tests it, and `experiment_folder.py` saves the rows. A `Finding` computes all else
   from those, by `statistics.py`. `method.py` finds what is unfair in a design, and `withdrawn.py`
   lists the first release's designs that did not test their claims.
5. `finding_report.py` puts one finding into words, and `findings_page.py` makes the page of many.

To add an experiment, declare it in the file for its theme in `claims/`, and list it in `SHIPPED`.
The Bonferroni correction is for twelve: raise it in `statistics.py`, and where the report, the
manual and the tests state it, and expect wider intervals for all.
"""

"""Experiments on the learner: declaring them, running them, and computing their verdicts."""

"""Experiments on the learner: their declarations, one runner, and computed verdicts."""

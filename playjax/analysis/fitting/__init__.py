"""Fitting a model to field data, and saying what the data cannot tell."""

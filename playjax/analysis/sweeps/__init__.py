"""Sweeps: many models that differ in a few parameters, solved on whatever hardware there is."""

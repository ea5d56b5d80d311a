"""Figures, drawn from plain data. Nothing outside this package imports matplotlib."""

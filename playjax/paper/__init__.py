"""Mallpress & Špinka (2023), recomputed: its figures, its Table 1 and its claims."""

"""Kernels: the arithmetic of one period, behind one interface."""

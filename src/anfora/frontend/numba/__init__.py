"""Numba's functions, compiled from their Python source with Numba's semantics."""

"""Numba's containers, classes and ufuncs. `frontend/numba/` has the semantics of its functions."""

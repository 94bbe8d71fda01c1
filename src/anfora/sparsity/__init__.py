"""Patterns and colourings of sparse Jacobians, in plain NumPy. `api/sparse_jacobians.py` uses them."""

"""`scipy.sparse` and `scipy.sparse.linalg`, on the path of a derivative.

Each format is an array-like (Note [Array-likes]), and all of them work through one list of entries
(Note [Sparse entries]). Matrices that no derivative passes through stay SciPy's own.
"""

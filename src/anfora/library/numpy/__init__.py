"""NumPy's functions and the methods of arrays, by family. `np.linalg` is in `library/linalg/`.

A *lane* is a one-dimensional slice of an array along one axis.
"""

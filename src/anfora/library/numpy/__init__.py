"""NumPy's functions and the methods of arrays, by family. `np.linalg` is in `linalg`."""

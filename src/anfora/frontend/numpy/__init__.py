"""NumPy's core on abstract values: arrays, indexing and ufuncs. Its functions are in `library`."""

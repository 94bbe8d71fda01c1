"""The ufuncs of NumPy and SciPy. Unlike the rest of the library, these build nodes directly."""

"""SciPy's functions. They are registered by name, so that only their users pay to import SciPy."""

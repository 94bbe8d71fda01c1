"""SciPy's functions. They are registered by name, so that Anfora never imports their modules."""

"""Python's builtins, its containers' methods and its standard library."""

"""Stands for other people's machine code, which Anfora cannot see into."""


def foreign(function):
    """The same function, but as if it were of a package whose source is never compiled."""
    return eval("lambda *args, **kwargs: f(*args, **kwargs)", {"__name__": "sympy", "f": function})

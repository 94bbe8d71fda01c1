"""Code that closes in on a point by comparisons alone, as a bisection does.

Note [Searches]

    while high - low > tolerance:
        middle = (low + high) / 2
        if f(middle, x) < 0: low = middle
        else: high = middle

The point that this finds moves smoothly with `x`, but `x` gets to it only through a *decision*, so
a derivative would leave that motion out. A thermostat or an adaptive step is steered by decisions
too, and there it is right to differentiate the path that was taken.

The motion cannot be supplied, since nothing shows that the search has converged, or that `f` is
smooth there. So a search raises `CompileError` when it runs, unless the result does not depend on
the point to the order that is asked for (`refinement.py`). `recurrences.py` finds the searches
whose state is a loop's carries, and `halvings.py` those that keep it in memory or recurse.
"""

"""`scipy.optimize` as an inner problem, whose solution has derivatives. See Note [Solutions].

Roots of one variable are found natively. The other solvers are SciPy's own, run in CPython, so that
they come to the same solution where there are several.
"""

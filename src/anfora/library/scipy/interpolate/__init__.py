"""`scipy.interpolate`. Its objects follow Note [Array-likes].

An interpolant is a formula of its data and its points, so it needs no rule for its derivatives.
Each formula is elementwise work on the points, which fuses, and is scalar code for a single one.
"""

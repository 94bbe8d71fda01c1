"""`scipy.stats`: its distributions, and its statistics of samples.

Note [Distributions]

A *family* is the formulas of one distribution in standard form, as a class of `families.py`. They
need only be right inside the support and for valid shapes. `univariate.py` adds the rest: `loc` and
`scale`, the values beyond the support, and NaN for invalid parameters. An unfrozen call is a method
of a distribution that is frozen on the spot, and nothing of that object is left in the code.

Nothing is broadcast before it must be, so work on a scalar parameter is done once, and on a
constant one while compiling. What a selection leaves out has no part in a derivative.
"""

"""The rows of the library's test, and the sample arguments that they share."""

import math
from collections import namedtuple

import numpy as np

nan, inf = math.nan, math.inf
Row = namedtuple("Row", "function cases has_gradient marks")
ROWS, REFUSED = [], []


def same(function, *cases, marks=()):
    """A case is a tuple of arguments, or the only argument."""
    ROWS.append(Row(function, [c if isinstance(c, tuple) else (c,) for c in cases], False, marks))


def smooth(function, *cases, marks=()):
    """As `same`, and the gradient is checked at the first case. The result is a tuple."""
    same(function, *cases, marks=marks)
    ROWS[-1] = ROWS[-1]._replace(has_gradient=True)


def refused(*functions, marks=()):
    """Each is called on `M`, and must raise a located `CompileError`."""
    REFUSED.extend(Row(function, [(M,)], False, marks) for function in functions)


def reals(*shape, dtype=np.float64):
    return (np.random.default_rng(shape).standard_normal(shape) * 3).astype(dtype)


def definite(size, dtype=np.float64):
    root = reals(size, size)
    return (root @ root.T + 9 * np.eye(size)).astype(dtype)


def complexes(*shape, dtype=np.complex128):
    return (reals(*shape, 2) @ [1, 1j]).astype(dtype)


V, LONG, M, WIDE, CUBE = reals(3), reals(21), reals(2, 3), reals(5, 7), reals(2, 3, 4)
F32, I8, U8 = reals(5, 7, dtype="f4"), reals(2, 3, dtype="i1") * 13, abs(reals(5, 7)).astype("u1")
INTS, FLAGS, EMPTY, ZERO_D = reals(5, 7, dtype=int), WIDE > 0, reals(0, 3), np.array(1.5)
COMPLEX = WIDE + 1j * reals(7, 5).T
NANS = np.array([[1.0, nan, -inf], [inf, -0.0, 1.0]])
MATRICES = (WIDE, M, F32.T, I8, FLAGS, EMPTY, NANS)
SCALARS = (ZERO_D, np.float32(2.5), 3)

"""The primitives, by family. Importing this package fills the registry `anfora.ir.OPS`."""

from anfora.ops import callback, communication, functions, output, tables
from anfora.ops.arrays import fourier, padding
from anfora.ops.differentiation import nudges, pullbacks, tape, transforms
from anfora.ops.elementwise import complex_numbers, special
from anfora.ops.linalg import (
    bases,
    determinants,
    least_squares,
    lu,
    non_finite,
    products,
    robust_eigh,
)

__all__ = [
    "bases",
    "callback",
    "communication",
    "complex_numbers",
    "determinants",
    "fourier",
    "functions",
    "least_squares",
    "lu",
    "non_finite",
    "nudges",
    "output",
    "padding",
    "products",
    "pullbacks",
    "robust_eigh",
    "special",
    "tables",
    "tape",
    "transforms",
]

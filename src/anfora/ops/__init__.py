"""The primitives, by family. Importing this package fills the registry `anfora.ir.OPS`."""

from anfora.ops import (
    callback,
    communication,
    complex_numbers,
    fourier,
    functions,
    least_squares,
    linalg,
    lu,
    non_finite,
    output,
    padding,
    robust_eigh,
    special,
    tables,
    tape,
    transforms,
)

__all__ = [
    "callback",
    "communication",
    "complex_numbers",
    "fourier",
    "functions",
    "least_squares",
    "linalg",
    "lu",
    "non_finite",
    "output",
    "padding",
    "robust_eigh",
    "special",
    "tables",
    "tape",
    "transforms",
]

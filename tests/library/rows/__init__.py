"""One module of rows for each family of library functions."""

import importlib
import pkgutil

import pytest

from tests.library.rows.table import ROWS

COSTLY = {
    *("decompositions", "distances", "image_filters", "image_sampling", "interpolation"),
    *("polynomial_series", "polynomials", "sampled_integrals", "signals", "solvers", "stats"),
    *("scipy_eigenproblems", "scipy_linalg", "scipy_matrix_functions", "scipy_signal"),
    *("special_families", "special_functions"),
}
"""Families that are slow to compile. `make test` runs one of their rows in `QUICK_ONE_IN`."""
QUICK_ONE_IN = 5

for _module in pkgutil.iter_modules(__path__):
    _first = len(ROWS)
    importlib.import_module(f"{__name__}.{_module.name}")
    for _n, _row in enumerate(ROWS[_first:]):
        if _module.name in COSTLY and _n % QUICK_ONE_IN:
            _marks = pytest.param(marks=_row.marks).marks  # One mark or several.
            ROWS[_first + _n] = _row._replace(marks=[*_marks, pytest.mark.slow])

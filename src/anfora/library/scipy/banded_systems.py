"""`scipy.linalg.solve_banded`: elimination with partial pivoting, in time linear in the size."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_size, refuse, require
from anfora.library.core.matrices import LinAlgError, inexact_dtype
from anfora.library.core.registry import Array
from anfora.library.scipy.linalg import validated


def _by_rows(diagonals: Array, below: int, above: int, dtype: Any) -> Array:
    """The matrix with element (i, j) at [i, j - i + below], and room for what pivoting adds."""
    size = diagonals.shape[1]
    band = np.zeros((size, 2 * below + above + 1), dtype)
    for i in range(size):
        for j in range(max(i - below, 0), min(i + above + 1, size)):
            band[i, j - i + below] = diagonals[above + i - j, j]
    return band


def _eliminate(band: Array, x: Array, below: int, reach: int) -> None:
    size = len(band)
    for k in range(size):
        rows_end, columns_end, best = min(k + below + 1, size), min(k + reach + 1, size), k
        for i in range(k + 1, rows_end):
            if abs(band[i, k - i + below]) > abs(band[best, k - best + below]):
                best = i
        if best != k:
            x[k], x[best] = x[best].copy(), x[k].copy()
            for j in range(k + below, columns_end + below):
                band[k, j - k], band[best, j - best] = band[best, j - best], band[k, j - k]
        require(band[k, below] != 0 or size == 1, LinAlgError, "singular matrix")
        for i in range(k + 1, rows_end):
            factor = band[i, k - i + below] / band[k, below]
            x[i] -= factor * x[k]
            for j in range(k + 1 + below, columns_end + below):
                band[i, j - i] -= factor * band[k, j - k]


@implements_in("scipy.linalg")
def solve_banded(
    l_and_u: Any,
    ab: Array,
    b: Array,
    overwrite_ab: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Array:
    below, above = [as_size(count) for count in l_and_u]
    ab, b = validated(ab, check_finite), validated(b, check_finite)
    if ab.ndim != 2 or b.ndim not in (1, 2):
        refuse("solve_banded is only supported for one matrix, with a vector or a matrix")
    require(ab.shape[1] == len(b), ValueError, "shapes of ab and b are not compatible.")
    fits = below >= 0 and above >= 0 and below + above + 1 == len(ab)
    require(fits, ValueError, "invalid values for the number of lower and upper diagonals")
    dtype = inexact_dtype(ab.dtype, b.dtype)
    band, x = _by_rows(ab, below, above, dtype), np.array(b, dtype)
    _eliminate(band, x, below, below + above)
    for k in range(len(x) - 1, -1, -1):
        for j in range(k + 1, min(k + below + above + 1, len(x))):
            x[k] -= band[k, j - k + below] * x[j]
        x[k] /= band[k, below]
    return x

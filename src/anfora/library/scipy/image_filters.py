"""The linear filters of `scipy.ndimage`."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core.by_name import implements_in
from anfora.library.core.intrinsics import as_array, refuse, require
from anfora.library.core.registry import Array, folded, staged
from anfora.ops.differentiation.transforms import with_slopes_of

_ndimage = implements_in("scipy.ndimage")
_with_slopes_of = staged(with_slopes_of)
_PADDING = {
    **dict.fromkeys(["constant", "grid-constant"], "constant"),
    **dict.fromkeys(["reflect", "grid-mirror"], "symmetric"),
    **dict.fromkeys(["wrap", "grid-wrap"], "wrap"),
    "mirror": "reflect",
    "nearest": "edge",
}
_NEGLIGIBLE = float(np.finfo(float).eps)
"""SciPy leaves out weights up to this size, so that they do not spread a NaN."""


@folded
def _padding(mode: str) -> str:
    if mode not in _PADDING:
        raise RuntimeError("boundary mode not supported")
    return _PADDING[mode]


def _filtered(image: Array, weights: Array, mode: str, cval: Any, is_flipped: bool) -> Array:
    """Adds one shifted copy of the padded image for each weight, in double precision."""
    image = as_array(image)
    if image.dtype.kind != "f" or image.ndim == 0 or np.iscomplexobj(weights):
        refuse("only arrays of real floats can be filtered", "Use astype.")
    weights = as_array(weights, float)
    fits = weights.ndim == image.ndim and weights.size > 0
    require(fits, RuntimeError, "filter weights array has incorrect shape.")
    widths = [(size // 2, (size - 1) // 2) for size in weights.shape]
    if is_flipped:
        weights, widths = np.flip(weights), [pair[::-1] for pair in widths]
    if image.size == 0:
        return image.copy()
    options = {"constant_values": cval} if _padding(mode) == "constant" else {}
    padded = np.pad(as_array(image, float), widths, _padding(mode), **options)  # type: ignore[call-overload]
    result = np.zeros(image.shape)
    for corner in np.ndindex(weights.shape):
        part = padded[tuple([slice(n, n + image.shape[axis]) for axis, n in enumerate(corner)])]
        weight = weights[corner]
        term = weight * part
        is_kept = abs(weight) > _NEGLIGIBLE
        # A term that is left out still has a slope in its weight.
        result += _with_slopes_of(
            np.where(is_kept | np.isfinite(term), term, 0), np.where(is_kept, term, 0)
        )
    return as_array(result, image.dtype)


@_ndimage
def correlate(input: Array, weights: Array, *, mode: str = "reflect", cval: Any = 0.0) -> Array:
    return _filtered(input, weights, mode, cval, is_flipped=False)


@_ndimage
def convolve(input: Array, weights: Array, *, mode: str = "reflect", cval: Any = 0.0) -> Array:
    return _filtered(input, weights, mode, cval, is_flipped=True)

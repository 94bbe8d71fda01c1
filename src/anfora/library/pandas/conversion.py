"""Which of NumPy's and SciPy's functions take a pandas object as just its numbers."""

from __future__ import annotations

from typing import Any

from anfora.library.core.array_likes import (
    ArrayLike,
    call_on_plain,
    each,
    holds_array_likes,
    is_like,
    name_of,
)
from anfora.library.core.intrinsics import refuse
from anfora.library.core.registry import folded

CALL_METHODS = (
    *("sum", "prod", "mean", "var", "std", "min", "max", "amin", "amax", "cumsum", "cumprod"),
    *("clip", "round", "transpose"),
)
"""NumPy's functions that call the method of their name."""
_TAKE_NUMBERS = """
    array asarray asanyarray ascontiguousarray atleast_1d atleast_2d copy ravel shape ndim size
    zeros_like ones_like empty_like full_like dot vdot inner outer kron einsum where select
    concatenate stack hstack vstack column_stack append diff gradient trapezoid interp convolve
    correlate polyval polyfit average median percentile quantile cov corrcoef nansum nanmean nanvar
    nanmin nanmax nanprod nanmedian nanstd diag sort sinc angle real imag iscomplexobj isscalar
    allclose count_nonzero linalg.norm linalg.solve linalg.lstsq linalg.inv linalg.pinv linalg.det
    linalg.slogdet linalg.cholesky linalg.eigh linalg.eigvalsh linalg.svd fft.fft fft.rfft
    scipy.special.logsumexp scipy.special.softmax scipy.special.log_softmax
    scipy.integrate.simpson scipy.integrate.cumulative_simpson scipy.integrate.romb
    scipy.integrate.trapezoid scipy.integrate.cumulative_trapezoid
"""
_FAMILIES_THAT_TAKE_NUMBERS = tuple(
    f"scipy.{family}." for family in ("linalg", "spatial", "stats", "ndimage", "signal")
)


@folded
def _takes_numbers(name: str) -> bool:
    """Whether a function sees only the numbers, by position, and gives plain arrays."""
    return name in _TAKE_NUMBERS.split() or name.startswith(_FAMILIES_THAT_TAKE_NUMBERS)


class PandasObject(ArrayLike):
    def _beside(self, other: Any) -> Any:
        """What this is as an operand of elementwise arithmetic with `other`."""
        return self

    @staticmethod
    def _call(function: Any, /, *args: Any, **options: Any) -> Any:
        name = name_of(function)
        is_of_list = name in CALL_METHODS and name != "clip" and holds_array_likes(args[0])
        if not (_takes_numbers(name) or is_of_list):
            refuse(f"{name}() of a pandas object cannot be compiled")
        each(_refuse_other_families, (*args, *options.values()))
        return call_on_plain(function, args, options)


def _refuse_other_families(value: Any) -> None:
    if is_like(value, ArrayLike) and not is_like(value, PandasObject):
        refuse("pandas objects cannot be mixed with masked arrays in compiled code")
    if holds_array_likes(value):
        for item in value:
            _refuse_other_families(item)

"""Where NumPy or SciPy has changed, the library does what the installed release does.

Each change has a name here, which library code calls to learn whether it has been made.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from anfora.library.core.by_name import is_installed
from anfora.library.core.intrinsics import refuse
from anfora.library.core.registry import folded


@folded
def is_at_least(package: str, major: int, minor: int) -> bool:
    """Whether the installed release of `package` is `major.minor` or later."""
    version = importlib.import_module(package).__version__
    return tuple(map(int, version.split(".")[:2])) >= (major, minor)


def if_in_numpy(name: str) -> tuple[Any, ...]:
    """The targets of `implements` for a function that NumPy 2.0 lacks: it, or none."""
    return (getattr(np, name),) if hasattr(np, name) else ()


@folded
def lacking(name: str) -> str:
    """The cause of a refusal, for a private name that is not there."""
    return f"compiling this needs {name.replace(':', '.')}, which the installed release lacks"


_is_installed = folded(is_installed)


def require_private(path: str) -> None:
    """Refuses, and so leaves the call to CPython, unless there is an object at this path."""
    if not _is_installed(path):
        refuse(lacking(path))


def refuse_older(what: str) -> NoReturn:
    """Leaves to CPython a rare case in which an older release has ways of its own."""
    refuse(f"{what} cannot be compiled with the installed release", "Upgrade NumPy and SciPy.")


def _since(package: str, major: int, minor: int) -> Callable[[], bool]:
    return folded(lambda: is_at_least(package, major, minor))


astype_takes_scalars = _since("numpy", 2, 1)
clip_takes_any_limits = _since("numpy", 2, 1)
filling_checks_python_ints = _since("numpy", 2, 1)
nonzero_needs_an_axis = _since("numpy", 2, 1)
cond_is_always_real = _since("numpy", 2, 3)
count_nonzero_gives_numpy_ints = _since("numpy", 2, 3)
norms_take_empty_arrays = _since("numpy", 2, 3)
power_operator_is_the_ufunc = _since("numpy", 2, 3)
rank_takes_empty_matrices = _since("numpy", 2, 4)
round_copies_integers = _since("numpy", 2, 4)
cross_needs_three_components = _since("numpy", 2, 5)
eigenvalues_are_always_complex = _since("numpy", 2, 5)
masked_ufuncs_cast_fill_values = _since("numpy", 2, 5)
where_checks_python_ints = _since("numpy", 2, 5)
roots_take_scalars = _since("numpy", 2, 6)
ufunc_methods_take_weak_scalars = _since("numpy", 2, 6)

logsumexp_takes_empty_arrays = _since("scipy", 1, 14)
pearsonr_gives_numpy_floats = _since("scipy", 1, 14)
sparse_scaling_keeps_format = _since("scipy", 1, 14)
sum_with_diagonals_has_other_format = _since("scipy", 1, 14)
bounded_spline_integral_is_array = _since("scipy", 1, 15)
factorial_gives_doubles = _since("scipy", 1, 15)
gamma_is_nan_at_poles = _since("scipy", 1, 15)
means_take_negative_numbers = _since("scipy", 1, 15)
rotations_are_orthogonalised = _since("scipy", 1, 15)
solve_takes_short_ints_as_doubles = _since("scipy", 1, 15)
spherical_bessels_are_reflected = _since("scipy", 1, 15)
describe_counts_in_numpy_ints = _since("scipy", 1, 16)
diagonal_format_has_products = _since("scipy", 1, 16)
linalg_takes_stacks = _since("scipy", 1, 16)
linregress_of_constant_is_nan = _since("scipy", 1, 16)
logsumexp_promotes_as_usual = _since("scipy", 1, 16)
sqrtm_works_on_real_forms = _since("scipy", 1, 16)
tridiagonal_driver_is_stevd = _since("scipy", 1, 16)
comb_repeats_nothing_once = _since("scipy", 1, 17)
cumulative_simpson_takes_complex = _since("scipy", 1, 17)
deviation_of_nan_is_numpy_float = _since("scipy", 1, 17)
discrete_ppf_checks_shapes_at_zero = _since("scipy", 1, 17)
rotation_magnitude_is_numpy_float = _since("scipy", 1, 17)
savgol_checks_its_ends = _since("scipy", 1, 17)
solve_takes_more_structures = _since("scipy", 1, 17)
statistics_keep_float32 = _since("scipy", 1, 17)
trim_mean_propagates_nan = _since("scipy", 1, 17)
cho_factor_clears_other_triangle = _since("scipy", 1, 18)
gamma_takes_short_ints_as_float32 = _since("scipy", 1, 18)
degenerate_linregress_is_nan = _since("scipy", 1, 18)
minkowski_gives_numpy_floats = _since("scipy", 1, 18)
multinomial_needs_sum_of_one = _since("scipy", 1, 18)
several_moments_are_doubles = _since("scipy", 1, 18)
spline_filter_reflects_exactly = _since("scipy", 1, 18)
sqrtm_has_dropped_disp = _since("scipy", 1, 18)

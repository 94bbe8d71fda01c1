"""`check_grads`: derivatives against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from anfora.api.snapshot import copy_of
from anfora.api.transforms import call_compiled, jvp, vjp
from anfora.api.trees import flatten, is_real, is_sparse, leaves_of


def check_grads(
    f: Callable[..., Any],
    args: Sequence[Any],
    order: int = 1,
    modes: Sequence[str] = ("fwd", "rev"),
    atol: float | None = None,
    rtol: float | None = None,
    eps: float | None = None,
) -> None:
    """Raise `AssertionError` unless the derivatives of `f` at `args` match central differences.

    Each order is checked in each of `modes`, along a random direction, for every mix of modes
    below it. The tolerances default to 1e-5 and the step `eps` to 1e-6, or to 1e-2 and 1e-3 if an
    argument is float32. Arguments that are not floating point stay fixed.
    """
    if order < 1 or not modes or not set(modes) <= {"fwd", "rev"}:
        raise ValueError("check_grads needs an order of at least 1, and the modes 'fwd' or 'rev'")
    leaves = [leaf.data if is_sparse(leaf) else leaf for leaf in leaves_of(tuple(args))]
    dtypes = {np.asarray(leaf).dtype for leaf in leaves if is_real(leaf)}
    if not dtypes:
        raise ValueError("check_grads needs an argument that is floating point")
    tolerance, step = (1e-2, 1e-3) if np.dtype(np.float32) in dtypes else (1e-5, 1e-6)
    tolerances = {
        "atol": tolerance if atol is None else atol,
        "rtol": tolerance if rtol is None else rtol,
    }
    _check(lambda point: f(*point), tuple(args), order, modes, eps or step, tolerances, "")


def _random_like(tree: Any, seed: int) -> tuple[Any, Any]:
    """A random vector with one number for each real element of `tree`, and the same as a tree."""
    vector, unflatten = flatten(tree)
    vector = np.random.default_rng(seed).standard_normal(len(vector))
    return vector, unflatten(vector)


def _check(
    f: Any, point: Any, order: int, modes: Sequence[str], step: float, tolerances: Any, within: str
) -> None:
    """Check the first derivative of `f` in each mode, then the derivatives of that.

    `within` names the derivative that `f` itself is, for the message.
    """
    (x, unflatten), (direction, tangent) = flatten(point), _random_like(point, order)
    above, below = (call_compiled(f, copy_of(unflatten(x + s * direction))) for s in (step, -step))
    expected = (flatten(above)[0] - flatten(below)[0]) / (2 * step)
    weights, cotangent = _random_like(above, order + 1000)
    derivatives = {
        "fwd": lambda at: jvp(f, (at,), (tangent,))[1],
        "rev": lambda at: vjp(f, at)[1](cotangent),
    }
    for mode in modes:
        found, name = (
            flatten(call_compiled(derivatives[mode], copy_of(point)))[0],
            mode + within,
        )
        # Reverse mode gives w·J and the differences give J·v, so compare w·J·v.
        pair = (found, expected) if mode == "fwd" else (found @ direction, weights @ expected)
        message = f"the derivative ({name}) differs from finite differences"
        np.testing.assert_allclose(*pair, **tolerances, equal_nan=False, err_msg=message)
        if order > 1:
            _check(derivatives[mode], point, order - 1, modes, step, tolerances, f" of {name}")

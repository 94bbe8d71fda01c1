"""Linear algebra in JAX. A matrix with a third axis holds complex numbers as pairs."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from anfora.xla.arrays import as_complex, as_pairs

# A GPU would otherwise round the factors of a float32 product to 10 bits.
_product = partial(jnp.matmul, precision=lax.Precision.HIGHEST)


def _matmul(a: Any, b: Any, derived: bool = False) -> Any:
    """On a CPU, XLA would copy a transposed matrix to multiply it by a column."""
    return _product(b.T, a.T).T if b.ndim == 2 and b.shape[1] == 1 else _product(a, b)


def _triangle(a: Any, lower: bool) -> Any:
    return jnp.tril(a) if lower else jnp.triu(a)


def _solve_triangular(
    a: Any, b: Any, *, lower: bool, unit: bool = False, flip: bool = False
) -> Any:
    return lax.linalg.triangular_solve(
        a, b, left_side=True, lower=lower, transpose_a=flip, unit_diagonal=unit
    )


def _identity(a: Any) -> Any:
    return jnp.eye(len(a), dtype=a.dtype)


def _lu(a: Any) -> tuple[Any, Any, Any]:
    factors, pivots, order = lax.linalg.lu(a)
    return factors, order.astype(np.int64), jnp.sum(pivots != np.arange(len(a)), dtype=np.int64)


def _solve(a: Any, factors: Any, order: Any, b: Any, *, flip: bool = False) -> Any:
    x = b if flip or not b.size else b[order]
    for lower in (not flip, flip):
        x = _solve_triangular(factors, x, lower=lower, unit=lower, flip=flip)
    return x[jnp.argsort(order)] if flip and b.size else x


def _unless_finite(redo: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    """The rule of an op that keeps a quick result if it is finite, and else gives `redo(a, b)`."""
    return lambda quick, a, b: lax.cond(jnp.isfinite(quick).all(), lambda *_: quick, redo, a, b)


def _between_factors(factor: Any, a: Any, *, flip: bool) -> Any:
    """The lower triangle, with half its diagonal, of inv(L) S inv(L).T. `flip` transposes L."""
    x = jnp.tril(a) + jnp.tril(a, -1).T
    for _ in range(2):
        x = _solve_triangular(factor, x.T, lower=True, flip=flip)
    return jnp.where(_identity(x) == 1, x / 2, jnp.tril(x))


def _on_pairs(factorise: Callable[..., Any], *, can_fail: bool = True) -> Callable[..., Any]:
    """The rule of an op that runs a factorisation, with complex numbers as pairs.

    If it `can_fail`, a last result says whether it has. JAX reports that by NaN in the results.
    """

    def rule(*operands: Any, **attrs: Any) -> tuple[Any, ...]:
        results = factorise(*(as_complex(x) if x.ndim == 3 else x for x in operands), **attrs)
        results = results if isinstance(results, (tuple, list)) else [results]
        has_failed = jnp.any(jnp.stack([jnp.isnan(x).any() for x in results]))
        return (*map(as_pairs, results), *[has_failed] * can_fail)

    return rule


def _eigh(a: Any, *, lower: bool) -> tuple[Any, Any]:
    vectors, values = lax.linalg.eigh(a, lower=lower, symmetrize_input=False)
    return values, vectors


def _lstsq(a: Any, b: Any, cutoff: Any) -> tuple[Any, ...]:
    u, values, vh = jnp.linalg.svd(a, full_matrices=False)
    cutoff = jnp.where(cutoff < 0, np.finfo(np.float64).eps / 2, cutoff)
    is_kept = values > cutoff * jnp.max(values, initial=0)
    weights = jnp.where(is_kept, 1 / values, 0)[:, None]
    x = _matmul(vh.conj().T, weights * _matmul(u.conj().T, b))
    return x, jnp.sum(abs(b - _matmul(a, x)) ** 2, axis=0), is_kept.sum(dtype=np.int32), values


RULES: dict[str, Callable[..., Any]] = {
    "matmul": _matmul,
    "stacked_matmul": _product,
    "matmul_triangular": lambda a, b, lower: _matmul(_triangle(a, lower), b),
    "product_unless_finite": _unless_finite(_matmul),
    "solution_unless_finite": _unless_finite(lambda a, b: _solve(a, *_lu(a)[:2], b)),
    "solve_triangular": _solve_triangular,
    "invert_triangular": lambda a, **flags: _solve_triangular(a, _identity(a), **flags),
    "cholesky": partial(lax.linalg.cholesky, symmetrize_input=False),
    "cholesky_solution": lambda x, *_, lower: x,
    "cholesky_push": lambda f, d: _matmul(jnp.tril(f), _between_factors(f, d, flip=False)),
    "cholesky_pull": lambda f, d: _between_factors(
        f, _matmul(jnp.tril(f).T, jnp.tril(d)), flip=True
    ),
    "lu": _lu,
    "solve": _solve,
    "inverse": lambda a, factors, order: _solve(a, factors, order, _identity(a)),
    "eigh_lower": _on_pairs(partial(_eigh, lower=True)),
    "eigh_upper": _on_pairs(partial(_eigh, lower=False)),
    "robust_eigh": _on_pairs(_eigh),
    "eigvalsh": _on_pairs(lambda a: _eigh(a, lower=True)[0]),
    "eig": _on_pairs(jnp.linalg.eig),
    "eigvals": _on_pairs(jnp.linalg.eigvals),
    "svd_reduced": _on_pairs(partial(jnp.linalg.svd, full_matrices=False)),
    "svd_full": _on_pairs(jnp.linalg.svd),
    "singular_values": _on_pairs(partial(jnp.linalg.svd, compute_uv=False)),
    "lstsq": _on_pairs(_lstsq),
    "qr": _on_pairs(lambda a, complete: lax.linalg.qr(a, full_matrices=complete), can_fail=False),
    "complex_det": _on_pairs(jnp.linalg.det, can_fail=False),
    "complex_slogdet": _on_pairs(jnp.linalg.slogdet, can_fail=False),
}
"""The JAX function for each op, by the op's name."""

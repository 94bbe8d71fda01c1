"""The self-test. A check gives a line on what it found, or raises."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from anfora.api.transforms import grad, jit
from anfora.doctor.facts import cache_folder
from anfora.driver.settings import NATIVE, config

_TOLERANCE = 1e-10


def run(name: str) -> str:
    """Run one check. This changes the process's settings for good."""
    # Otherwise a check could pass with no machine code made.
    config.backend, config.disable_jit, config.strict = NATIVE, False, True
    if name != "cache":
        config.cache = False
    return CHECKS[name]()


def _decay(rate: float, steps: int) -> float:
    level = 1.0
    for _ in range(steps):
        level -= rate * level
    return level


def _solve_normal_equations(a: Any, b: Any) -> Any:
    return np.linalg.solve(a.T @ a + np.eye(a.shape[1]), a.T @ b)


def _sum_of_waves(x: Any) -> Any:
    return np.sum(np.exp(np.sin(x)))


def _value() -> str:
    assert_allclose(jit(_decay)(0.01, 100), _decay(0.01, 100), rtol=_TOLERANCE)
    return "ok: a loop gives CPython's result"


def _gradient() -> str:
    assert_allclose(grad(_decay)(0.01, 100), -100 * 0.99**99, rtol=_TOLERANCE)
    return "ok: its derivative is the formula's"


def _blas() -> str:
    a, b = np.random.default_rng(0).random((300, 100)), np.ones(300)
    found = jit(_solve_normal_equations)(a, b)
    assert_allclose(found, _solve_normal_equations(a, b), rtol=0, atol=_TOLERANCE)
    return "ok: a matrix product and a solve give NumPy's result"


def _threads() -> str:
    x, many = np.linspace(0, 10, 10**6), max(config.num_threads, 2)
    compiled, sums = jit(_sum_of_waves), []
    for config.num_threads in (1, many):
        sums.append(compiled(x))
    assert_allclose(sums[0], _sum_of_waves(x), rtol=_TOLERANCE)
    assert_array_equal(*sums)
    return f"ok: a sum is NumPy's, and is the same on 1 thread and on {many}"


def _cache() -> str:
    if not config.cache:
        return "skipped: the cache is off"
    folder = cache_folder()
    folder.prepare()
    # Within the real folder, so on its file system, but with no entry of the user's to evict.
    with tempfile.TemporaryDirectory(dir=folder.path) as config.cache_dir:
        stored, stored_after = _files_after_a_compilation(), _files_after_a_compilation()
    if not stored:
        raise RuntimeError(
            "compiled code was not stored: is the disk full, or the cache's limit too low?"
        )
    if stored_after != stored:
        raise RuntimeError("stored code was compiled again, and not loaded")
    return "ok: compiled code is stored, and loaded again"


def _files_after_a_compilation() -> dict[str, int]:
    """The inode of each file in the cache. A miss replaces its file, and so changes that."""
    _value()
    folder = cache_folder()
    return {name: (folder.path / name).stat().st_ino for name in folder.files()}


CHECKS: dict[str, Callable[[], str]] = {
    "value": _value,
    "gradient": _gradient,
    "blas": _blas,
    "threads": _threads,
    "cache": _cache,
}

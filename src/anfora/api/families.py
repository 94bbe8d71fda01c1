"""The compiled functions behind a bridge to PyTorch or JAX, made as the framework asks for them."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from anfora.boundary.targets import Derived
from anfora.driver.dispatch import Compiled


class Family:
    """A compiled function of positional arguments, and those of its derivatives that were used.

    Each is a transform from `library/transforms/framework_derivatives.py`.
    """

    def __init__(
        self, transform: Callable[..., Any], fun: Any, backend: str | None = None, **options: Any
    ) -> None:
        self.compiled = Compiled(Derived(transform, fun, options), fun, (), backend)
        self.derivative = functools.cache(self._derivative)

    def _derivative(
        self, transform: Callable[..., Any], chosen: tuple[int, ...], backend: str | None = None
    ) -> Family:
        """The derivative in the arguments at `chosen`. By default it has the same back end."""
        return Family(transform, self.compiled, backend, chosen=chosen)

"""Anfora compiles plain Python, NumPy and SciPy code, and its derivatives, to native code.

The public API is `__all__` here and in `ir`, `opt` and `parallel`. Everything else is private.
"""

from typing import TYPE_CHECKING

from anfora import ir
from anfora.api.check_grads import check_grads
from anfora.api.overloading import overload
from anfora.api.transforms import (
    checkpoint,
    grad,
    hessian,
    hvp,
    jacobian,
    jit,
    jvp,
    linearize,
    pure_callback,
    stop_gradient,
    to_jax,
    to_torch,
    value_and_grad,
    vjp,
    vmap,
)
from anfora.api.trees import flatten
from anfora.driver.settings import config
from anfora.errors import CompileError
from anfora.library.transforms.custom_rules import custom_jvp, custom_vjp
from anfora.support.importing import import_on_use

if TYPE_CHECKING:
    from anfora import opt, parallel
    from anfora.report import Report, explain
else:
    __getattr__, __dir__ = import_on_use(
        __name__, opt=(), parallel=(), report=("Report", "explain")
    )

__all__ = [
    "CompileError",
    "Report",
    "check_grads",
    "checkpoint",
    "config",
    "custom_jvp",
    "custom_vjp",
    "explain",
    "flatten",
    "grad",
    "hessian",
    "hvp",
    "ir",
    "jacobian",
    "jit",
    "jvp",
    "linearize",
    "opt",
    "overload",
    "parallel",
    "pure_callback",
    "stop_gradient",
    "to_jax",
    "to_torch",
    "value_and_grad",
    "vjp",
    "vmap",
]

"""What the library's solvers share. `frontend/transforms/solvers.py` implements the intrinsics.

Note [Solutions]

A solver's derivative is that of its solution, and not of the steps that led there. So it runs
twice over. First it finds the solution, with calls of the user's function that are *held*: their
results are constant to every derivative, so nothing of that search is taped. Then it writes down
a formula whose value is that solution, and whose derivatives are the true ones.

For a root `x` of `f`, with the Jacobian `J` there, the formula is a step of the chord method:

    x - solve(J, f(x) - stop_gradient(f(x)))

It adds exactly zero. Its derivative is the implicit function theorem's, in whatever `f` depends
on, be that an argument or a captured value. Each further step makes one more order right, with the
same constant `J`. So there is no rule to write, and both modes and every order follow.
"""

from __future__ import annotations

import pkgutil
from typing import Any

import numpy as np

from anfora.library.core.derivative_intrinsics import push_forward, stop_gradient
from anfora.library.core.registry import Array, folded

NOT_CONVERGED = "this solver did not converge, so its result has no derivative"
ADVICE = "Check its status before using the result, or give it a better start or more steps."


def derivative_order() -> int:  # type: ignore[empty-body]
    """How many derivatives lie around this code. Within a held call there are none."""


def is_varied(*trees: Any) -> Any:
    """Whether a derivative is being taken of any of these. Only the optimizer finds that out."""


def with_slopes_of(model: Any, value: Any) -> Any:
    """The tree `value`, with the derivatives of `model`, which has the same shapes."""


def slopes_if(ok: Any, value: Any, cause: str, advice: str = "") -> Any:
    """The tree `value`. Where `ok` is false, to take its derivative raises `CompileError`."""


def fail_if(condition: Any, cause: str, advice: str) -> None:
    """Raises `CompileError` in a run in which the condition holds."""


def probe(value: Any) -> Any:
    """A constant sample of the derivatives that are being taken of `value`, or else zeros."""


def has_switches(function: Any) -> bool:  # type: ignore[empty-body]
    """Whether a function of one float compares or rounds floats, and so may have jumps.

    Under a higher derivative, what may give it kinks counts too.
    """


def rehearsed(function: Any) -> Any:
    """Within `has_switches`, the function's value at an unknown float. Otherwise None.

    A solver gives this for its answer, so that its own comparisons do not count as switches.
    """


def with_switches(function: Any, x: Any) -> Any:
    """`function(x)`, a hash of each such switch's outcomes, and the sum of all their operands.

    A hash is 0 if the switch was not reached, or if its operands are not being differentiated.
    """


def once_reached() -> bool:  # type: ignore[empty-body]
    """True. If it can be, the code after it is compiled only once a run has got there."""


def solving(solver: Any, /, *args: Any) -> Any:
    """`solver(*args)`, during which no host value changes, so that each is read only once."""


def call_held(function: Any, /, *args: Any, may_write: bool = False) -> Any:
    """`stop_gradient(function(*args))`. A function that has effects is refused.

    With `may_write`, it may use as scratch the arrays that it is given or can reach.
    """


def in_scipy(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """A host op whose results are constants by design: the caller gives them their derivatives."""


@folded
def scipys(path: str) -> Any:
    """The real object at a path such as "integrate:RK45", in a package that the user has."""
    return pkgutil.resolve_name(f"scipy.{path}")


def slope_along(function: Any, x: Any, direction: Any) -> Any:
    """The derivative of `function` at `x` in a direction, as a constant."""

    def slope() -> Any:
        return push_forward(function, (x,), ((direction,),), False)[1][0]

    return call_held(slope, may_write=True)


def jacobian_at(function: Any, x: Array, height: int) -> Array:
    """The Jacobian of a function of a real vector, as a constant."""
    columns = np.empty((len(x), height))
    for k in range(len(x)):
        columns[k] = slope_along(function, x, np.where(np.arange(len(x)) == k, 1.0, 0.0))
    return columns.T


def implicit(root: Any, residual: Any, solve: Any) -> Any:
    """The constant `root` of `residual`, with its derivatives. See Note [Solutions].

    `solve` is linear, and inverts the residual's Jacobian there.
    """
    x = root
    for _ in tuple(range(derivative_order())):
        value = residual(x)
        x = with_slopes_of(x - solve(value - stop_gradient(value)), root)
    return x


def without_slopes(value: Any, inputs: Any, cause: str) -> Any:
    """A constant tree that in truth depends on `inputs`. To take its derivative is an error."""
    if not derivative_order():
        return value
    link = np.sum(inputs).real
    advice = "Pass it through anfora.stop_gradient, if it is meant as a constant."
    return slopes_if(False, with_slopes_of(value + link, value), cause, advice)

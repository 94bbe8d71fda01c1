"""Functions with custom derivative rules. Unlike most of the library, CPython runs these too."""

from __future__ import annotations

import functools
import pkgutil
from collections.abc import Callable, Sequence
from typing import Any

from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import constant, refuse
from anfora.library.core.registry import implements
from anfora.support.pickling import is_found_by_name


def _name_after(wrapper: Any, fun: Any) -> None:
    functools.update_wrapper(wrapper, fun, ("__name__", "__qualname__", "__doc__"), ())


# A wrapper that compiled code makes needs no name.
implements(_name_after)(lambda wrapper, fun: None)


def _call(custom: Any, args: tuple[Any, ...]) -> Any:
    """A call under CPython, which takes no derivative and so needs no rule."""
    return custom.fun(*args)


@implements(_call)
def _call_compiled(custom: Any, args: tuple[Any, ...]) -> Any:
    fixed = [n % len(args) for n in constant(custom.nondiff_argnums, "nondiff_argnums")]
    varied = tuple([arg for n, arg in enumerate(args) if n not in fixed])

    def on_varied(function: Any) -> Any:
        def of(*given: Any) -> Any:
            rest = list(given)
            return function(*[arg if n in fixed else rest.pop(0) for n, arg in enumerate(args)])

        return of

    return custom._apply(on_varied, [args[n] for n in fixed], varied)


class _Decorated:
    fun: Any

    def __reduce_ex__(self, protocol: Any) -> Any:
        """Pickles by the name of the decorated function, if that name leads to this object."""
        module, name = (getattr(self.fun, key, "") for key in ("__module__", "__qualname__"))
        if is_found_by_name(self, module, name):
            return pkgutil.resolve_name, (f"{module}:{name}",)
        return super().__reduce_ex__(protocol)


class custom_jvp(_Decorated):
    """A function whose derivative, in both modes, comes from a rule that `defjvp` gives it.

    The arguments at `nondiff_argnums` have no tangents, and are passed to the rule first.
    """

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        _name_after(self, fun)
        self.fun, self.nondiff_argnums = fun, tuple(nondiff_argnums)
        self._rule: Any = None

    def defjvp(self, jvp: Callable[..., Any]) -> Callable[..., Any]:
        """`jvp(primals, tangents)` gives `(value, tangent)`, and is linear in the tangents."""
        self._rule = jvp
        return jvp

    def __call__(self, *args: Any) -> Any:
        return _call(self, args)

    def _apply(self, on_varied: Any, fixed: list[Any], varied: tuple[Any, ...]) -> Any:
        if self._rule is None:
            refuse("this custom_jvp function has no rule", "Give it one with defjvp.")
        rule = functools.partial(self._rule, *fixed)
        return core.with_jvp_rule(on_varied(self.fun), varied, rule)


class custom_vjp(_Decorated):
    """A function whose reverse-mode derivative comes from a pair that `defvjp` gives it.

    The arguments at `nondiff_argnums` have no cotangents, and are passed to `bwd` first.
    """

    def __init__(self, fun: Callable[..., Any], nondiff_argnums: Sequence[int] = ()) -> None:
        _name_after(self, fun)
        self.fun, self.nondiff_argnums = fun, tuple(nondiff_argnums)
        self._rules: Any = None

    def defvjp(self, fwd: Callable[..., Any], bwd: Callable[..., Any]) -> None:
        """`fwd(*args)` gives `(value, residuals)`.

        `bwd(residuals, cotangent)` gives a tuple with a cotangent, or None, for each argument.
        """
        self._rules = fwd, bwd

    def __call__(self, *args: Any) -> Any:
        return _call(self, args)

    def _apply(self, on_varied: Any, fixed: list[Any], varied: tuple[Any, ...]) -> Any:
        if self._rules is None:
            refuse("this custom_vjp function has no rule", "Give it one with defvjp.")
        forward, backward = on_varied(self._rules[0]), functools.partial(self._rules[1], *fixed)
        return core.with_vjp_rule(on_varied(self.fun), varied, forward, backward)


custom_jvp.__module__ = custom_vjp.__module__ = "anfora"

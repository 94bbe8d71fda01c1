"""The public transforms."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any, Literal, ParamSpec, TypeVar, overload

import numpy as np

from anfora.api.pullback import PULLBACK, PUSH_FORWARD, Mode, ReplayingMap, TapedMap
from anfora.api.trees import flatten, is_sparse, leaves_of, map_leaves, tree_of
from anfora.boundary.targets import Derived, Gradient
from anfora.driver.dispatch import Compiled, CompiledProgram, backend_of, strictness_of
from anfora.driver.settings import NATIVE, checked_backend, config
from anfora.errors import CompileError, NoTapeError
from anfora.frontend.entry import position_of
from anfora.frontend.state.intrinsic_table import intrinsic
from anfora.frontend.transforms.gradients import derivative_of
from anfora.ir import Program
from anfora.library.core import derivative_intrinsics
from anfora.library.core.registry import implements
from anfora.library.transforms import derivatives, jacobians
from anfora.support.importing import require_extra

if TYPE_CHECKING:
    from anfora.optimizer.patterns import Rule

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")
Backend = Literal["native", "xla"] | None
"""None means the back end of `fun` if that is compiled, and otherwise `config.backend`."""


@overload
def jit(
    fun: Program, *, rules: Iterable[Rule] = (), backend: Backend = None, strict: bool | None = None
) -> Callable[..., tuple[Any, ...]]: ...
@overload
def jit(
    fun: Callable[Parameters, Result],
    *,
    rules: Iterable[Rule] = (),
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, Result]: ...
def jit(
    fun: Any, *, rules: Iterable[Rule] = (), backend: Backend = None, strict: bool | None = None
) -> Any:
    """Compile `fun` to native code, on its first call with each combination of argument types.

    The result does what `fun` does. What cannot be compiled runs in CPython, and a call that gets
    to code which can do neither raises `CompileError`.

    Args:
        fun: A function, or an `anfora.ir.Program`.
        rules: Rewrites, made with `anfora.opt.rule`, that join the optimizer.
        backend: "native" or "xla".
        strict: If true, nothing is left to CPython: it is refused before anything runs.

    The other transforms take `backend` and `strict` too. None means the choice that `fun` was
    compiled with, if it has one, and otherwise that of `anfora.config`.
    """
    if isinstance(fun, Program):
        return CompiledProgram(fun, rules, checked_backend(backend))
    return Compiled(_function(fun), fun, rules, checked_backend(backend), strict)


def grad(
    fun: Callable[Parameters, Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, Any]:
    """A compiled function that gives the gradient of the scalar function `fun`.

    Args:
        fun: Returns a scalar, or `(scalar, aux)` if `has_aux`.
        argnums: The positional argument to differentiate in. A sequence gives a tuple.
        has_aux: If true, the result is `(gradient, aux)`.

    A gradient has the structure and dtypes of its argument, with None at the leaves that are not
    floating point.
    """
    gradient = Gradient(_function(fun), _positions(argnums), bool(has_aux), False)
    return Compiled(gradient, fun, (), checked_backend(backend), strict)


def value_and_grad(
    fun: Callable[Parameters, Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, tuple[Any, Any]]:
    """As `grad`, but the result is `(value, gradient)`, or `((value, aux), gradient)`."""
    gradient = Gradient(_function(fun), _positions(argnums), bool(has_aux), True)
    return Compiled(gradient, fun, (), checked_backend(backend), strict)


def jvp(
    fun: Callable[..., Any],
    primals: Sequence[Any],
    tangents: Sequence[Any],
    has_aux: bool = False,
    *,
    backend: Backend = None,
    strict: bool | None = None,
) -> tuple[Any, ...]:
    """`(value, tangent)` of `fun` at `primals`, in forward mode. With `has_aux`, aux comes last."""
    return _shared(derivatives.jvp, fun, backend, strict)(fun, primals, tangents, bool(has_aux))  # type: ignore[no-any-return]


def vjp(
    fun: Callable[..., Any],
    *primals: Any,
    has_aux: bool = False,
    backend: Backend = None,
    strict: bool | None = None,
) -> tuple[Any, ...]:
    """`(value, pullback)` of `fun` at `primals`. With `has_aux`, aux comes last.

    `pullback(cotangent)` gives a tuple with a cotangent for each primal. It can be called many
    times, and later writes to what `fun` read do not change it.
    """
    return _with_linear_map(PULLBACK, fun, primals, bool(has_aux), backend, strict)


def linearize(
    fun: Callable[..., Any],
    *primals: Any,
    has_aux: bool = False,
    backend: Backend = None,
    strict: bool | None = None,
) -> tuple[Any, ...]:
    """`(value, push_forward)` of `fun` at `primals`. With `has_aux`, aux comes last.

    `push_forward(*tangents)` gives the value's tangent, as `jvp` would. It can be called many
    times, and later writes to what `fun` read do not change it.
    """
    value, push, *aux = _with_linear_map(PUSH_FORWARD, fun, primals, bool(has_aux), backend, strict)
    return value, lambda *tangents: push(tangents), *aux


def _with_linear_map(
    mode: Mode, fun: Any, primals: Any, has_aux: bool, backend: Backend, strict: bool | None
) -> tuple[Any, ...]:
    """The value, a linear map and any aux. The map has a tape if there can be one, or replays."""

    def compiled(transform: Callable[..., Any]) -> Compiled:
        return _shared(transform, fun, backend, strict)

    def arranged(result: Any, linear_map: Any) -> tuple[Any, ...]:
        if has_aux and not (isinstance(result, tuple) and len(result) == 2):
            cause = "with has_aux, the function must return (value, aux)"
            raise CompileError(cause, position_of(fun))
        return (result[0], linear_map, result[1]) if has_aux else (result, linear_map)

    journal = None
    # A pull takes and gives one vector, which has no room for a sparse matrix's pattern.
    if _backend_for(fun, backend) == NATIVE and not any(map(is_sparse, leaves_of(primals))):
        taping, taped = compiled(mode.taping), TapedMap(mode, position_of(fun))
        try:
            return arranged(taped.run(taping, fun, primals, has_aux), taped)
        except NoTapeError as error:
            journal = error.journal
    replaying = ReplayingMap(compiled(mode.again), fun, primals, has_aux, journal)
    value_of = compiled(derivatives.untaped_value)
    return arranged(replaying.observe(lambda: value_of(fun, primals)), replaying)


def jacobian(
    fun: Callable[Parameters, Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    mode: Literal["forward", "reverse"] | None = None,
    *,
    sparse: bool = False,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, Any]:
    """A compiled function that gives every first derivative of `fun`.

    The result has the structure of `fun`'s value, with that of the argument at each leaf. A block
    has the output's axes, then the input's. Forward mode is used unless there are more inputs than
    outputs, or `mode` says otherwise.

    With `sparse`, a block is a `scipy.sparse.csr_array`, with a row for each element of the output
    and a column for each of the input. Its pattern is found from `fun`, and checked at each call.
    """
    if mode not in (None, "forward", "reverse"):
        raise ValueError(f"mode is 'forward' or 'reverse', not {mode!r}")
    if sparse:
        return _sparse(fun, argnums, has_aux, mode, False, backend, strict)
    options = {"argnums": _positions(argnums), "has_aux": bool(has_aux), "mode": mode}
    return derived(jacobians.jacobian, fun, backend, strict, **options)


def hessian(
    fun: Callable[Parameters, Any],
    argnums: int | Sequence[int] = 0,
    has_aux: bool = False,
    *,
    sparse: bool = False,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, Any]:
    """The Jacobian of the gradient of the scalar function `fun`. `sparse` is as for `jacobian`."""
    if sparse:
        return _sparse(
            grad(fun, argnums, has_aux), argnums, has_aux, "forward", True, backend, strict
        )
    return derived(
        jacobians.hessian,
        fun,
        backend,
        strict,
        argnums=_positions(argnums),
        has_aux=bool(has_aux),
    )


def _sparse(
    fun: Any,
    argnums: Any,
    has_aux: bool,
    mode: str | None,
    is_hessian: bool,
    backend: Backend,
    strict: bool | None,
) -> Callable[..., Any]:
    from anfora.api.sparse_jacobians import SparseJacobian  # It imports scipy.sparse.

    if checked_backend(backend) not in (None, NATIVE):
        raise ValueError("a sparse Jacobian needs the native back end")
    return SparseJacobian(
        _function(fun), _positions(argnums), bool(has_aux), mode, is_hessian, strict
    )


def hvp(
    fun: Callable[..., Any], *, backend: Backend = None, strict: bool | None = None
) -> Callable[..., Any]:
    """A compiled function of `(x, v, *rest)`: the Hessian of `fun(x, *rest)` in `x`, times `v`."""
    product = derived(derivatives.hvp, fun, backend, strict)
    product.__signature__ = inspect.signature(lambda x, v, /, *rest, **kwargs: None)  # type: ignore[attr-defined]
    return product


def vmap(
    fun: Callable[..., Any],
    in_axes: Any = 0,
    out_axes: Any = 0,
    *,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[..., Any]:
    """A compiled function that maps `fun` along an axis of its arguments, and stacks the results.

    `in_axes` is an axis, None for what is not mapped, or a tuple with one of those (or a container
    of them) for each positional argument. Keyword arguments are mapped along their first axis.
    `out_axes` says in the same way where the mapped axis goes in the results.
    """
    options = {"in_axes": plain_axes(in_axes), "out_axes": plain_axes(out_axes)}
    return derived(derivatives.vmap, fun, backend, strict, **options)


def checkpoint(
    fun: Callable[Parameters, Result],
    memory: int | None = None,
    *,
    backend: Backend = None,
    strict: bool | None = None,
) -> Callable[Parameters, Result]:
    """`fun`, which a reverse pass runs again rather than keep what it computed. It returns copies.

    With `memory`, that is done to stretches of `fun`'s loops instead, so that their tapes and
    checkpoints take at most that many bytes in each call. A budget that cannot be kept is an error.
    `memory=0` asks for no bound, and keeps about 2 sqrt(n) states of a loop of n trips.
    """
    if memory is not None and not 0 <= memory < 2**63:
        raise ValueError(f"memory is a number of bytes, not {memory!r}")
    return derived(
        derivatives.checkpoint, fun, backend, strict, memory=None if memory is None else int(memory)
    )


def stop_gradient(x: Result) -> Result:
    """A copy of `x` that is constant to every derivative. It may be a container."""
    return map_leaves(lambda leaf: np.copy(leaf) if isinstance(leaf, np.ndarray) else leaf, x)  # type: ignore[no-any-return]


def pure_callback(callback: Callable[..., Any], like: Any, /, *args: Any) -> Any:
    """`callback(*args)` in CPython, even under `strict` or on XLA.

    `like` is a number or array, or a tuple of them, with the result's shapes and dtypes. The call
    has no derivative, so give the function around it a custom rule. It is made as often as in
    plain Python, whatever a derivative runs again.
    """
    return callback(*args)


def to_torch(fun: Callable[..., Any]) -> Callable[..., Any]:
    """`fun` as a differentiable PyTorch function, of tensors on the CPU.

    `fun` sees read-only arrays that share the tensors' memory. Each number or array in its result
    becomes a tensor.
    """
    require_extra("to_torch", "torch", "torch")
    from anfora.api.to_torch import TorchFunction

    return TorchFunction(_function(fun))


def to_jax(fun: Callable[..., Any]) -> Callable[..., Any]:
    """`fun` as a JAX function, which works under `jax.jit`, `jax.grad` and `jax.vmap`.

    `fun` sees copies of the arrays. Each number or array in its result becomes a JAX array.
    """
    require_extra("to_jax", "jax", "xla")
    from anfora.api.to_jax import JaxFunction

    return JaxFunction(_function(fun))


def call_compiled(fun: Any, argument: Any) -> Any:
    """`fun(argument)`, compiled. All the closures of one code share the variants."""
    return _shared(derivatives.call_with, fun)(fun, argument)


# What the transforms mean when compiled code calls them. The caller's options then hold.
intrinsic(jit)(lambda fun, *, backend=None, strict=None: fun)
intrinsic(grad)(partial(derivative_of, False))
intrinsic(value_and_grad)(partial(derivative_of, True))
for _transform in (jvp, vjp, linearize, hvp, vmap, checkpoint, flatten):
    implements(_transform)(getattr(derivatives, _transform.__name__))
implements(jacobian)(jacobians.jacobian)
implements(hessian)(jacobians.hessian)
implements(stop_gradient)(derivatives.stop_gradient)
implements(pure_callback)(derivatives.pure_callback)
implements(tree_of)(derivative_intrinsics.tree_of)


def _shared(
    transform: Callable[..., Any], fun: Any, backend: Backend = None, strict: bool | None = None
) -> Compiled:
    """A compiled `transform`, which takes `fun` as an argument. Functions of one code share it."""
    strict = strictness_of(fun, strict)
    strict = config.strict if strict is None else strict
    # Unrelated functions would make each other's sizes symbolic, so a partial is looked through.
    inner = fun.func if isinstance(fun, partial) else _function(fun)
    owner: Any = position_of(inner) or type(inner)
    return _compiled_for(transform, _backend_for(fun, backend), strict, owner)


def _backend_for(fun: Any, backend: Backend) -> str:
    return checked_backend(backend) or backend_of(fun) or config.backend


@lru_cache(maxsize=128)  # A weak key would never go, since the variants hold their functions' code.
def _compiled_for(
    transform: Callable[..., Any], backend: str, strict: bool, _owner: object
) -> Compiled:
    return Compiled(transform, transform, (), backend, strict)


def derived(
    transform: Callable[..., Any],
    fun: Any,
    backend: Backend = None,
    strict: bool | None = None,
    **options: Any,
) -> Compiled:
    """A compiled `transform(fun, **options)`, for a transform that is written in the library."""
    return Compiled(
        Derived(transform, _function(fun), options), fun, (), checked_backend(backend), strict
    )


def plain_axes(axes: Any) -> Any:
    """A copy of `in_axes` or `out_axes` whose leaves are Python ints or None."""
    return map_leaves(lambda axis: None if axis is None else operator.index(axis), axes)


def _function(fun: Any) -> Any:
    if not callable(fun):
        raise TypeError(f"expected a function, not {type(fun).__name__}")
    return fun


def _positions(argnums: int | Sequence[int]) -> int | tuple[int, ...]:
    if isinstance(argnums, Sequence):
        return tuple(map(operator.index, argnums))
    return operator.index(argnums)

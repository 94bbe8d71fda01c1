"""The transforms as compiled code has them. `api/transforms.py` documents each."""

from __future__ import annotations

from typing import Any

import numpy as np

from anfora.library.core import derivative_intrinsics as core
from anfora.library.core.intrinsics import as_array, constant, refuse, require
from anfora.ops.arrays import views
from anfora.ops.elementwise import arithmetic


def _require_sequence(items: Any, name: str) -> None:
    if not isinstance(items, (tuple, list)):
        refuse(f"the {name} of jvp must be a tuple, with one item for each argument")


def jvp(
    fun: Any,
    primals: Any,
    tangents: Any,
    has_aux: bool = False,
    *,
    backend: Any = None,
    strict: Any = None,
) -> Any:
    _require_sequence(primals, "primals")
    _require_sequence(tangents, "tangents")
    value, (tangent,) = core.push_forward(fun, primals, (tangents,), has_aux)
    return (value[0], tangent, value[1]) if constant(has_aux, "has_aux") else (value, tangent)


def _weights(value: Any, cotangent: Any) -> Any:
    """The slopes of `real(cotangent * value)` in the value's real parts. That is JAX's pairing."""
    conformed = core.conformed(value, cotangent, "the cotangent")
    return core.vector_of(core.real_parts(core.conjugated(conformed)))


def _recorded(fun: Any, primals: Any, has_aux: bool) -> Any:
    """The result of a call, its recording, and copies of the primals and of the value."""
    primals = core.with_array_likes(primals)
    point = core.copied(primals)
    result, recording = core.recorded(fun, primals, has_aux)
    value = result[0] if constant(has_aux, "has_aux") else result
    return result, recording, point, core.copied(value)


def vjp(
    fun: Any, *primals: Any, has_aux: bool = False, backend: Any = None, strict: Any = None
) -> Any:
    result, recording, point, model = _recorded(fun, primals, has_aux)

    def pullback(cotangent: Any) -> Any:
        weights = _weights(model, cotangent)
        return core.gradient_of(lambda at: np.sum(core.replayed(recording, at) * weights))(point)

    return (result[0], pullback, result[1]) if has_aux else (result, pullback)


def linearize(
    fun: Any, *primals: Any, has_aux: bool = False, backend: Any = None, strict: Any = None
) -> Any:
    result, recording, point, model = _recorded(fun, primals, has_aux)

    def pushed(*tangents: Any) -> Any:
        _, vector = jvp(lambda *at: core.replayed(recording, at), point, tangents)
        return core.from_real_parts(core.tree_of(vector, core.real_parts(model)), model)

    return (result[0], pushed, result[1]) if has_aux else (result, pushed)


# For `vjp` and `linearize` called from Python


def _taped(keep: Any, fun: Any, primals: Any, has_aux: bool) -> Any:
    core.chosen_positions(tuple(range(len(primals))), primals)
    inputs, with_aux = core.places_of(primals), constant(has_aux, "has_aux")
    result = keep(fun, primals, with_aux)
    return result, inputs, core.places_of(result[0] if with_aux else result)


def tape_pullback(fun: Any, primals: Any, has_aux: bool) -> Any:
    """Runs `fun`, and keeps its reverse pass for later pulls.

    Gives the result, and `places_of` what a pull takes and of what it gives.
    """
    result, inputs, outputs = _taped(core.with_kept_pullback, fun, primals, has_aux)
    return result, outputs, inputs


def tape_push_forward(fun: Any, primals: Any, has_aux: bool) -> Any:
    """As `tape_pullback`, but a pull takes the primals' tangents and gives the value's."""
    return _taped(core.with_kept_push_forward, fun, primals, has_aux)


def untaped_value(fun: Any, primals: Any) -> Any:
    """Checks the primals, and runs `fun`. It is for when no tape can be kept."""
    core.chosen_positions(tuple(range(len(primals))), primals)
    return fun(*primals)


def pull_back(fun: Any, primals: Any, cotangent: Any, has_aux: bool) -> Any:
    """The cotangents of the primals, from that of the value. It runs `fun` again."""

    def weighted(at: Any) -> Any:
        value = fun(*at)[0] if constant(has_aux, "has_aux") else fun(*at)
        parts = core.vector_of(core.real_parts(value))
        terms: Any = arithmetic.scale(_weights(value, cotangent), parts)
        return np.sum(terms)

    return core.gradient_of(weighted)(primals)


def push_forward(fun: Any, primals: Any, tangents: Any, has_aux: bool) -> Any:
    """The tangent of the value, from those of the primals. It runs `fun` again."""
    return jvp(fun, primals, tangents, has_aux)[1]


# Other transforms


def hvp(fun: Any, *, backend: Any = None, strict: Any = None) -> Any:
    def product(x: Any, v: Any, /, *rest: Any, **kwargs: Any) -> Any:
        return jvp(lambda at: core.gradient_of(fun)(at, *rest, **kwargs), (x,), (v,))[1]

    return product


def flatten(tree: Any) -> Any:
    tree = core.with_array_likes(tree)
    vector, model = core.vector_of(tree), core.copied(tree)

    def unflatten(values: Any) -> Any:
        fits = np.shape(values) == vector.shape
        require(fits, ValueError, "this needs a vector of {} numbers", len(vector))
        return core.tree_of(as_array(values), model)

    return vector, unflatten


def in_chosen(
    fun: Any, args: tuple[Any, ...], chosen: tuple[int, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    """`fun` as a function of only the arguments at the `chosen` positions, and those arguments."""

    def of_chosen(*varied: Any) -> Any:
        changed = dict(zip(chosen, varied))  # noqa: B905
        return fun(*[changed.get(n, arg) for n, arg in enumerate(args)], **kwargs)

    return of_chosen, tuple([args[n] for n in chosen])


# Mapping


def along_axes(use: Any, tree: Any, axes: Any) -> Any:
    """`use(leaf, axis)` at each leaf. One axis, or None, may stand for a whole subtree."""
    # An input with the axis None is left whole, but such a result must still be unstacked.
    if axes is None and use is not _placed:
        return tree
    if axes is None or isinstance(axes, (int, np.integer)):
        return core.map_numbers(lambda leaf: use(leaf, constant(axes, "an axis")), tree)
    if isinstance(axes, dict) and isinstance(tree, dict) and set(axes) == set(tree):
        return {key: along_axes(use, item, axes[key]) for key, item in tree.items()}
    are_sequences = isinstance(axes, (tuple, list)) and isinstance(tree, (tuple, list))
    if not (are_sequences and len(axes) == len(tree)):
        refuse("the in_axes or out_axes do not have the structure of the values")
    items = [along_axes(use, item, axis) for item, axis in zip(tree, axes)]  # noqa: B905
    return type(tree)(*items) if hasattr(tree, "_fields") else type(tree)(items)


def _item(leaf: Any, axis: int, position: int) -> Any:
    item: Any = views.index(leaf, position, axes=(axis % leaf.ndim,))
    return item if item.ndim else item[()]


def _count(inputs: Any, axes: Any) -> int:
    sizes = []

    def measure(leaf: Any, axis: int) -> None:
        if not (isinstance(leaf, np.ndarray) and -leaf.ndim <= axis < leaf.ndim):
            refuse(f"an argument of vmap has no axis {axis}", "Give it None in in_axes.")
        sizes.append(leaf.shape[axis])

    along_axes(measure, inputs, axes)
    if not sizes:
        refuse("vmap has no array to map over")
    for size in sizes:
        require(size == sizes[0], ValueError, "vmap has axes of size {} and {}", sizes[0], size)
    return int(sizes[0])


def _placed(stack: Any, axis: int | None) -> Any:
    """A stacked result with its first axis moved to `axis`, or for None the item that all share."""
    if axis is None:
        is_shared = np.all((stack == stack[:1]) | (stack != stack))
        require(is_shared, ValueError, "a result with None in out_axes differs between items")
        return stack[0]
    return np.moveaxis(stack, 0, axis)


def vmap(
    fun: Any, in_axes: Any = 0, out_axes: Any = 0, *, backend: Any = None, strict: Any = None
) -> Any:
    def mapped(*args: Any, **kwargs: Any) -> Any:
        inputs, axes = (args, kwargs), (in_axes, 0)

        def one(position: int) -> Any:
            given, named = along_axes(lambda x, axis: _item(x, axis, position), inputs, axes)
            return fun(*given, **named)

        return along_axes(_placed, core.stacked(_count(inputs, axes), one), out_axes)

    return mapped


def checkpoint(
    fun: Any, memory: int | None = None, *, backend: Any = None, strict: Any = None
) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        if memory is not None:
            return core.checkpointed(lambda: fun(*args, **kwargs), memory)
        # A second run could not give results that share memory with what came before.
        return core.checkpointed(lambda: core.copied(fun(*args, **kwargs)), None)

    return call


def stop_gradient(x: Any) -> Any:
    return core.stop_gradient(x)


def pure_callback(callback: Any, like: Any, /, *args: Any) -> Any:
    return core.call_back(callback, like, args)


def call_with(fun: Any, argument: Any) -> Any:
    """`fun(argument)`, so that any callable can be run as compiled code."""
    return fun(argument)
